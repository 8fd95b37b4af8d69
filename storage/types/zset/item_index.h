/* A list of items that can be searched by member, for the length of one command. Unlike a table it copies no
 * members and never shrinks, which makes it several times quicker to fill. A zeroed index is empty. */
#pragma once

#include "storage/types/zset.h"

enum { ITEM_INDEX_BATCH = 32 };

struct item_index {
    struct zset_item *items; /* In order of addition. The caller may take the array, and leave nullptr. */
    size_t count;
    size_t capacity;
    uint64_t *slots; /* Twice the capacity: | low half of the member's hash | the item's place plus one | */
};

/* Makes room for `more` items, which may move them all. */
void item_index_reserve(struct item_index *index, size_t more);
void item_index_free(struct item_index *index);

/* These take up to ITEM_INDEX_BATCH items, whose cache misses they overlap. */

/* Sets each item's score to that which the index has for its member, or NaN. It must have had room
 * reserved. */
void item_index_score(const struct item_index *index, struct zset_item *items, size_t count);

/* Adds the items whose members are new. For each of the others, sets `known` to the index's own item, which
 * is valid until the next addition; and for the new ones, to nullptr. */
void item_index_add(struct item_index *index, const struct zset_item *items, size_t count,
                    struct zset_item **known);
