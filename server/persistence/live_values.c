#include "server/persistence/live_values.h"

#include "server/databases.h"
#include "server/persistence/chunks.h"
#include "server/pipeline/home.h"
#include "storage/rdb/write.h"

/* A value that waits for its turn gathers only what writes touch, and keeps about this share of its size in
 * memory. There may be thousands. */
enum { WAITING_BUFFER_DIVISOR = 32 };

struct live_value {
    struct live_value *previous, *next;
    struct rdb_live *writer;
    struct spool spool;
    unsigned shard;
    struct keyspace *keyspace; /* Where it was last stored. Only for comparing. */
    bool is_orphan;            /* It has lost its key. These come first in the list. */
};

static struct shard_values {
    alignas(CACHE_LINE) atomic_bool remain;
    atomic_size_t orphan_count;
    atomic_size_t adopted_count;
    struct live_value *first, *last;
    struct keyspace **adopted;
    size_t adopted_capacity;
} values_of_shard[SHARDS_MAX];

bool live_values_remain(unsigned shard)
{
    return values_of_shard[shard].remain;
}

bool live_values_have_orphans(unsigned shard)
{
    return values_of_shard[shard].orphan_count > 0;
}

bool live_values_hold_keyspaces(unsigned shard)
{
    return values_of_shard[shard].adopted_count > 0;
}

static void join_shard(struct live_value *value, unsigned shard, struct keyspace *keyspace)
{
    struct shard_values *values = &values_of_shard[shard];
    value->shard = shard;
    value->keyspace = keyspace;
    value->previous = values->last;
    value->next = nullptr;
    *(values->last ? &values->last->next : &values->first) = value;
    values->last = value;
    if (!atomic_exchange(&values->remain, true))
        doorbell_ring(&homes.all[shard]->doorbell);
}

static void unlink_value(struct shard_values *values, const struct live_value *value)
{
    *(value->previous ? &value->previous->next : &values->first) = value->next;
    *(value->next ? &value->next->previous : &values->last) = value->previous;
}

static void leave_shard(struct live_value *value)
{
    struct shard_values *values = &values_of_shard[value->shard];
    unlink_value(values, value);
    values->orphan_count -= value->is_orphan;
    if (values->first)
        return;
    values->remain = false;
    while (values->adopted_count > 0)
        keyspace_free_later(values->adopted[--values->adopted_count]);
}

static struct buffer *receive(void *context, rdb_rank rank)
{
    return spool_at(&((struct live_value *)context)->spool, rank);
}

static void put_orphan_first(void *context)
{
    struct live_value *value = context;
    struct shard_values *values = &values_of_shard[value->shard];
    unlink_value(values, value);
    value->previous = nullptr;
    value->next = values->first;
    *(values->first ? &values->first->previous : &values->last) = value;
    values->first = value;
    value->is_orphan = true;
    values->orphan_count++;
}

void live_values_add(unsigned shard, int db, const struct entry *entry, bool compress)
{
    struct live_value *value = mem_zalloc(sizeof *value);
    size_t share = entry_bytes(entry) / WAITING_BUFFER_DIVISOR;
    value->spool.buffer_limit = share < CHUNK_BYTES ? share : CHUNK_BYTES;
    rdb_write_select(spool_at(&value->spool, 0), db);
    value->writer = rdb_live_start(entry, compress, receive, put_orphan_first, value);
    chunks_add_producer();
    join_shard(value, shard, entry->keyspace);
}

void live_values_step(unsigned shard)
{
    struct live_value *value = values_of_shard[shard].first;
    value->spool.buffer_limit = SPOOL_BUFFER_BYTES;
    if (chunks_can_take(&value->spool) && !rdb_live_step(value->writer, SNAPSHOT_STEP_BYTES))
        return;
    rdb_live_free(value->writer);
    chunks_add_spool(&value->spool);
    leave_shard(value);
    mem_free(value);
    chunks_end_producer();
}

void live_values_follow(const struct entry *entry)
{
    struct live_value *value = rdb_live_context(entry);
    if (likely(!value))
        return;
    leave_shard(value);
    join_shard(value, shard_of_key(entry_key(entry), entry->hash, shard_count), entry->keyspace);
}

bool live_values_adopt(struct keyspace *keyspace)
{
    for (struct shard_values *values = values_of_shard; values < values_of_shard + shard_count; values++) {
        for (const struct live_value *value = values->first; value; value = value->next) {
            if (value->keyspace != keyspace)
                continue;
            ARRAY_RESERVE(values->adopted, values->adopted_capacity, values->adopted_count + 1);
            values->adopted[values->adopted_count++] = keyspace;
            return true;
        }
    }
    return false;
}
