/* What set.c, which works on single members, shares with set_group.c. */
#pragma once

#include "storage/types/block.h"
#include "storage/types/intset.h"
#include "storage/types/limits.h"
#include "storage/types/packed.h"
#include "storage/types/set.h"

/* A packed set is a block of packed items, and a member's place is its offset in the payload. */

/* Makes room for `count` more members, of `bytes` in all, at `offset` of the payload. */
static inline char *block_insert(struct entry *entry, size_t offset, size_t bytes, size_t count)
{
    unsigned header = block_header(entry);
    if (entry->size)
        entry_splice(entry, offset, 0, bytes);
    else
        entry_resize(entry, BLOCK_HEADER_BYTES + bytes);
    block_set_header(entry, header + count);
    return entry->payload + offset;
}

static inline void block_remove(struct entry *entry, size_t offset, size_t bytes, size_t count)
{
    block_set_header(entry, block_header(entry) - count);
    entry_splice(entry, offset, bytes, 0);
}

/* Returns the offset after the item. */
static inline size_t block_read(const struct entry *entry, size_t offset, struct slice *item)
{
    return (size_t)(packed_read(entry->payload + offset, item) - entry->payload);
}

static inline bool set_member_is_long(struct slice member)
{
    return (int64_t)member.len > type_limits.set_max_listpack_value;
}

/* Call after adding to a set of integers, which may have outgrown that form. */
static inline void set_limit_integers(struct entry *set)
{
    if ((int64_t)intset_count(set) > type_limits.set_max_intset_entries || set->size > BLOCK_BYTES_MAX)
        set_make_table(set, 0);
}

static inline bool set_table_add(struct table *table, struct slice member, uint64_t hash)
{
    if (table_find(table, member, hash).id)
        return false;
    table_insert(table, member, hash, 0);
    return true;
}

static inline bool set_table_remove(struct table *table, struct slice member, uint64_t hash)
{
    record_id id = table_find(table, member, hash).id;
    if (id)
        table_remove(table, id, hash);
    return id;
}
