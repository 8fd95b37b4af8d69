#include "server/waiters.h"

#include "server/acl/acl.h"
#include "server/client.h"
#include "server/pipeline/home_clients.h"
#include "server/runner.h"
#include "server/stats.h"

/* The waiters on one key, oldest first. */
struct wait_queue {
    struct wait_link *first;
    struct wait_link *last;
    size_t loss_waiters; /* Those with `wake_on_loss`. */
    struct share *share;
    struct slice key; /* The map's own copy. */
    int db;
    bool is_ready; /* It is in a runner's list, or being served, and must not be freed. */
    uint32_t rank; /* While it is ready: see the runner's `wake_rank`. */
    struct wait_queue *next_ready;
};

/* For the replies of commands that are run again. */
static thread_local struct reply late_reply;

static void join_queue(struct waiter *waiter, struct slice key)
{
    unsigned shard = route_key(key).shard;
    struct share *share = share_at(shard, waiter->db);
    struct wait_queue *queue = map_get(&share->awaited, key);
    if (!queue) {
        queue = mem_alloc(sizeof *queue);
        *queue = (struct wait_queue){.share = share, .db = waiter->db};
        queue->key = map_put(&share->awaited, key, queue);
    }
    if (queue->last && queue->last->waiter == waiter)
        return;

    struct wait_link *link = &waiter->links[waiter->link_count++];
    *link = (struct wait_link){waiter, queue, queue->last, nullptr};
    *(queue->last ? &queue->last->next : &queue->first) = link;
    queue->last = link;
    queue->loss_waiters += waiter->wake_on_loss;
    waiter->shards |= shard_bit(shard);
}

static void free_if_unused(struct wait_queue *queue)
{
    if (queue->first || queue->is_ready)
        return;
    map_remove(&queue->share->awaited, queue->key);
    mem_free(queue);
}

void waiter_cancel(struct waiter *waiter)
{
    for (int i = 0; i < waiter->link_count; i++) {
        struct wait_link *link = &waiter->links[i];
        struct wait_queue *queue = link->queue;
        *(link->previous ? &link->previous->next : &queue->first) = link->next;
        *(link->next ? &link->next->previous : &queue->last) = link->previous;
        queue->loss_waiters -= waiter->wake_on_loss;
        free_if_unused(queue);
    }
    waiter->link_count = 0;
    waiter->ended = true;
}

void waiter_join_list(struct waiter *waiter, struct waiter **first)
{
    waiter->next_listed = *first;
    waiter->link_in_list = first;
    if (*first)
        (*first)->link_in_list = &waiter->next_listed;
    *first = waiter;
}

void waiter_free(struct waiter *waiter)
{
    if (waiter && waiter->link_in_list) {
        *waiter->link_in_list = waiter->next_listed;
        if (waiter->next_listed)
            waiter->next_listed->link_in_list = waiter->link_in_list;
    }
    mem_free(waiter);
}

/* One block: the waiter, its links, its arguments, and their bytes. */
static struct waiter *new_waiter(const struct call *call, const struct wait_request *request)
{
    const struct slice *argv = request->argv ? request->argv : call->argv;
    size_t argv_offset = sizeof(struct waiter) + (size_t)request->key_count * sizeof(struct wait_link);
    size_t size = argv_offset + (size_t)call->argc * sizeof *argv;
    for (int i = 0; i < call->argc; i++)
        size += argv[i].len;

    struct waiter *waiter = mem_alloc(size);
    *waiter = (struct waiter){
        .client = call->client,
        .timeout_ms = request->timeout_ms,
        .command = call->command,
        .argv = (struct slice *)((char *)waiter + argv_offset),
        .argc = call->argc,
        .db = call->db,
        .call_flags = call->flags | CALL_WOKEN,
        .protocol = call->reply->protocol,
        .type = request->type,
        .wake_on_loss = request->wake_on_loss,
        .try_every_waiter = request->try_every_waiter,
    };
    char *bytes = (char *)(waiter->argv + call->argc);
    for (int i = 0; i < call->argc; i++) {
        waiter->argv[i] = (struct slice){bytes, argv[i].len};
        bytes = slice_copy(bytes, argv[i]);
    }
    return waiter;
}

bool blocking_wait(struct call *call, const struct wait_request *request)
{
    if (call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT | CALL_REPLAYED) || !call->client)
        return false;
    if (call->flags & CALL_WOKEN)
        return true;
    struct waiter *waiter = new_waiter(call, request);
    for (int i = 0; i < request->key_count; i++)
        join_queue(waiter, request->keys[i]);
    call->client->waiter = waiter;
    return true;
}

static void mark_ready(struct runner *runner, struct wait_queue *queue)
{
    if (!queue || queue->is_ready)
        return;
    queue->is_ready = true;
    /* A key that a woken command makes ready comes after all that were ready before. */
    queue->rank = runner->wake_rank ? runner->wake_rank + runner->plan->task_count : runner->task + 1;
    queue->next_ready = nullptr;
    *(runner->first_ready ? &runner->last_ready->next_ready : &runner->first_ready) = queue;
    runner->last_ready = queue;
}

void waiters_key_changed(struct call *call, struct share *share, struct slice key)
{
    mark_ready(call->runner, map_get(&share->awaited, key));
}

void waiters_keyspace_replaced(struct call *call, struct share *share)
{
    for (struct map_item item = {}; map_next(&share->awaited, &item);)
        mark_ready(call->runner, item.value);
}

size_t blocking_loss_key_count(void)
{
    size_t count = 0;
    for (unsigned shard = 0; shard < shard_count; shard++) {
        for (int db = 0; db < database_count; db++) {
            for (struct map_item item = {}; map_next(&share_at(shard, db)->awaited, &item);)
                count += ((const struct wait_queue *)item.value)->loss_waiters > 0;
        }
    }
    return count;
}

static void deliver_reply(struct client *client, struct blob *reply)
{
    if (client->muted_command != client->command_count)
        client_send_blob(client, reply);
    home_end_wait(client);
}

/* Ends the waiter with what is in `late_reply`. */
static void end_with_reply(struct call *call, struct waiter *waiter)
{
    output_flatten(&late_reply.output);
    struct blob *reply = blob_from(buffer_slice(&late_reply.output.bytes));
    output_clear(&late_reply.output);
    waiter_cancel(waiter);
    push_send(call, waiter->client, deliver_reply, reply);
    blob_release(reply);
}

bool waiter_interrupt(struct call *call, struct waiter *waiter, const char *error)
{
    if (waiter->ended)
        return false;
    late_reply.protocol = waiter->protocol;
    if (error) {
        reply_error(&late_reply, error);
        stats_count_error(slice_of(error));
        command_stats[waiter->command->id].failed++;
    } else if (waiter->reply_on_timeout) {
        waiter->reply_on_timeout(waiter, &late_reply);
    } else {
        reply_null_array(&late_reply);
    }
    end_with_reply(call, waiter);
    return true;
}

/* Returns false if the command blocked again. */
static bool run_again(const struct call *server_call, struct waiter *waiter)
{
    struct call call = *server_call;
    call.command = waiter->command;
    call.argv = waiter->argv;
    call.argc = waiter->argc;
    call.flags = waiter->call_flags;
    call.client = waiter->client;
    late_reply.protocol = waiter->protocol;
    struct push_list *pushes = &call.runner->pushes;
    uint32_t first = pushes->count;
    if (acl_admit_again(&call, ACL_ON_WAKING))
        call_run(&call);
    if (output_size(&late_reply.output) == 0)
        return false;
    end_with_reply(&call, waiter);

    /* Like any reply, this one goes ahead of the pushes that its command caused. */
    struct push reply = pushes->items[pushes->count - 1];
    memmove(&pushes->items[first + 1], &pushes->items[first], (pushes->count - 1 - first) * sizeof reply);
    pushes->items[first] = reply;
    return true;
}

static void serve_queue(struct call *call, struct wait_queue *queue)
{
    struct wait_link *next;
    for (struct wait_link *link = queue->first; link; link = next) {
        next = link->next;
        struct waiter *waiter = link->waiter;
        if (atomic_load_explicit(&waiter->client->hung_up, memory_order_relaxed))
            continue;
        struct entry entry;
        bool exists = call_peek(call, queue->key, &entry);
        if (!exists && queue->loss_waiters == 0)
            return;
        if (!waiter->wake_on_loss && !(exists && entry_type(&entry) == waiter->type))
            continue;
        if (!run_again(call, waiter) && !waiter->try_every_waiter && queue->loss_waiters == 0)
            return;
    }
}

void waiters_serve(const struct call *after)
{
    struct runner *runner = after->runner;
    struct call call = {.reply = &late_reply, .now_ms = after->now_ms, .held = after->held, .runner = runner};
    while (runner->first_ready) {
        struct wait_queue *queue = runner->first_ready;
        runner->first_ready = queue->next_ready;
        runner->wake_rank = queue->rank;
        call.db = queue->db;
        serve_queue(&call, queue);
        queue->is_ready = false;
        free_if_unused(queue);
    }
}
