/* One shard's share of one database: its keys, and who is watching or waiting for them. */
#pragma once

#include "server/databases.h"
#include "storage/base/alloc.h"
#include "storage/map.h"

struct share {
    struct keyspace *keyspace;
    struct map watched; /* Key to its first struct watch. */
    struct map awaited; /* Key to its struct wait_queue. */
};

/* A key with its hash and shard worked out. */
struct routed_key {
    const char *data;
    uint32_t len;
    uint32_t shard;
    uint64_t hash;
    struct keyspace_guess guess;
};

extern struct share *shares_of_shard[SHARDS_MAX];

static inline struct share *share_at(unsigned shard, int db)
{
    return &shares_of_shard[shard][db];
}

static inline struct routed_key route_key(struct slice key)
{
    uint64_t hash = keyed_hash(key);
    return (struct routed_key){key.data, (uint32_t)key.len, shard_of_key(key, hash, shard_count), hash};
}

/* The share that holds a key in the call's database, and the key's hash. The call must hold its shard. */
struct share *call_locate(struct call *call, struct slice key, uint64_t *hash);
