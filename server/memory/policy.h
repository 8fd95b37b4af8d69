/* The settings of maxmemory, and what each policy means. */
#pragma once

#include <stdint.h>

#define POLICY_NAMES                                                                                      \
    "volatile-lru, volatile-lfu, volatile-random, volatile-ttl, volatile-lrm, allkeys-lru, allkeys-lfu, " \
    "allkeys-random, allkeys-lrm, noeviction"

/* Which keys go first. */
enum victim_order { EVICT_NOTHING, EVICT_IDLEST, EVICT_RAREST, EVICT_SOONEST, EVICT_ANY };

struct policy {
    const char *name;
    enum victim_order order;
    bool only_expiring;
    bool only_changes_count;
};

/* The one in force. */
const struct policy *policy_now(void);

/* The `apply` function of maxmemory and maxmemory-policy. */
const char *policy_apply(void);

/* The maxmemory of a server that is given none: a share of the cgroup's limit, or zero if there is none. */
int64_t policy_default_maxmemory(uint64_t cgroup_limit_bytes);
