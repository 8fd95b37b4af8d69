#include "tests/simulation/observer.h"

#include "server/client.h"
#include "server/pipeline/home.h"
#include "server/waiters.h"
#include "shard/order.h"
#include "tests/simulation/backup.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/effects.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/stream_check.h"
#include "tests/simulation/wrap.h"

enum { BATCHES_MAX = 1 << 20, BATCHES_PER_STALL = 200, STALL_STEPS_MAX = 300 };

struct observer observer;

static struct order_hooks server_hooks;
static bool handed_back[BATCHES_MAX];

/* Positions plus one: of the latest batch that changed a shard, the latest whose changes a batch may have
 * seen, and the latest that has reached the journal. */
static uint32_t changed_by[SHARDS_MAX];
static uint32_t has_seen[BATCHES_MAX];
static uint32_t journaled;

DECLARE_WRAP(order_new);
DECLARE_WRAP(order_publish);
DECLARE_WRAP(call_run);

static unsigned number_of(const struct client *client)
{
    return (unsigned)client->id - 1;
}

static bool is_chore(const struct task *task, const char *name)
{
    return task->flags & TASK_CHORE && strcmp(task->command->name, name) == 0;
}

static struct event event_at(const struct plan *plan, uint32_t task)
{
    return (struct event){.place = history_place(plan->position, task), .now_ms = plan->now_ms};
}

static void note_task(const struct batch *batch, uint32_t index)
{
    const struct task *task = &batch->tasks[index];
    struct event event = event_at(&batch->plan, index);
    if (task->client && task->unit == index) {
        event.kind = STEP_COMMAND;
        event.client = number_of(task->client);
        event.text =
            script_line(&observer.workload->scripts[event.client], observer.commands_ordered[event.client]++);
    } else if (is_chore(task, "timeout") || is_chore(task, "cancel")) {
        event.kind = is_chore(task, "timeout") ? STEP_TIMEOUT : STEP_CLOSING;
        event.client = number_of(((const struct waiter *)task->subject)->client);
    } else if (is_chore(task, "forget")) {
        event.kind = STEP_CLOSING;
        event.client = number_of(task->subject);
    } else {
        return;
    }
    history_add(observer.history, event);
}

bool WRAPPED(order_publish)(struct order *order, struct plan *plan)
{
    /* A plan goes stale only if keys are tied afresh in this short window, which chance alone would rarely
     * hit. */
    if (observer.meddling_odds && chance_one_in(observer.meddling_odds))
        ties_sweep(&homes.ties);
    if (observer.meddling_odds && chance_one_in(observer.meddling_odds))
        fiber_stall(chance_below(chance_one_in(2) ? STALL_STEPS_MAX : 20 * STALL_STEPS_MAX));
    if (!REAL(order_publish)(order, plan))
        return false;
    if (!observer.history || observer.workload->is_rough)
        return true;
    for (uint32_t index = 0; index < plan->task_count; index++)
        note_task((const struct batch *)plan, index);
    if (plan->position > observer.finished_mark + observer.history->longest_log)
        observer.history->longest_log = plan->position - observer.finished_mark;
    if (observer.workload->fills_log && chance_one_in(BATCHES_PER_STALL))
        fiber_stall(UINT32_MAX);
    return true;
}

void WRAPPED(call_run)(struct call *call)
{
    if (call->flags & CALL_WOKEN)
        observer.last_woken_at[number_of(call->client)] =
            history_place(call->runner->plan->position, call->runner->task);
    effects_before_call(call);
    uint32_t effects_before = call->runner->effect_count;
    REAL(call_run)(call);
    uint32_t position = (uint32_t)call->runner->plan->position;
    for (shard_set held = call->held; held;) {
        uint32_t *changer = &changed_by[shard_set_take(&held)];
        if (call->runner->effect_count > effects_before)
            *changer = position + 1;
        if (*changer > has_seen[position])
            has_seen[position] = *changer;
    }
}

static void note_sweep(const struct batch *batch, uint32_t index)
{
    struct buffer commands = {};
    effects_list_removals(batch, index, &commands);
    if (commands.len) {
        struct event event = event_at(&batch->plan, index);
        event.kind = STEP_SWEEP;
        event.text = buffer_slice(&commands);
        history_add(observer.history, event);
    }
    buffer_free(&commands);
}

static void retire(struct plan *plan)
{
    const struct batch *batch = (const struct batch *)plan;
    effects_describe(batch, &observer.journal);
    for (uint32_t index = 0; observer.history && index < plan->task_count; index++) {
        if (is_chore(&batch->tasks[index], "upkeep"))
            note_sweep(batch, index);
    }
    size_t start = backup_stream_from(0).len;
    server_hooks.retire(plan);
    stream_check(batch, backup_stream_from(start));
    journaled = (uint32_t)plan->position + 1;
}

static void hand_back(struct plan *plan)
{
    CHECK(plan->position + 1 < BATCHES_MAX && !handed_back[plan->position]);
    CHECK(has_seen[plan->position] <= journaled);
    handed_back[plan->position] = true;
    while (handed_back[observer.finished_mark])
        observer.finished_mark++;
    server_hooks.hand_back(plan);
}

struct order *WRAPPED(order_new)(const struct order_hooks *hooks)
{
    server_hooks = *hooks;
    struct order_hooks observed = *hooks;
    observed.retire = retire;
    observed.hand_back = hand_back;
    return REAL(order_new)(&observed);
}
