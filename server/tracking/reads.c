#include "server/tracking/reads.h"

#include "server/client.h"
#include "server/databases.h"
#include "server/tracking/tracker.h"
#include "storage/base/alloc.h"
#include "storage/map.h"
#include "storage/value.h"

enum { EVICTIONS_PER_STEP = 1000 };

/* Client ids in rising order. There is room for `count` rounded up to a power of two. */
struct readers {
    size_t count;
    uint64_t ids[];
};

static struct shard_reads {
    alignas(CACHE_LINE) struct map readers; /* By key. */
    size_t items;
} shard_reads[SHARDS_MAX];

/* On all shards, for tracking-table-max-keys. Only a count, so it orders nothing. */
static atomic_size_t key_count;

static struct shard_reads *reads_for(struct slice key)
{
    return &shard_reads[shard_of_key(key, keyed_hash(key), shard_count)];
}

/* The place of the first id that is not below `id`. */
static size_t readers_place(const struct readers *readers, uint64_t id)
{
    size_t low = 0;
    for (size_t high = readers->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (readers->ids[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_reader(struct shard_reads *reads, struct slice key, uint64_t id)
{
    struct readers *readers = map_get(&reads->readers, key);
    size_t count = readers ? readers->count : 0;
    size_t place = readers ? readers_place(readers, id) : 0;
    if (place < count && readers->ids[place] == id)
        return;

    if (!readers || (count & (count - 1)) == 0) {
        readers = mem_realloc(readers, sizeof *readers + (count ? 2 * count : 1) * sizeof id);
        map_put(&reads->readers, key, readers);
    }
    memmove(&readers->ids[place + 1], &readers->ids[place], (count - place) * sizeof id);
    readers->ids[place] = id;
    readers->count = count + 1;
    reads->items++;
    if (count == 0)
        atomic_fetch_add_explicit(&key_count, 1, memory_order_relaxed);
}

/* Tells the key's readers and forgets them. `writer` is spared if it has asked for NOLOOP. */
static void tell_readers(struct call *call, struct shard_reads *reads, struct slice key,
                         struct readers *readers, const struct client *writer)
{
    struct buffer array = {};
    resp_append_header(&array, '*', 1);
    resp_append_bulk(&array, key);
    struct blob *keys = blob_from(buffer_slice(&array));
    buffer_free(&array);

    for (size_t i = 0; i < readers->count; i++) {
        struct tracker *tracker = tracker_of_client_id(readers->ids[i]);
        if (tracker && !tracker->options.broadcast &&
            !(tracker->options.no_loop && tracker->client == writer))
            tracker_send(call, tracker, keys);
    }
    blob_release(keys);
    reads->items -= readers->count;
    map_remove(&reads->readers, key);
    mem_free(readers);
}

void reads_invalidate(struct call *call, struct slice key)
{
    struct shard_reads *reads = reads_for(key);
    struct readers *readers = map_get(&reads->readers, key);
    if (!readers)
        return;
    tell_readers(call, reads, key, readers, call->client);
    atomic_fetch_sub_explicit(&key_count, 1, memory_order_relaxed);
}

/* Takes one key off the count if that is over the limit, so that shards together evict no more than needed.
 */
static bool claim_eviction(void)
{
    size_t limit = (size_t)config.tracking_table_max_keys;
    size_t count = atomic_load_explicit(&key_count, memory_order_relaxed);
    while (limit > 0 && count > limit) {
        if (atomic_compare_exchange_weak_explicit(&key_count, &count, count - 1, memory_order_relaxed,
                                                  memory_order_relaxed))
            return true;
    }
    return false;
}

/* A key can be forgotten only by telling its readers that it has changed. */
static void evict(struct call *call, struct shard_reads *reads, size_t most)
{
    for (; most > 0 && map_count(&reads->readers) > 0 && claim_eviction(); most--) {
        const struct table *table = &reads->readers.table;
        struct slice key = table_key(table, table_random(table));
        tell_readers(call, reads, key, map_get(&reads->readers, key), nullptr);
    }
}

void tracking_step(struct call *call, unsigned shard)
{
    evict(call, &shard_reads[shard], EVICTIONS_PER_STEP);
}

static void remember_key(void *context, int index, unsigned key_flags)
{
    struct call *call = context;
    if (key_flags & KEY_NOT_KEY)
        return;
    struct shard_reads *reads = reads_for(call->argv[index]);
    add_reader(reads, call->argv[index], call->client->id);
    evict(call, reads, 1);
}

void tracking_remember(struct call *call)
{
    command_visit_keys(call->command, call->argv, call->argc, remember_key, call);
}

/* A shard's former table, being freed in slices. */
struct discarded {
    struct map readers;
    struct map_item item;
};

static bool release_discarded(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct discarded *discarded = box;
    for (; *budget > 0; --*budget) {
        if (!map_next(&discarded->readers, &discarded->item)) {
            map_clear(&discarded->readers);
            mem_free(discarded);
            return true;
        }
        mem_free(discarded->item.value);
    }
    return false;
}

void reads_clear(void)
{
    for (unsigned shard = 0; shard < shard_count; shard++) {
        if (map_count(&shard_reads[shard].readers) == 0)
            continue;
        struct discarded *discarded = mem_zalloc(sizeof *discarded);
        discarded->readers = shard_reads[shard].readers;
        shard_reads[shard] = (struct shard_reads){};
        reclaim(release_discarded, discarded, 0);
    }
    atomic_store_explicit(&key_count, 0, memory_order_relaxed);
}

void reads_count(size_t *keys, size_t *items)
{
    *keys = atomic_load_explicit(&key_count, memory_order_relaxed);
    *items = 0;
    for (unsigned shard = 0; shard < shard_count; shard++)
        *items += shard_reads[shard].items;
}
