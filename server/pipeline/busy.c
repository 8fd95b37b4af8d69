#include "server/pipeline/busy.h"

#include "server/pipeline/admit.h"
#include "server/pipeline/deliver.h"
#include "server/pipeline/freeze.h"
#include "server/pipeline/home_clients.h"
#include "server/pipeline/intake.h"
#include "server/pipeline/sending.h"
#include "server/script_busy.h"
#include "server/stats.h"
#include "server/transaction.h"

static _Atomic(const char *) current_error;
static thread_local const char *error_of_turn;

/* While this is held, the overdue scripts cannot end, and so nothing runs on their shards. */
static pthread_mutex_t stalled_lock = PTHREAD_MUTEX_INITIALIZER;
static shard_set stalled_shards;

const char *busy_error(void)
{
    return error_of_turn ? error_of_turn : current_error;
}

/* A client's tasks from `first` on, with the chores among them that show its commands to monitors. */
static uint32_t end_of_run(const struct batch *batch, uint32_t first)
{
    const struct client *client = batch->tasks[first].client;
    return client ? client->end_task : first + 1;
}

static bool is_untouched(const struct batch *batch, uint32_t first, uint32_t end)
{
    for (uint32_t index = first; index < end; index++) {
        if (batch->tasks[index].started)
            return false;
    }
    return batch->tasks[first].client != nullptr;
}

/* Answers for the unit that starts at `first`, if it needs a shard. Returns whether it did. */
static bool refuse_unit(struct batch *batch, uint32_t first, struct client *client)
{
    uint32_t end = first + 1;
    while (end < batch->plan.task_count && batch->tasks[end].unit == first)
        end++;
    if (!batch->plan.needs[end - 1].shards)
        return false;

    struct reply refusal = {};
    struct transaction *transaction = batch->tasks[first].subject;
    if (transaction) {
        reply_exec_abort(&refusal, slice_of(busy_error()));
        if (transaction->watcher)
            home_drop_watcher(client->home, transaction->watcher);
    } else {
        reply_error(&refusal, busy_error());
    }
    stats_count_error((struct slice){refusal.output.bytes.data + 1, refusal.output.bytes.len - 1});
    if (batch->tasks[first].reply != REPLY_NONE)
        client_send(client, buffer_slice(&refusal.output.bytes));
    output_free(&refusal.output);
    return true;
}

/* `local_start` is where the first of these tasks' replies would start in the batch's local runner. */
static void withdraw_run(struct batch *batch, uint32_t first, uint32_t end, struct output_mark local_start)
{
    struct client *client = batch->tasks[first].client;
    bool refused = false;
    for (uint32_t index = first; index < end; index++) {
        struct task *task = &batch->tasks[index];
        if (task->flags & TASK_CHORE)
            continue;
        if (task->unit == index)
            refused = refuse_unit(batch, index, client);
        if (!batch->plan.needs[index].shards) {
            if (!refused && task->reply != REPLY_NONE)
                output_append_range(&client->connection.output, &batch->local->reply.output, local_start,
                                    task->reply_end);
            local_start = task->reply_end;
        }
        task->flags = TASK_WITHDRAWN;
        task->reply = REPLY_NONE;
        task->client = nullptr;
        task->key_count = 0;
    }
    for (uint32_t i = 0; i < batch->client_count; i++) {
        if (batch->clients[i] == client)
            batch->clients[i] = nullptr;
    }
    home_leave_batch(client);
}

/* Commands that were ordered behind the script before it became overdue get the error too, as long as none of
 * their client's commands in that batch has begun. Otherwise the one who wants to kill the script might wait.
 */
static void withdraw_stalled(struct batch *batch)
{
    pthread_mutex_lock(&stalled_lock);
    shard_set unfinished = batch->plan.unfinished;
    if (unfinished && !(unfinished & ~stalled_shards)) {
        struct output_mark local_end = {};
        for (uint32_t first = 0; first < batch->plan.task_count;) {
            uint32_t end = end_of_run(batch, first);
            if (is_untouched(batch, first, end))
                withdraw_run(batch, first, end, local_end);
            for (; first < end; first++)
                local_end = batch->plan.needs[first].shards ? local_end : batch->tasks[first].reply_end;
        }
    }
    pthread_mutex_unlock(&stalled_lock);
}

void busy_turn(struct home *home, bool may_sleep)
{
    pthread_mutex_lock(&home->lock);
    home_take_events(home);
    /* The script may end at any moment, but this turn goes on refusing. */
    error_of_turn = current_error;
    if (error_of_turn) {
        if (home->batch_in_order)
            withdraw_stalled(home->batch);
        if (!home->refusals)
            home->refusals = batch_new(home, home->index);
        home->refusals->refusing = true;
        while (home->first_ready) {
            intake_fill(home->refusals);
            deliver_batch(home->refusals);
        }
    }
    may_sleep &= error_of_turn && !home->batch_is_back;
    error_of_turn = nullptr;
    linger_end(&home->linger);
    home_send_output(home);
    /* Taking the events may have used up a nudge, so the home looks at its batch again soon. */
    const int64_t recheck_us = 10000;
    loop_set_alarm(home->loop, home->now_us + recheck_us);
    pthread_mutex_unlock(&home->lock);

    if (may_sleep)
        doorbell_wait_in_loop(&home->doorbell);
    else
        loop_wait(home->loop, false);
}

void script_busy_serve(struct call *call, const char *error)
{
    pthread_mutex_lock(&stalled_lock);
    bool is_first_time = !(stalled_shards & call->held);
    stalled_shards |= call->held;
    current_error = error;
    pthread_mutex_unlock(&stalled_lock);

    if (is_first_time) {
        if (call->flags & CALL_FROZEN)
            freeze_end();
        homes_ring_all();
    }
    busy_turn(this_home, false);
}

void script_busy_end(struct call *call)
{
    pthread_mutex_lock(&stalled_lock);
    stalled_shards &= ~call->held;
    if (!stalled_shards)
        current_error = nullptr;
    pthread_mutex_unlock(&stalled_lock);

    homes_ring_all();
    if (call->flags & CALL_FROZEN)
        freeze_begin();
}
