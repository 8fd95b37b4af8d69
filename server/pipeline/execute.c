#include "server/pipeline/execute.h"

#include "server/acl/acl.h"
#include "server/client.h"
#include "server/pipeline/freeze.h"
#include "server/pipeline/home.h"
#include "server/pipeline/prefetch.h"
#include "server/stats.h"
#include "server/tracking.h"
#include "server/waiters.h"

/* Fills in what differs from one task to the next. */
static inline void prepare_call(struct call *call, const struct batch *batch, const struct task *task)
{
    call->argv = batch->arguments.items + task->first_argument;
    call->argc = task->argc;
    call->db = task->db;
    call->command = task->command;
    call->flags = task->call_flags;
    call->client = task->client;
    call->subject = task->subject;
    call->next_key = batch->keys + task->first_key;
    call->keys_end = call->next_key + task->key_count;
    call->fetched_keys_end = call->next_key + prefetched_key_count(task);
    call->last_key = nullptr;
    call->reply->protocol = task->protocol;
}

[[gnu::noinline]] static void run_unusual(struct call *call, const struct task *task)
{
    if (task->flags & TASK_WITHDRAWN)
        return;
    if (task->flags & TASK_LIVE) {
        call->db = task->client->db;
        call->reply->protocol = task->client->protocol;
        call->flags &= ~(uint32_t)CALL_TRACKS_READS;
        call->flags |= tracking_wants_reads(task->client) ? CALL_TRACKS_READS : 0;
    }
    if (task->flags & TASK_RECHECKED && !acl_admit_again(call, ACL_IN_EXEC))
        return;
    void (*run)(struct call *) = task->flags & TASK_CHORE ? task->command->run : call_run;
    if (task->flags & TASK_FREEZES)
        freeze_and_run(call, run);
    else
        run(call);
}

/* After the last task of a command or transaction that this thread runs. */
[[gnu::noinline]] static void end_unit(struct call *call, const struct plan *plan)
{
    struct runner *runner = call->runner;
    runner->wake_task = runner->task;
    while (runner->wake_task + 1 < plan->task_count && plan->needs[runner->wake_task + 1].continues)
        runner->wake_task++;
    waiters_serve(call);
    runner->wake_rank = UINT32_MAX;
    tracking_broadcast(call);
    runner->wake_rank = 0;
}

void execute_tasks(struct plan *plan, const uint32_t *indexes, uint32_t count, shard_set held)
{
    struct batch *batch = (struct batch *)plan;
    uint8_t runner_index = (uint8_t)shard_set_first(held);
    struct runner *runner = &batch->runners[runner_index];
    struct call call = {.reply = &runner->reply, .now_ms = plan->now_ms, .held = held, .runner = runner};

    stats_count_tasks(held, count);
    counters.foreign_tasks += batch->home == this_home ? 0 : count;
    uint32_t prefetched = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (i == prefetched)
            prefetched += prefetch_tasks(batch, indexes + i, count - i);
        struct task *task = &batch->tasks[indexes[i]];
        task->started = true;
        task->runner = runner_index;
        runner->task = indexes[i];
        prepare_call(&call, batch, task);
        if (likely(!task->flags && !runner->abandon_unit))
            call_run(&call);
        else if (!runner->abandon_unit)
            run_unusual(&call, task);
        task->reply_end = output_mark(&runner->reply.output);

        if (unlikely(runner->first_ready || runner->abandon_unit || tracking_clients) &&
            (i + 1 == count || batch->tasks[indexes[i + 1]].unit != task->unit)) {
            runner->abandon_unit = false;
            end_unit(&call, plan);
        }
    }
    /* Even a read must not be answered before the writes that it may show are in the journal. */
    if (journal_is_on)
        order_note_run(homes.order, plan, held, runner->effect_count > 0);
}

void execute_now(struct batch *batch, uint32_t index)
{
    struct task *task = &batch->tasks[index];
    struct runner *runner = batch->local;
    struct call call = {.reply = &runner->reply, .now_ms = batch->filled_ms, .runner = runner};
    runner->task = index;
    prepare_call(&call, batch, task);
    call_run(&call);
    task->reply_end = output_mark(&runner->reply.output);
}
