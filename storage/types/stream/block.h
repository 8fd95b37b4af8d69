/* A run of consecutive stream entries in one heap block. Entries are only ever appended; deleting one marks
 * it. The slots at the end, one per entry, allow binary search and walking in either direction.
 *
 *     | header | names | entry 0 | entry 1 | ... free ... | slot 1 | slot 0 |
 *
 *     names    the field names of entry 0, as packed items
 *     entry    | ms minus that of the base id (varint) | seq (varint) | value | value ... |
 *         or   | ms minus that of the base id | seq | field count (varint) | name | value | ... |
 *     slot     32 bits: the entry's offset:30, whether it has its own names:1, whether it is deleted:1 */
#pragma once

#include "storage/types/packed.h"
#include "storage/types/stream/id.h"

enum {
    /* Redis's limit on a block, and on the total length of one entry's names and values. */
    STREAM_BLOCK_BYTES_MAX = 1 << 30,
};

constexpr uint32_t SLOT_OFFSET_MASK = (1U << 30) - 1;
constexpr uint32_t SLOT_OWN_NAMES = 1U << 30;
constexpr uint32_t SLOT_DELETED = 1U << 31;

struct stream_block {
    struct stream_block *previous, *next;
    struct stream_id base_id; /* Of entry 0, deleted or not. */
    struct stream_id last_id; /* Of the last entry, deleted or not. */
    uint32_t count;           /* Deleted entries included. */
    uint32_t live_count;
    uint32_t first_live; /* The index of the first entry that is not deleted, or `count`. */
    uint32_t name_count;
    size_t used;           /* By the names and the entries. */
    size_t capacity;       /* Of `data`. */
    size_t listpack_bytes; /* The size of Redis's listpack of these entries, without its two counters. */
    char data[];
};

/* An entry being read, valid until its stream changes. stream_entry_read() gives its fields in turn. */
struct stream_entry {
    struct stream_id id;
    size_t field_count;
    const char *shared_names; /* nullptr if the entry has its own. */
    const char *next;
};

static inline void stream_entry_read(struct stream_entry *entry, struct slice *name, struct slice *value)
{
    if (entry->shared_names)
        entry->shared_names = packed_read(entry->shared_names, name);
    else
        entry->next = packed_read(entry->next, name);
    entry->next = packed_read(entry->next, value);
}

/* An entry to be appended: `items` are names and values in turn. */
struct stream_fields {
    const struct slice *items;
    size_t count; /* Of fields: half the items. */
    size_t bytes; /* The total length of the items. */
};

struct stream_fields stream_fields_of(const struct slice *items, size_t item_count);

/* Starts an unlinked block for the entry, which is still to be appended, with room for about `bytes`. */
struct stream_block *stream_block_new(struct stream_id id, const struct stream_fields *fields, size_t bytes);

/* Whether Redis would put the entry in this block. Approximate trimming removes whole blocks, so their
 * boundaries can be seen from outside. */
bool stream_block_accepts(const struct stream_block *block, const struct stream_fields *fields);

/* These return the block, which may have moved. */
struct stream_block *stream_block_append(struct stream_block *block, struct stream_id id,
                                         const struct stream_fields *fields);
/* For a caller that knows whether the names differ from the block's. If not, they are not read. */
struct stream_block *stream_block_append_as(struct stream_block *block, struct stream_id id,
                                            const struct stream_fields *fields, bool own_names);
struct stream_block *stream_block_shrink(struct stream_block *block);

/* The index of the first entry, deleted or not, that is not below `id`; or the count. */
uint32_t stream_block_search(const struct stream_block *block, struct stream_id id);

void stream_block_mark_deleted(struct stream_block *block, uint32_t index);

/* Forgets the entries above `id`, which must all be deleted and not include the first. */
void stream_block_drop_above(struct stream_block *block, struct stream_id id);

/* The bytes that the block's content needs, and those that it occupies. */
static inline size_t stream_block_content_bytes(const struct stream_block *block)
{
    return block->used + block->count * sizeof(uint32_t);
}

static inline size_t stream_block_bytes(const struct stream_block *block)
{
    return sizeof *block + block->capacity;
}

static inline size_t stream_block_slot_offset(const struct stream_block *block, uint32_t index)
{
    return block->capacity - ((size_t)index + 1) * sizeof(uint32_t);
}

static inline uint32_t stream_block_slot(const struct stream_block *block, uint32_t index)
{
    return load_u32(block->data + stream_block_slot_offset(block, index));
}

static inline bool stream_block_is_deleted(const struct stream_block *block, uint32_t index)
{
    return stream_block_slot(block, index) & SLOT_DELETED;
}

static inline struct stream_entry stream_block_entry(const struct stream_block *block, uint32_t index)
{
    uint32_t slot = stream_block_slot(block, index);
    struct stream_entry entry = {.field_count = block->name_count, .shared_names = block->data};
    entry.next = varint_read(block->data + (slot & SLOT_OFFSET_MASK), &entry.id.ms);
    entry.next = varint_read(entry.next, &entry.id.seq);
    entry.id.ms += block->base_id.ms;
    if (slot & SLOT_OWN_NAMES) {
        uint64_t field_count;
        entry.next = varint_read(entry.next, &field_count);
        entry.field_count = field_count;
        entry.shared_names = nullptr;
    }
    return entry;
}

static inline struct stream_id stream_block_id(const struct stream_block *block, uint32_t index)
{
    return stream_block_entry(block, index).id;
}
