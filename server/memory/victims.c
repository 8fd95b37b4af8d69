#include "server/memory/victims.h"

#include "server/config.h"
#include "server/memory/access.h"
#include "server/memory/policy.h"
#include "storage/base/random.h"

enum {
    /* If fewer than one key in this many has a deadline, the pages' notes find them sooner than chance. */
    RARE_DEADLINES = 8,
    SEARCH_BUDGET = 16384,
};

struct sampling {
    struct victims *victims;
    const struct policy *policy;
    int64_t now_ms;
    int db;
    size_t seen;
};

static size_t possible_in(const struct keyspace *keyspace, const struct policy *policy)
{
    return policy->only_expiring ? keyspace->expiring : keyspace_count(keyspace);
}

size_t victims_possible(unsigned shard)
{
    size_t count = 0;
    for (int db = 0; db < database_count; db++)
        count += possible_in(database_share(shard, db), policy_now());
    return count;
}

static int64_t rank_of(const struct entry *entry, enum victim_order order, int64_t now_ms)
{
    if (entry_deadline(entry) < now_ms)
        return 0;
    switch (order) {
    case EVICT_IDLEST:
        return now_ms - access_idle_ms(entry, now_ms);
    case EVICT_RAREST:
        return access_frequency(entry, now_ms) + 1;
    case EVICT_SOONEST:
        return entry_deadline(entry);
    default:
        return (int64_t)(random_next() >> 1);
    }
}

static void keep_if_low(struct victims *victims, struct victim victim)
{
    if (victims->count == VICTIMS_MAX && victim.rank >= victims->items[VICTIMS_MAX - 1].rank)
        return;
    for (unsigned i = 0; i < victims->count; i++) {
        if (victims->items[i].id == victim.id && victims->items[i].db == victim.db)
            return;
    }
    unsigned place = victims->count < VICTIMS_MAX ? victims->count++ : VICTIMS_MAX - 1;
    for (; place > 0 && victims->items[place - 1].rank > victim.rank; place--)
        victims->items[place] = victims->items[place - 1];
    victims->items[place] = victim;
}

static void consider(void *context, struct record record)
{
    struct sampling *sampling = context;
    struct entry entry;
    entry_open(&entry, record);
    if (sampling->policy->only_expiring && entry_deadline(&entry) == NO_DEADLINE)
        return;
    sampling->seen++;
    int64_t rank = rank_of(&entry, sampling->policy->order, sampling->now_ms);
    keep_if_low(sampling->victims, (struct victim){rank, record.id, sampling->db});
}

static void sample_keyspace(struct sampling *sampling, struct keyspace *keyspace, size_t wanted)
{
    const struct table *table = &keyspace->table;
    size_t count = table_count(table), goal = sampling->seen + wanted;
    if (count <= wanted) {
        for (struct record record = table_next(table, 0); record.id; record = table_next(table, record.id))
            consider(sampling, record);
    } else if (possible_in(keyspace, sampling->policy) * RARE_DEADLINES < count) {
        keyspace_visit_expiring(keyspace, wanted, SEARCH_BUDGET, consider, sampling);
    } else {
        while (sampling->seen < goal)
            table_sample(table, goal - sampling->seen, consider, sampling);
    }
}

void victims_choose(struct victims *victims, unsigned shard, int64_t now_ms)
{
    struct sampling sampling = {victims, policy_now(), now_ms};
    size_t per_victim = sampling.policy->order == EVICT_ANY ? 1 : (size_t)config.maxmemory_samples;
    size_t wanted = per_victim * VICTIMS_MAX, total = victims_possible(shard);
    victims->count = 0;
    for (; total > 0 && sampling.db < database_count; sampling.db++) {
        struct keyspace *keyspace = database_share(shard, sampling.db);
        size_t possible = possible_in(keyspace, sampling.policy);
        if (possible > 0)
            sample_keyspace(&sampling, keyspace, (wanted * possible + total - 1) / total);
    }
    size_t earned = (sampling.seen + per_victim - 1) / per_victim;
    victims->count = earned < victims->count ? (unsigned)earned : victims->count;
}
