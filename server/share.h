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

/* Field by field: building the struct elsewhere and copying it stalls on the stores. */
static inline void route_key_into(struct routed_key *routed, struct slice key)
{
    routed->data = key.data;
    routed->len = (uint32_t)key.len;
    routed->hash = keyed_hash(key);
    routed->shard = shard_of_key(key, routed->hash, shard_count);
    routed->guess.version = 0;
}

static inline struct routed_key route_key(struct slice key)
{
    struct routed_key routed = {};
    route_key_into(&routed, key);
    return routed;
}

/* The share that holds a key in the call's database, and the key's hash. The call must hold its shard. */
struct share *call_locate(struct call *call, struct slice key, uint64_t *hash);
