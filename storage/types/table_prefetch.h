/* Prefetching for the types whose large form is a table of members. */
#pragma once

#include "storage/base/alloc.h"
#include "storage/table.h"
#include "storage/value.h"

/* A table with fewer records is likely to be in cache once a command has started on it. */
enum { TABLE_PREFETCH_COUNT_MIN = 64 };

/* Fetches a record's start, and its end or its second cache line. */
static inline void record_prefetch(struct record record)
{
    prefetch_line(record.data);
    prefetch_line(record.data + (record.size > CACHE_LINE ? CACHE_LINE : record.size));
}

/* As table_prefetch_record(), and follows a slot that only points to its record, as those of rare
 * sizes do. */
static inline void table_prefetch_contents(const struct table *table, uint64_t hash)
{
    record_id id = table_prefetch_record(table, hash);
    if (id && pool_page_of(&table->pool, id)->kind != SLOT_EXACT)
        record_prefetch(table_get(table, id));
}

/* As pool_next_many(), and fetches the records. */
static inline size_t table_next_fetched(const struct table *table, record_id after, struct record *records,
                                        size_t most)
{
    size_t count = pool_next_many(&table->pool, after, records, most);
    for (size_t i = 0; i < count; i++)
        record_prefetch(records[i]);
    return count;
}

/* Serves as value_ops.prefetch for a box that starts with its table. */
static inline void table_prefetch_member(const void *box, [[maybe_unused]] unsigned form, struct slice member,
                                         enum prefetch_stage stage)
{
    const struct table *table = box;
    if (!member.data) {
        /* Whichever record is wanted, the way to it starts at one of these. */
        prefetch_line(stage == PREFETCH_INDEX ? (const void *)table->directory : table->pool.pages);
    } else if (stage == PREFETCH_INDEX) {
        table_prefetch_bucket(table, keyed_hash(member));
    } else {
        table_prefetch_contents(table, keyed_hash(member));
    }
}
