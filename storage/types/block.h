/* The payload of a small set or hash: a count, then items as the type lays them out.
 *
 *     | oversized:1  count:15 | items |        or nothing at all, before the first item
 *
 * Redis turns a collection into a hash table as soon as one item is long. While it has few items, a block is
 * both smaller and quicker, so it stays one and is only marked "oversized", which changes its encoding's
 * name. */
#pragma once

#include "storage/entry.h"

enum {
    BLOCK_HEADER_BYTES = 2,
    BLOCK_OVERSIZED = 1 << 15,
    BLOCK_COUNT_MAX = BLOCK_OVERSIZED - 1,
    BLOCK_BYTES_MAX = 1 << 30,
    BLOCK_OVERSIZED_COUNT_MAX = 24,
    BLOCK_OVERSIZED_BYTES_MAX = 16384,
};

static inline unsigned block_header(const struct entry *entry)
{
    uint16_t header = 0;
    if (likely(entry->size))
        memcpy(&header, entry->payload, sizeof header);
    return header;
}

static inline void block_set_header(struct entry *entry, size_t header)
{
    if (unlikely(!entry->size))
        entry_resize(entry, BLOCK_HEADER_BYTES);
    memcpy(entry->payload, &(uint16_t){(uint16_t)header}, BLOCK_HEADER_BYTES);
}

static inline size_t block_count(const struct entry *entry)
{
    return block_header(entry) & BLOCK_COUNT_MAX;
}

static inline bool block_is_oversized(const struct entry *entry)
{
    return block_header(entry) & BLOCK_OVERSIZED;
}

static inline bool block_may_be_oversized(size_t count, size_t bytes)
{
    return count <= BLOCK_OVERSIZED_COUNT_MAX && bytes <= BLOCK_OVERSIZED_BYTES_MAX;
}

/* Whether the block may grow to `count` items with `more_bytes` added. `has_long_item` says that the change
 * passes the setting for the length of an item; if the answer is yes, the block is marked for that. */
static inline bool block_admit(struct entry *entry, size_t count, int64_t count_setting, size_t more_bytes,
                               bool has_long_item)
{
    size_t bytes = entry->size + more_bytes;
    if ((int64_t)count > count_setting || count > BLOCK_COUNT_MAX || bytes > BLOCK_BYTES_MAX)
        return false;
    if (likely(!has_long_item && !block_is_oversized(entry)))
        return true;
    if (!block_may_be_oversized(count, bytes))
        return false;
    block_set_header(entry, block_header(entry) | BLOCK_OVERSIZED);
    return true;
}

/* The offset after the last item. */
static inline size_t block_end(const struct entry *entry)
{
    return entry->size ? entry->size : BLOCK_HEADER_BYTES;
}

/* The header for a new block of `count` members of `step` items each, the first of which is its name. Zero if
 * a name is repeated, or they do not suit a block. */
unsigned block_admit_all(const struct slice *items, size_t count, size_t step, int64_t count_setting,
                         int64_t len_setting);
