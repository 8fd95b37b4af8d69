#include "server/pipeline/batch.h"

#include "server/transaction.h"

/* A batch that needed more room than this gives it back afterwards. */
enum { KEPT_TASKS_MAX = 8192, KEPT_ARGUMENTS_MAX = 65536 };

struct batch *batch_new(struct home *home, unsigned home_index)
{
    struct batch *batch = mem_zalloc_lines(sizeof *batch);
    batch->plan.home = home_index;
    batch->mail.kind = MAIL_BATCH;
    batch->home = home;
    batch->runners = mem_zalloc_lines((shard_count + 1) * sizeof *batch->runners);
    batch->local = &batch->runners[shard_count];
    for (unsigned i = 0; i <= shard_count; i++) {
        batch->runners[i].plan = &batch->plan;
        batch->runners[i].long_arguments = &batch->long_arguments;
    }
    return batch;
}

static void shed_memory(struct batch *batch)
{
    unsigned home_index = batch->plan.home;
    plan_free(&batch->plan);
    batch->plan.home = home_index;
    mem_free(batch->tasks);
    mem_free(batch->arguments.items);
    mem_free(batch->keys);
    batch->tasks = nullptr;
    batch->arguments = (struct arguments){};
    batch->keys = nullptr;
    batch->key_capacity = 0;
}

void batch_clear(struct batch *batch)
{
    for (shard_set used = batch->plan.shards; used;)
        runner_clear(&batch->runners[shard_set_take(&used)]);
    runner_clear(batch->local);
    while (batch->long_arguments.count)
        blob_release(batch->long_arguments.blobs[--batch->long_arguments.count]);
    batch->own_push_count = 0;
    batch->has_listeners = false;
    while (batch->spent_transactions) {
        struct transaction *spent = batch->spent_transactions;
        batch->spent_transactions = spent->next_spent;
        transaction_free(spent);
    }
    if (unlikely(batch->plan.task_capacity > KEPT_TASKS_MAX ||
                 batch->arguments.capacity > KEPT_ARGUMENTS_MAX))
        shed_memory(batch);

    batch->plan.task_count = 0;
    atomic_store_explicit(&batch->plan.in_order, false, memory_order_relaxed);
    batch->arguments.count = 0;
    batch->key_count = 0;
    batch->client_count = 0;
    batch->categories = 0;
    batch->freezes = false;
}

void batch_trim(struct batch *batch)
{
    const uint32_t few_tasks = 256, few_arguments = 1024;
    CHECK(batch->plan.task_count == 0);
    for (unsigned i = 0; i <= shard_count; i++)
        runner_trim(&batch->runners[i]);
    if (batch->plan.task_capacity > few_tasks || batch->arguments.capacity > few_arguments)
        shed_memory(batch);
}

void batch_keep_long_argument(struct batch *batch, struct blob *blob)
{
    struct long_arguments *kept = &batch->long_arguments;
    if (!blob)
        return;
    ARRAY_RESERVE(kept->blobs, kept->capacity, kept->count + 1);
    kept->blobs[kept->count++] = blob;
    batch_count_request(batch, blob_len(blob));
}

void batch_grow_tasks(struct batch *batch)
{
    ARRAY_RESERVE(batch->plan.needs, batch->plan.task_capacity, batch->plan.task_count + 16);
    batch->tasks = mem_realloc(batch->tasks, batch->plan.task_capacity * sizeof *batch->tasks);
}

struct task *batch_add_reply(struct batch *batch, struct client *client)
{
    struct task *task = batch_add_task(batch, client, 0);
    task->reply_end = output_mark(&batch->local->reply.output);
    return task;
}

struct task *batch_add_chore(struct batch *batch, const struct command *chore, void *subject,
                             shard_set shards)
{
    struct task *task = batch_add_task(batch, nullptr, shards);
    task->command = chore;
    task->subject = subject;
    task->flags = TASK_CHORE;
    task->reply = REPLY_NONE;
    return task;
}

void batch_join_tasks(struct batch *batch, uint32_t first)
{
    for (uint32_t index = first + 1; index < batch->plan.task_count; index++) {
        batch->tasks[index].unit = first;
        batch->plan.needs[index].continues = true;
    }
}
