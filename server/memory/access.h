/* What an entry's 24 access bits say. That depends on maxmemory-policy:
 *
 *     a time          | 0 | Unix seconds:23 |
 *     a fine time     | 1 | Unix time in ticks of 16 ms:23 |       under the LRU and LRM policies
 *     a frequency     | Unix minutes:16 | logarithmic count:8 |    under the LFU policies
 *
 * A busy cache can turn over within seconds, so whole seconds would hardly rank its keys. Fine times wrap
 * after 37 hours; access_age_step() turns them into seconds well before that. */
#pragma once

#include "server/call.h"

enum access_mode { ACCESS_SECONDS, ACCESS_FINE, ACCESS_FINE_ON_CHANGE, ACCESS_FREQUENCY };

enum { ACCESS_TIME_MASK = (1 << 23) - 1 };

/* Follows the policy, so it changes only while frozen. */
extern enum access_mode access_mode;

void access_set_mode(enum access_mode mode);

/* For a new key. */
void access_start(struct entry *entry, int64_t now_ms);

/* For a value that has been stored under a key, and may bring the access bits of an earlier key. */
void access_inherit(struct entry *entry, int64_t now_ms);

/* For a key that has been changed, if it still exists. Needed only under ACCESS_FINE_ON_CHANGE. */
void access_count_change(struct call *call, struct slice key);

/* Meaningless under ACCESS_FREQUENCY, where the setter does nothing. */
int64_t access_idle_ms(const struct entry *entry, int64_t now_ms);
void access_set_idle(struct entry *entry, int64_t idle_seconds, int64_t now_ms);

/* Meaningful only under ACCESS_FREQUENCY; otherwise the setter does nothing. From 0 to 255. */
unsigned access_frequency(const struct entry *entry, int64_t now_ms);
void access_set_frequency(struct entry *entry, unsigned frequency, int64_t now_ms);

/* For a key from an RDB or from RESTORE. A negative idle time or frequency was not given. */
static inline void access_restore(struct entry *entry, int64_t idle_seconds, int64_t frequency,
                                  int64_t now_ms)
{
    access_start(entry, now_ms);
    if (idle_seconds >= 0)
        access_set_idle(entry, idle_seconds, now_ms);
    if (frequency >= 0)
        access_set_frequency(entry, (unsigned)frequency, now_ms);
}

/* Does a slice of the ageing of a held shard, which is due a few times a day. */
void access_age_step(struct call *call, unsigned shard);

void access_count_for_policy(struct entry *entry, int64_t now_ms);

/* The bits are written only when they differ, to keep the cache line clean. */
static inline void access_store(struct entry *entry, uint32_t bits)
{
    if (entry_access(entry) != bits)
        entry_set_access(entry, bits);
}

static inline uint32_t access_seconds(int64_t unix_ms)
{
    return (uint32_t)((uint64_t)unix_ms / 1000) & ACCESS_TIME_MASK;
}

static inline void access_count(struct entry *entry, int64_t now_ms)
{
    if (likely(access_mode == ACCESS_SECONDS))
        access_store(entry, access_seconds(now_ms));
    else
        access_count_for_policy(entry, now_ms);
}
