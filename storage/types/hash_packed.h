/* The small forms of a hash, for hash.c. After the header of the block (see block.h) come:
 *
 *     | a size byte for each item | a tag byte for each item, in HASH_TIMED | items |
 *
 *     item   | length of the rest (varint), if its size byte is PACKED_LONG |
 *            | field length * 2 + has a deadline (varint) | deadline, if it has one | field | value |
 *
 * With the sizes set apart, a search passes over items without waiting for each to be read. A tag is a byte
 * of the field's hash, and is paid for by the deadline's short form: the lowest bit of its first byte says
 * whether it is five bytes counted from PACKED_EPOCH_MS, or six counted from zero.
 *
 * Timed fields are kept in Redis's order, which clients see: by deadline, the latest arrival first among
 * equals, and then those without one. A place is an item's offset among the items and its index, as
 * `offset << 16 | index`. */
#pragma once

#include "storage/types/block.h"
#include "storage/types/hash.h"

enum { PACKED_LONG = 255, PACKED_INDEX_BITS = 16, SHORT_DEADLINE_BYTES = 5 };

/* The start of 2026. Short deadlines reach into 2043. */
constexpr int64_t PACKED_EPOCH_MS = 1'767'225'600'000;

/* The payload, taken apart. It is valid until the hash is resized. */
struct packed_hash {
    uint8_t *sizes;
    char *items;
    size_t count;
};

static inline struct packed_hash hash_packed_open(const struct entry *hash)
{
    size_t count = block_count(hash);
    char *sizes = hash->payload + BLOCK_HEADER_BYTES;
    return (struct packed_hash){(uint8_t *)sizes, sizes + (count << (entry_form(hash) == HASH_TIMED)), count};
}

static inline size_t place_index(size_t place)
{
    return (uint16_t)place;
}

static inline size_t place_offset(size_t place)
{
    return place >> PACKED_INDEX_BITS;
}

/* The place that lies `count` items of `bytes` in all further on. */
static inline size_t place_after(size_t place, size_t count, size_t bytes)
{
    return place + count + (bytes << PACKED_INDEX_BITS);
}

static inline const char *packed_deadline_read(const char *from, int64_t *deadline_ms)
{
    uint64_t stored = (uint8_t)from[0] | (uint64_t)load_u32(from + 1) << 8;
    if (likely(stored & 1)) {
        *deadline_ms = PACKED_EPOCH_MS + (int64_t)(stored >> 1);
        return from + SHORT_DEADLINE_BYTES;
    }
    *deadline_ms = (int64_t)((stored | (uint64_t)(uint8_t)from[SHORT_DEADLINE_BYTES] << 40) >> 1);
    return from + SHORT_DEADLINE_BYTES + 1;
}

[[gnu::always_inline]] static inline void hash_packed_read(struct packed_hash packed, size_t place,
                                                           struct hash_item *item)
{
    const char *start = packed.items + place_offset(place), *at = start;
    uint64_t size = packed.sizes[place_index(place)], head;
    if (unlikely(size == PACKED_LONG))
        at = varint_read(at, &size);
    const char *end = at + size;

    at = varint_read(at, &head);
    item->deadline_ms = NO_DEADLINE;
    if (head & 1)
        at = packed_deadline_read(at, &item->deadline_ms);
    item->field = (struct slice){at, head >> 1};
    at += head >> 1;
    item->value = (struct slice){at, (size_t)(end - at)};
    item->place = place;
    item->next_place = place_after(place, 1, (size_t)(end - start));
}

/* The place that lies `count` items after `place`. */
size_t hash_packed_skip(const struct entry *hash, size_t place, size_t count);

bool hash_packed_find(const struct entry *hash, struct slice field, struct hash_item *item);

/* As hash_find_group(), in one pass. */
name_mask hash_packed_find_group(const struct entry *hash, const struct slice *fields, size_t count,
                                 struct hash_item *items);

/* Fills an empty payload with distinct fields and their values. */
void hash_packed_load(struct entry *hash, const struct slice *pairs, size_t count);

/* Turns HASH_PACKED into HASH_TIMED. This moves the items. */
void hash_packed_make_timed(struct entry *hash);

/* A deadline needs HASH_TIMED. */
void hash_packed_add(struct entry *hash, struct slice field, struct slice value, int64_t deadline_ms);
void hash_packed_set_value(struct entry *hash, const struct hash_item *item, struct slice value);
void hash_packed_set_deadline(struct entry *hash, const struct hash_item *item, int64_t deadline_ms);
void hash_packed_remove(struct entry *hash, const struct hash_item *item);
