/* The parts of a collection's entry, for the writers in this folder. */
#pragma once

#include "storage/rdb/coding.h"
#include "storage/types/hash.h"
#include "storage/types/zset.h"

/* The deadline, type and key. */
void rdb_write_head(struct buffer *to, const struct entry *entry, bool compress);

/* Writes what comes before a hash's fields. Returns the time from which their deadlines count, or NO_DEADLINE
 * if the hash is stored without any. */
int64_t rdb_write_hash_start(struct buffer *to, const struct entry *hash);

/* A deadline is stored as 1 + its distance from `base_ms`, or as 0 if there is none. */
static inline void rdb_write_field(struct buffer *to, const struct hash_item *item, int64_t base_ms,
                                   bool compress)
{
    if (base_ms != NO_DEADLINE)
        rdb_write_length(to, item->deadline_ms == NO_DEADLINE ? 0 : item->deadline_ms - base_ms + 1);
    rdb_write_data(to, item->field, compress);
    rdb_write_data(to, item->value, compress);
}

static inline void rdb_write_scored(struct buffer *to, const struct zset_item *item, bool compress)
{
    rdb_write_data(to, item->member, compress);
    rdb_write_word(to, load_u64(&item->score));
}
