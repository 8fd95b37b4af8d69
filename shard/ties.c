#include "shard/ties.h"

static shard_set shards_to_tie(shard_set shards)
{
    return shard_set_is_several(shards) ? shards : 0;
}

void ties_add(struct ties *ties, struct order *order, const uint64_t *key_hashes, size_t count,
              shard_set shards)
{
    short_lock_take(&ties->lock);
    bool changed = shards_to_tie(shards) & ~ties_shards(ties);
    if (changed)
        ties->shards |= shards;
    for (shard_set rest = shards_to_tie(shards); rest;)
        ties->shard_users[shard_set_take(&rest)]++;

    for (size_t i = 0; i < count; i++) {
        ties->users[key_hashes[i] % TIE_BUCKETS]++;
        if (!ties_include(ties, key_hashes[i])) {
            ties->tied[key_hashes[i] % TIE_BUCKETS] = true;
            ties->tied_buckets[ties->tied_count++] = key_hashes[i] % TIE_BUCKETS;
            changed = true;
        }
    }
    /* Inside the lock, so that a second user of the same ties cannot publish before the epoch starts. */
    if (changed)
        order_start_epoch(order);
    short_lock_release(&ties->lock);
}

void ties_remove(struct ties *ties, const uint64_t *key_hashes, size_t count, shard_set shards)
{
    short_lock_take(&ties->lock);
    for (shard_set rest = shards_to_tie(shards); rest;)
        ties->shard_users[shard_set_take(&rest)]--;
    for (size_t i = 0; i < count; i++)
        ties->users[key_hashes[i] % TIE_BUCKETS]--;
    short_lock_release(&ties->lock);
}

void ties_sweep(struct ties *ties)
{
    short_lock_take(&ties->lock);
    if (ties->tied_count > 0) {
        shard_set shards = 0;
        for (unsigned shard = 0; shard < SHARDS_MAX; shard++)
            shards |= ties->shard_users[shard] ? shard_bit(shard) : 0;
        ties->shards = shards;

        uint32_t kept = 0;
        for (uint32_t i = 0; i < ties->tied_count; i++) {
            uint16_t bucket = ties->tied_buckets[i];
            if (ties->users[bucket])
                ties->tied_buckets[kept++] = bucket;
            else
                ties->tied[bucket] = false;
        }
        ties->tied_count = kept;
    }
    short_lock_release(&ties->lock);
}
