#include "server/databases.h"

#include "server/persistence/snapshot_walk.h"
#include "server/share.h"
#include "server/stats.h"
#include "server/tracking.h"
#include "server/waiters.h"
#include "server/watch.h"

unsigned shard_count;
int database_count;
struct share *shares_of_shard[SHARDS_MAX];

void databases_setup(unsigned shards, int databases)
{
    shard_count = shards;
    database_count = databases;
    for (unsigned shard = 0; shard < shards; shard++) {
        shares_of_shard[shard] = mem_zalloc_lines((size_t)databases * sizeof(struct share));
        for (int db = 0; db < databases; db++)
            share_at(shard, db)->keyspace = keyspace_new();
    }
}

struct keyspace *database_share(unsigned shard, int db)
{
    return share_at(shard, db)->keyspace;
}

size_t database_size(int db)
{
    size_t keys = 0;
    for (unsigned shard = 0; shard < shard_count; shard++)
        keys += keyspace_count(database_share(shard, db));
    return keys;
}

/* Call before the share's keyspace gives way to `incoming`. */
static void report_replacement(struct call *call, struct share *share, struct keyspace *incoming)
{
    watch_keyspace_replaced(share, incoming, call->now_ms);
    waiters_keyspace_replaced(call, share);
}

static void replace_share(struct call *call, struct share *share, struct keyspace *incoming,
                          bool in_background)
{
    struct keyspace *old = share->keyspace;
    report_replacement(call, share, incoming);
    share->keyspace = incoming;
    counters.changes += keyspace_count(old);
    if (snapshot_adopt(old))
        return;
    if (in_background)
        keyspace_free_later(old);
    else
        keyspace_free(old);
}

static void flush_share(struct call *call, struct share *share, bool in_background)
{
    if (table_bytes(&share->keyspace->table) > 0)
        replace_share(call, share, keyspace_new(), in_background);
}

void database_flush(struct call *call, int db, bool in_background)
{
    for (unsigned shard = 0; shard < shard_count; shard++) {
        for (int each = 0; each < database_count; each++) {
            if (db < 0 || each == db)
                flush_share(call, share_at(shard, each), in_background);
        }
    }
    if (tracking_clients)
        tracking_invalidate_all(call);
    call->changed = true;
}

void databases_replace(struct call *call, struct keyspace *const *keyspaces)
{
    for (unsigned shard = 0; shard < shard_count; shard++) {
        for (int db = 0; db < database_count; db++) {
            if (call) {
                replace_share(call, share_at(shard, db), *keyspaces++, true);
            } else {
                keyspace_free(database_share(shard, db));
                share_at(shard, db)->keyspace = *keyspaces++;
            }
        }
    }
    if (call && tracking_clients)
        tracking_invalidate_all(call);
}

void database_swap(struct call *call, int first, int second)
{
    for (unsigned shard = 0; shard < shard_count && first != second; shard++) {
        struct share *one = share_at(shard, first);
        struct share *other = share_at(shard, second);
        struct keyspace *keyspace = one->keyspace;
        report_replacement(call, one, other->keyspace);
        report_replacement(call, other, keyspace);
        one->keyspace = other->keyspace;
        other->keyspace = keyspace;
    }
    counters.changes++;
    call->changed = true;
}
