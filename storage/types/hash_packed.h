/* The small forms of a hash, for hash.c. The items of the block (see block.h) are:
 *
 *     HASH_PACKED   | field | value |
 *     HASH_TIMED    | field | value | deadline (varint; 0 for none) |
 *
 * Timed fields are kept in Redis's order, which clients see: by deadline, the latest arrival first among
 * equals, and then those without one. A place is an offset in the payload. */
#pragma once

#include "storage/types/block.h"
#include "storage/types/hash.h"

static inline void hash_packed_read(const struct entry *hash, size_t offset, struct hash_item *item)
{
    const char *next = packed_read(packed_read(hash->payload + offset, &item->field), &item->value);
    uint64_t deadline = 0;
    if (entry_form(hash) == HASH_TIMED)
        next = varint_read(next, &deadline);
    item->deadline_ms = deadline ? (int64_t)deadline : NO_DEADLINE;
    item->place = offset;
    item->next_place = (size_t)(next - hash->payload);
}

bool hash_packed_find(const struct entry *hash, struct slice field, struct hash_item *item);
name_mask hash_packed_find_group(const struct entry *hash, const struct slice *fields, size_t count,
                                 struct hash_item *items);

/* Turns HASH_PACKED into HASH_TIMED. This moves the items. */
void hash_packed_make_timed(struct entry *hash);

/* A deadline needs HASH_TIMED. */
void hash_packed_add(struct entry *hash, struct slice field, struct slice value, int64_t deadline_ms);
void hash_packed_set_value(struct entry *hash, const struct hash_item *item, struct slice value);
void hash_packed_set_deadline(struct entry *hash, const struct hash_item *item, int64_t deadline_ms);
