/* Which shard holds a key, and sets of shards. */
#pragma once

#include "storage/base/keyed_hash.h"

enum { SHARDS_MAX = 64 };

/* One bit per shard. */
typedef uint64_t shard_set;

static inline shard_set shard_bit(unsigned shard)
{
    return (shard_set)1 << shard;
}

static inline shard_set shard_set_all(unsigned count)
{
    return ~(shard_set)0 >> (SHARDS_MAX - count);
}

static inline bool shard_set_is_several(shard_set set)
{
    return set & (set - 1);
}

static inline unsigned shard_set_count(shard_set set)
{
    return (unsigned)__builtin_popcountll(set);
}

/* The set must not be empty. */
static inline unsigned shard_set_first(shard_set set)
{
    return (unsigned)__builtin_ctzll(set);
}

/* Removes and returns the lowest shard. */
static inline unsigned shard_set_take(shard_set *set)
{
    unsigned shard = shard_set_first(*set);
    *set &= *set - 1;
    return shard;
}

/* `hash` is keyed_hash(key). As in Redis Cluster, keys with the same {tag} stay together. */
static inline unsigned shard_of_key(struct slice key, uint64_t hash, unsigned shard_count)
{
    if (shard_count == 1)
        return 0;
    const char *open = memchr(key.data, '{', key.len);
    if (open) {
        const char *tag = open + 1;
        const char *close = memchr(tag, '}', (size_t)(key.data + key.len - tag));
        if (close && close > tag)
            hash = keyed_hash((struct slice){tag, (size_t)(close - tag)});
    }
    /* Tables use the hash's lowest byte and its top 40 bits; these are the 16 between. */
    return (unsigned)((hash >> 8 & 0xffff) * shard_count >> 16);
}
