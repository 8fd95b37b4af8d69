/* A run of list elements that can be read from either end. Each item is
 *
 *     | length (varint) | bytes | length (the same varint, back to front) |
 */
#pragma once

#include "storage/base/check.h"
#include "storage/types/packed.h"

enum list_end { LIST_HEAD, LIST_TAIL };

/* The items from `begin` up to `end`. */
struct items {
    char *begin;
    char *end;
    size_t count;
};

static inline size_t item_size(struct slice element)
{
    return 2 * varint_size(element.len) + element.len;
}

static inline void item_write(char *to, struct slice element)
{
    char *trailer = packed_write(to, element);
    for (size_t i = varint_size(element.len); i > 0; i--)
        *trailer++ = to[i - 1];
}

/* Returns the position after the item. */
static inline const char *item_read(const char *from, struct slice *element)
{
    size_t len = (uint8_t)*from;
    if (likely(len < 0x80)) {
        *element = (struct slice){from + 1, len};
        return from + len + 2;
    }
    const char *trailer = packed_read(from, element);
    return trailer + (element->data - from);
}

/* Reads the item that ends at `end`, and returns its start. */
static inline const char *item_read_before(const char *end, struct slice *element)
{
    const char *trailer = end - 1;
    size_t len = *trailer & 0x7f;
    for (unsigned shift = 7; unlikely(*trailer & 0x80); shift += 7)
        len |= (size_t)(*--trailer & 0x7f) << shift;
    *element = (struct slice){trailer - len, len};
    return element->data - (end - trailer);
}

/* The offset of the item at `index`, which may be the count. Walks from the nearer end. */
static inline size_t items_offset(struct items items, size_t index)
{
    struct slice element;
    const char *at;
    if (2 * index <= items.count) {
        for (at = items.begin; index > 0; index--)
            at = item_read(at, &element);
    } else {
        for (at = items.end; index < items.count; index++)
            at = item_read_before(at, &element);
    }
    return (size_t)(at - items.begin);
}

/* Removes up to `most` equal items, those nearest to `from` first, and returns how many. The gaps are closed
 * by moving what was passed on the way, so the run shrinks at that end. */
size_t items_remove(struct items *items, enum list_end from, struct slice element, size_t most);
