#include "server/expiry.h"

#include "server/persistence/persistence.h"
#include "server/persistence/snapshot_walk.h"
#include "server/pipeline/pause.h"
#include "server/replication/replication.h"
#include "server/share.h"
#include "server/stats.h"

/* A slice reads this many records. Slices follow one another at once while they find enough to remove;
 * otherwise a shard gets a fixed number of them in each tenth of a second, which is about 2% of a core. */
enum {
    SLICE_RECORDS = 1024,
    FRUITFUL_REMOVALS = SLICE_RECORDS / 32,
    PERIOD_MS = 100,
    SLICES_PER_PERIOD = 200
};

struct sweep {
    alignas(CACHE_LINE) int db;
    unsigned slices_left;
    int64_t period;
};

struct slice_of_sweep {
    struct call *call;
    struct buffer key;
    size_t removals;
    bool more_inside;
};

bool expiry_in_background = true;

static inner_expiry *inner_expiries[TYPE_COUNT];
static struct sweep sweeps[SHARDS_MAX];

void expiry_register_inner(enum value_type type, inner_expiry *expire)
{
    inner_expiries[type] = expire;
}

static bool is_suspended(void)
{
    return server_is_replica() || pause_stops_writes() || server_is_loading;
}

bool expiry_may_remove(const struct call *call)
{
    return !is_suspended() || (call->client && call->command->flags & CMD_WRITE);
}

void expiry_remove(struct call *call, struct slice key, struct entry *entry)
{
    if (!expiry_may_remove(call))
        return;
    call_delete(call, entry);
    counters.expired_keys++;
    call_side_effect(call, (struct slice[]){SLICE("DEL"), key}, 2, EVENT_EXPIRED, "expired");
}

static void expire_due(void *context, struct entry *entry)
{
    struct slice_of_sweep *slice = context;
    struct call *call = slice->call;
    slice->key.len = 0;
    buffer_append(&slice->key, entry_key(entry));
    struct slice key = buffer_slice(&slice->key);
    slice->removals++;

    if (entry_deadline(entry) < call->now_ms) {
        expiry_remove(call, key, entry);
        counters.expired_keys_active++;
        return;
    }
    struct keyspace *keyspace = entry->keyspace;
    uint64_t hash = entry->hash;
    snapshot_before_change(entry);
    inner_expiries[entry_type(entry)](call, key, entry);
    if (keyspace_find(keyspace, key, hash, entry)) {
        entry_note_deadline(entry);
        slice->more_inside |= entry_next_deadline(entry) < call->now_ms;
    }
}

bool expiry_step(struct call *call, unsigned shard)
{
    if (!expiry_in_background || is_suspended())
        return false;
    struct sweep *sweep = &sweeps[shard];
    if (sweep->period != call->now_ms / PERIOD_MS) {
        sweep->period = call->now_ms / PERIOD_MS;
        sweep->slices_left = SLICES_PER_PERIOD;
    }

    struct slice_of_sweep slice = {call};
    size_t budget = SLICE_RECORDS;
    for (; sweep->db < database_count; sweep->db++) {
        call->db = sweep->db;
        if (!keyspace_sweep(database_share(shard, sweep->db), call->now_ms, &budget, expire_due, &slice))
            break;
    }
    buffer_free(&slice.key);

    if (sweep->db == database_count) {
        sweep->db = 0;
        if (!slice.more_inside)
            return false;
    }
    if (slice.removals >= FRUITFUL_REMOVALS || slice.more_inside)
        return true;
    sweep->slices_left -= sweep->slices_left > 0;
    return sweep->slices_left > 0;
}
