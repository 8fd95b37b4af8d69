/* The small form of a sorted set: its items in order, in the entry's payload.
 *
 *     payload   | count (varint) | item | item | ...          or nothing, when empty
 *     item      | member length << 3 | score bytes - 1 (varint) | score | member |
 *
 * A score of 1 to 7 bytes is a little-endian signed integer, and one of 8 bytes is a double. As in Redis's
 * small form, -0 is kept as 0, unless the set is oversized. Offsets count from the first item. */
#pragma once

#include "storage/types/zset/order.h"

enum zpacked_form { ZPACKED_PLAIN, ZPACKED_OVERSIZED };

size_t zpacked_count(const struct entry *entry);

/* Whether the limits allow a packed set of this many members, longest member and total size. */
bool zpacked_allows(size_t count, size_t longest, size_t bytes);

/* Whether the set may stay packed at that size. If it must be oversized for that, it is marked so. */
bool zpacked_admit(struct entry *entry, size_t count, size_t longest, size_t bytes);

/* Returns the member's rank and fills in the slot, or returns the count. */
size_t zpacked_find(const struct entry *entry, struct zset_slot *slot);

/* Returns the first item that is not below the bound, and gives its rank. */
const char *zpacked_seek_bound(const struct entry *entry, const struct zset_bound *bound, size_t *rank);

/* Where the item of this rank starts, and where the one `count` further on does. */
const char *zpacked_seek(const struct entry *entry, size_t rank);
const char *zpacked_skip(const char *from, size_t count);

/* Decodes `count` items and returns the position after them. */
const char *zpacked_read(const char *from, struct zset_item *items, size_t count);

void zpacked_put(struct entry *entry, const struct zset_slot *slot, double score);
void zpacked_remove(struct entry *entry, size_t offset, size_t count);
void zpacked_remove_ranks(struct entry *entry, size_t first, size_t count);
void zpacked_load(struct entry *entry, const struct zset_item *items, size_t count);
