#include "server/pipeline/chores.h"

#include "server/admin/gauges.h"
#include "server/expiry.h"
#include "server/memory/access.h"
#include "server/memory/defrag.h"
#include "server/memory/trim.h"
#include "server/persistence/large_keys.h"
#include "server/persistence/persistence.h"
#include "server/persistence/snapshot_walk.h"
#include "server/pipeline/errand.h"
#include "server/pipeline/home_clients.h"
#include "server/pipeline/pause.h"
#include "server/replication/replication.h"
#include "server/tracking.h"
#include "server/transaction.h"
#include "server/watch.h"

enum { TICK_US = 100000, TICKS_PER_SECOND = 10, TICKS_PER_LOOP_TRIM = 2 };

/* All homes' receive buffers together stay within this fraction of maxmemory. */
enum { RECEIVE_BUFFERS_DIVISOR = 64 };

static void run_upkeep(struct call *call)
{
    struct home *home = call->subject;
    home->upkeep_due = expiry_step(call, home->index);
    tracking_step(call, home->index);
    snapshot_step(home->index);
    access_age_step(call, home->index);
    home->upkeep_due |= defrag_step(call, home->index);
}

static void run_timeout(struct call *call)
{
    waiter_interrupt(call, call->subject, nullptr);
}

static void run_unwatch(struct call *call)
{
    watch_free(call->subject);
}

static void run_cancel(struct call *call)
{
    waiter_cancel(call->subject);
}

static void run_forget(struct call *call)
{
    client_end_registrations(call, call->subject);
}

static const struct command upkeep_chore = {"upkeep", run_upkeep};
static const struct command timeout_chore = {"timeout", run_timeout};
static const struct command unwatch_chore = {"unwatch", run_unwatch};
static const struct command cancel_chore = {"cancel", run_cancel};
static const struct command forget_chore = {"forget", run_forget};

static void tick(struct home *home)
{
    /* All homes tick at the same moments, which lets an idle machine sleep for longer. */
    home->next_tick_us = (home->now_us / TICK_US + 1) * TICK_US;
    home->upkeep_due = true;
    gauges_sample(home->index);
    trim_tick(home->index);
    size_t memory_bytes = config.maxmemory ? (size_t)config.maxmemory : SIZE_MAX;
    loop_limit_buffers(home->loop, memory_bytes / RECEIVE_BUFFERS_DIVISOR / shard_count);
    if (home->ticks % TICKS_PER_LOOP_TRIM == 0)
        loop_trim(home->loop);
    replication_tick(home, home->ticks % TICKS_PER_SECOND == 0);
    if (home->index == 0)
        persistence_tick(home->ticks % TICKS_PER_SECOND == 0);
    if (++home->ticks % TICKS_PER_SECOND != 0)
        return;
    batch_trim(home->batch);
    home_check_clients(home);
    if (home->index == 0)
        ties_sweep(&homes.ties);
}

static void resume_postponed(struct home *home)
{
    home->has_postponed = false;
    for (struct client *client = home->first_client; client; client = client->next) {
        if (client->postponed.len)
            home_wake_client(client);
    }
}

void chores_add_timed(struct batch *batch)
{
    struct home *home = batch->home;
    bool ticked = home->now_us >= home->next_tick_us;
    if (ticked)
        tick(home);
    if (home->upkeep_due || snapshot_wants_step(home->index))
        batch_add_chore(batch, &upkeep_chore, home, shard_bit(home->index))->flags |= TASK_ANY_KEY;
    if (unlikely(home->has_postponed) && (ticked || !pause_stops_writes()))
        resume_postponed(home);

    struct waiter *waiter;
    while ((waiter = timers_soonest(&home->timers)) && waiter->due_us <= home->now_us) {
        timers_remove(&home->timers, waiter);
        batch_add_chore(batch, &timeout_chore, waiter, waiter->shards);
    }
}

static void order_closing(struct batch *batch, struct client *client)
{
    transaction_discard(client);
    if (client->waiter) {
        timers_remove(&batch->home->timers, client->waiter);
        batch_add_chore(batch, &cancel_chore, client->waiter, client->waiter->shards);
    }
    if (client_has_registrations(client))
        batch_add_chore(batch, &forget_chore, client, shard_set_all(shard_count))->flags |= TASK_FREEZES;
    plan_keep_in_order(&batch->plan);
}

void chores_add_pending(struct batch *batch)
{
    struct home *home = batch->home;
    errands_add(batch);
    home->leaving_clients = home->killed_clients;
    home->killed_clients = nullptr;
    for (struct client *client = home->leaving_clients; client; client = client->next_ready)
        order_closing(batch, client);

    for (; home->dropped_watchers; home->dropped_watchers = home->dropped_watchers->next_dropped)
        batch_add_chore(batch, &unwatch_chore, home->dropped_watchers, home->dropped_watchers->shards);
}

bool chores_are_pending(const struct home *home)
{
    return home->killed_clients || home->dropped_watchers || errands_are_pending();
}

void chores_set_alarm(struct home *home)
{
    int64_t at_us = home->next_tick_us;
    const struct waiter *soonest = timers_soonest(&home->timers);
    if (soonest && soonest->due_us < at_us)
        at_us = soonest->due_us;
    if (home->has_postponed && !large_keys_held && pause_end_us() < at_us)
        at_us = pause_end_us();
    loop_set_alarm(home->loop, at_us);
}
