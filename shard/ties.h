/* Keys that tie shards together.
 *
 * A client blocked on keys of several shards must be served at the very place of the command that wakes it,
 * and that takes all those shards. So while such a command lasts its keys are "tied", and every command on a
 * tied key is planned with all tied shards. Ties are kept by hash and linger for a while, which can only make
 * a command take more shards than it needs. Any thread may call these. */
#pragma once

#include <stdatomic.h>

#include "shard/order.h"
#include "shard/sync.h"

enum { TIE_BUCKETS = 16384 };

/* Zeroed at the start. */
struct ties {
    _Atomic shard_set shards;
    atomic_bool tied[TIE_BUCKETS];

    struct short_lock lock; /* Guards changes to everything. */
    uint32_t tied_count;
    uint16_t tied_buckets[TIE_BUCKETS];
    uint32_t users[TIE_BUCKETS];
    uint32_t shard_users[SHARDS_MAX];
};

/* For a blocking command with several keys, before it is planned. Even if they share a shard, serving it may
 * wake another. If anything is newly tied, this starts an epoch of the order. */
void ties_add(struct ties *ties, struct order *order, const uint64_t *key_hashes, size_t count,
              shard_set shards);

/* With the same arguments, once the command has ended. */
void ties_remove(struct ties *ties, const uint64_t *key_hashes, size_t count, shard_set shards);

/* Unties what is no longer used. Call it now and then. */
void ties_sweep(struct ties *ties);

static inline shard_set ties_shards(const struct ties *ties)
{
    return atomic_load_explicit(&ties->shards, memory_order_relaxed);
}

static inline bool ties_include(const struct ties *ties, uint64_t key_hash)
{
    return atomic_load_explicit(&ties->tied[key_hash % TIE_BUCKETS], memory_order_relaxed);
}
