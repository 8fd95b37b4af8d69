#include "server/memory/access.h"

#include "server/config.h"
#include "server/share.h"
#include "storage/base/random.h"

enum {
    FINE = ACCESS_TIME_MASK + 1,
    TICK_MS = 16,
    /* A time this little ahead of the clock means that the clock was set back, not that the bits wrapped. */
    AHEAD_MAX = 1 << 16,

    MINUTE_MS = 60000,
    FREQUENCY_MAX = 255,
    /* A new key starts above zero, or it would be evicted before it had a chance to be read. */
    FREQUENCY_AT_START = 5,

    FINE_IDLE_MAX_MS = 60 * MINUTE_MS,
    AGEING_PERIOD_MS = 8 * 60 * MINUTE_MS,
    AGEING_SLICE_RECORDS = 4096,
};

struct ageing {
    int64_t due_ms;
    int db;
    record_id after;
};

enum access_mode access_mode;

static bool fine_times_exist;
static struct ageing ageings[SHARDS_MAX];

static bool uses_fine_times(void)
{
    return access_mode == ACCESS_FINE || access_mode == ACCESS_FINE_ON_CHANGE;
}

void access_set_mode(enum access_mode mode)
{
    access_mode = mode;
    fine_times_exist |= uses_fine_times();
}

static uint32_t fine_time(int64_t unix_ms)
{
    return FINE | ((uint32_t)((uint64_t)unix_ms / TICK_MS) & ACCESS_TIME_MASK);
}

static uint32_t frequency_bits(unsigned frequency, int64_t now_ms)
{
    return (uint32_t)(uint16_t)(now_ms / MINUTE_MS) << 8 | frequency;
}

void access_start(struct entry *entry, int64_t now_ms)
{
    if (access_mode == ACCESS_FREQUENCY)
        entry_set_access(entry, frequency_bits(FREQUENCY_AT_START, now_ms));
    else
        entry_set_access(entry, uses_fine_times() ? fine_time(now_ms) : access_seconds(now_ms));
}

void access_inherit(struct entry *entry, int64_t now_ms)
{
    if (access_mode != ACCESS_FREQUENCY || entry_access(entry) == 0)
        access_start(entry, now_ms);
}

/* Each step up is less likely than the one before, so eight bits span millions of accesses. */
static unsigned raised(unsigned frequency)
{
    uint64_t steps = frequency > FREQUENCY_AT_START ? frequency - FREQUENCY_AT_START : 0;
    uint64_t odds = steps * (uint64_t)config.lfu_log_factor + 1;
    return frequency + (frequency < FREQUENCY_MAX && random_below(odds) == 0);
}

void access_count_for_policy(struct entry *entry, int64_t now_ms)
{
    if (access_mode == ACCESS_FINE)
        access_store(entry, fine_time(now_ms));
    else if (access_mode == ACCESS_FREQUENCY)
        access_store(entry, frequency_bits(raised(access_frequency(entry, now_ms)), now_ms));
}

void access_count_change(struct call *call, struct slice key)
{
    uint64_t hash;
    struct keyspace *keyspace = call_locate(call, key, &hash)->keyspace;
    struct entry entry;
    if (keyspace_find(keyspace, key, hash, &entry))
        access_store(&entry, fine_time(call->now_ms));
}

int64_t access_idle_ms(const struct entry *entry, int64_t now_ms)
{
    uint32_t then = entry_access(entry);
    uint32_t elapsed = ((then & FINE ? fine_time(now_ms) : access_seconds(now_ms)) - then) & ACCESS_TIME_MASK;
    if (elapsed > ACCESS_TIME_MASK - AHEAD_MAX)
        return 0;
    return (int64_t)elapsed * (then & FINE ? TICK_MS : 1000);
}

void access_set_idle(struct entry *entry, int64_t idle_seconds, int64_t now_ms)
{
    const int64_t longest = ACCESS_TIME_MASK / 8 * 7;
    if (access_mode != ACCESS_FREQUENCY)
        entry_set_access(entry,
                         access_seconds(now_ms - (idle_seconds < longest ? idle_seconds : longest) * 1000));
}

unsigned access_frequency(const struct entry *entry, int64_t now_ms)
{
    unsigned frequency = entry_access(entry) & FREQUENCY_MAX;
    unsigned minutes = (uint16_t)(now_ms / MINUTE_MS - (entry_access(entry) >> 8));
    unsigned decay = minutes && config.lfu_decay_time ? minutes / (unsigned)config.lfu_decay_time : 0;
    return decay < frequency ? frequency - decay : 0;
}

void access_set_frequency(struct entry *entry, unsigned frequency, int64_t now_ms)
{
    if (access_mode == ACCESS_FREQUENCY)
        entry_set_access(entry, frequency_bits(frequency, now_ms));
}

void access_age_step(struct call *call, unsigned shard)
{
    struct ageing *ageing = &ageings[shard];
    if (!fine_times_exist || access_mode == ACCESS_FREQUENCY || call->now_ms < ageing->due_ms)
        return;
    for (unsigned left = AGEING_SLICE_RECORDS; left > 0 && ageing->db < database_count; left--) {
        struct entry entry = {.record = table_next(&database_share(shard, ageing->db)->table, ageing->after)};
        ageing->after = entry.record.id;
        if (!entry.record.id) {
            ageing->db++;
            continue;
        }
        int64_t idle_ms = access_idle_ms(&entry, call->now_ms);
        if (entry_access(&entry) & FINE && idle_ms > FINE_IDLE_MAX_MS)
            entry_set_access(&entry, access_seconds(call->now_ms - idle_ms));
    }
    if (ageing->db == database_count)
        *ageing = (struct ageing){.due_ms = call->now_ms + AGEING_PERIOD_MS};
}
