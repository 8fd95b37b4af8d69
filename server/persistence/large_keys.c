#include "server/persistence/large_keys.h"

#include "server/pipeline/home.h"
#include "storage/rdb/live.h"

/* Saving less than this on the spot takes a few milliseconds at most. */
enum { LARGE_BYTES = 2 << 20 };

struct large_key {
    struct buffer name;
    uint64_t hash;
    int db;
};

static struct shard_keys {
    alignas(CACHE_LINE) _Atomic uint64_t held[LARGE_KEYS_MAX]; /* Hashes; a stale one costs only time. */
    struct large_key known[LARGE_KEYS_MAX];
    unsigned next;
} keys_of_shard[SHARDS_MAX];

thread_local unsigned large_key_writes;
atomic_uint large_keys_held;

static bool is_large(const struct entry *entry)
{
    return entry_is_boxed(entry) && !rdb_live_suits(entry) && entry_bytes(entry) >= LARGE_BYTES;
}

void large_keys_consider(int db, const struct entry *entry)
{
    if (!is_large(entry))
        return;
    struct slice name = entry_key(entry);
    struct shard_keys *keys = &keys_of_shard[shard_of_key(name, entry->hash, shard_count)];
    for (unsigned index = 0; index < LARGE_KEYS_MAX; index++) {
        if (keys->known[index].hash == entry->hash && keys->known[index].db == db)
            return;
    }
    struct large_key *key = &keys->known[keys->next++ % LARGE_KEYS_MAX];
    buffer_free(&key->name);
    *key = (struct large_key){.hash = entry->hash, .db = db};
    buffer_append(&key->name, name);
}

bool large_keys_find(unsigned shard, unsigned index, struct entry *entry)
{
    const struct large_key *key = &keys_of_shard[shard].known[index];
    return key->hash &&
           keyspace_find(database_share(shard, key->db), buffer_slice(&key->name), key->hash, entry) &&
           is_large(entry);
}

void large_keys_hold(unsigned shard, unsigned place, uint64_t hash)
{
    uint64_t before = atomic_exchange(&keys_of_shard[shard].held[place], hash);
    if (hash && !before) {
        large_keys_held++;
    } else if (before && !hash) {
        large_keys_held--;
        homes_ring_all();
    }
}

struct search {
    const struct slice *argv;
    bool found;
};

static void check_key(void *context, int index, unsigned key_flags)
{
    struct search *search = context;
    if (key_flags & KEY_RO)
        return;
    struct routed_key key = route_key(search->argv[index]);
    for (unsigned place = 0; place < LARGE_KEYS_MAX; place++)
        search->found |=
            atomic_load_explicit(&keys_of_shard[key.shard].held[place], memory_order_relaxed) == key.hash;
}

bool large_keys_stop(const struct command *command, const struct slice *argv, int argc)
{
    struct search search = {argv, false};
    command_visit_keys(command, argv, argc, check_key, &search);
    return search.found;
}
