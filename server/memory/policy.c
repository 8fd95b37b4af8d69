#include "server/memory/policy.h"

#include "server/config.h"
#include "server/memory/access.h"
#include "server/memory/eviction.h"

/* The rest is for fragmentation, the kernel's socket buffers, Lua, and what snapshots and replicas queue. */
enum { CGROUP_SHARE_PERCENT = 70 };

/* In the order of POLICY_NAMES. */
static const struct policy policies[] = {
    {"volatile-lru", EVICT_IDLEST, .only_expiring = true},
    {"volatile-lfu", EVICT_RAREST, .only_expiring = true},
    {"volatile-random", EVICT_ANY, .only_expiring = true},
    {"volatile-ttl", EVICT_SOONEST, .only_expiring = true},
    {"volatile-lrm", EVICT_IDLEST, .only_expiring = true, .only_changes_count = true},
    {"allkeys-lru", EVICT_IDLEST},
    {"allkeys-lfu", EVICT_RAREST},
    {"allkeys-random", EVICT_ANY},
    {"allkeys-lrm", EVICT_IDLEST, .only_changes_count = true},
    {"noeviction", EVICT_NOTHING},
};

const struct policy *policy_now(void)
{
    return &policies[config.maxmemory_policy];
}

const char *policy_apply(void)
{
    const struct policy *policy = policy_now();
    if (policy->order == EVICT_IDLEST)
        access_set_mode(policy->only_changes_count ? ACCESS_FINE_ON_CHANGE : ACCESS_FINE);
    else
        access_set_mode(policy->order == EVICT_RAREST ? ACCESS_FREQUENCY : ACCESS_SECONDS);
    eviction_reconsider();
    return nullptr;
}

int64_t policy_default_maxmemory(uint64_t cgroup_limit_bytes)
{
    return (int64_t)(cgroup_limit_bytes / 100 * CGROUP_SHARE_PERCENT);
}
