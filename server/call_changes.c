/* The one point that every change to a key passes. */
#include "server/config.h"
#include "server/memory/access.h"
#include "server/pubsub.h"
#include "server/runner.h"
#include "server/share.h"
#include "server/stats.h"
#include "server/tracking.h"
#include "server/waiters.h"
#include "server/watch.h"

static inline void report(struct call *call, struct slice key, enum event_class class, const char *event,
                          bool watched)
{
    uint64_t hash;
    struct share *share = call_locate(call, key, &hash);
    if (unlikely(map_count(&share->watched)) && watched)
        watch_key_changed(share, key);
    if (unlikely(tracking_clients) && watched)
        tracking_invalidate(call, key);
    if (unlikely(map_count(&share->awaited)) && watched)
        waiters_key_changed(call, share, key);
    if (unlikely(config.notify_keyspace_events) && event)
        pubsub_notify(call, class, event, key);
}

void call_changed(struct call *call, struct slice key, enum event_class class, const char *event)
{
    call_changed_many(call, key, class, event, 1);
}

void call_changed_many(struct call *call, struct slice key, enum event_class class, const char *event,
                       size_t count)
{
    call->changed = true;
    counters.changes += count;
    if (unlikely(access_mode == ACCESS_FINE_ON_CHANGE))
        access_count_change(call, key);
    report(call, key, class, event, true);
}

void call_changed_unwatched(struct call *call, struct slice key, enum event_class class, const char *event)
{
    call->changed = true;
    counters.changes++;
    report(call, key, class, event, false);
}

void call_changed_server(struct call *call)
{
    call->changed = true;
    counters.changes++;
}

void call_wake(struct call *call, struct slice key)
{
    uint64_t hash;
    struct share *share = call_locate(call, key, &hash);
    if (map_count(&share->awaited))
        waiters_key_changed(call, share, key);
}

bool call_is_journaling(const struct call *)
{
    return journal_is_on;
}

void call_journal(struct call *call, const struct slice *argv, int argc)
{
    call->journaled = true;
    if (journal_is_on)
        runner_add_effect(call->runner, call->db, argv, argc);
}

void call_side_effect(struct call *call, const struct slice *argv, int argc, enum event_class class,
                      const char *event)
{
    if (journal_is_on)
        runner_add_effect(call->runner, call->db, argv, argc);
    /* It is the server's doing, so even a client that ignores its own changes (NOLOOP) hears of it. */
    struct client *client = call->client;
    call->client = nullptr;
    counters.changes++;
    report(call, argv[1], class, event, true);
    call->client = client;
}
