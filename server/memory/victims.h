/* Choosing the keys to evict from one shard, by sampling. The caller holds the shard. */
#pragma once

#include "server/databases.h"

enum { VICTIMS_MAX = 16 };

struct victim {
    int64_t rank; /* The lowest goes first. Ranks of different shards and moments can be compared. */
    record_id id;
    int db;
};

/* In order of rank. The ids stay valid while only these keys are removed. */
struct victims {
    struct victim items[VICTIMS_MAX];
    unsigned count;
};

/* How many of the shard's keys the policy allows to be evicted. */
size_t victims_possible(unsigned shard);

/* Looks at maxmemory-samples keys for each victim. Where few keys have a deadline, one call may find none
 * under a volatile policy; the next goes on from there. */
void victims_choose(struct victims *victims, unsigned shard, int64_t now_ms);
