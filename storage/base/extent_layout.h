/* How the extents of a chunk lie in its memory. Private to the heap of extents.
 *
 *     chunk    | unused:60 | extent | extent | ... | closing tag, of length 0 |
 *     block    | tag:4 | the owner's bytes |
 *     hole     | tag:4 | struct hole, if it is long enough to be listed | ... | its length:4 |
 *
 * An extent is named by the address after its tag. That address and its length, which includes the tag, are
 * multiples of EXTENT_GRAIN. Two holes are never neighbours.
 *
 * One thread at a time may change a chunk's tags. Meanwhile any thread may measure a block that it owns, so
 * tags are atomic; they are relaxed because a block's length is set before it is given out. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "storage/base/extents.h"

enum {
    TAG_HOLE = 1,
    TAG_AFTER_HOLE = 2,
    TAG_LINES = 4, /* A block that must start a cache line. */
    TAG_FLAGS = EXTENT_GRAIN - 1,
};

static inline uint32_t tag_of(const char *extent)
{
    return atomic_load_explicit((const _Atomic uint32_t *)extent - 1, memory_order_relaxed);
}

static inline void set_tag(void *extent, uint32_t tag)
{
    atomic_store_explicit((_Atomic uint32_t *)extent - 1, tag, memory_order_relaxed);
}

static inline uint32_t length_of(const char *extent)
{
    return tag_of(extent) & ~(uint32_t)TAG_FLAGS;
}

static inline void set_length(char *extent, uint32_t length)
{
    set_tag(extent, length | (tag_of(extent) & TAG_FLAGS));
}

/* Of the extent for a block of that size. */
static inline uint32_t length_for(size_t size)
{
    return (uint32_t)((size + EXTENT_TAG_BYTES + EXTENT_GRAIN - 1) / EXTENT_GRAIN * EXTENT_GRAIN);
}

static inline void set_after_hole(char *extent, bool is_after_hole)
{
    set_tag(extent, (tag_of(extent) & ~(uint32_t)TAG_AFTER_HOLE) | (is_after_hole ? TAG_AFTER_HOLE : 0));
}

/* Telling the next extent is up to the caller. */
static inline void write_hole(char *start, uint32_t length)
{
    set_tag(start, length | TAG_HOLE);
    memcpy(start + length - EXTENT_TAG_BYTES - sizeof length, &length, sizeof length);
}

/* The extent must have TAG_AFTER_HOLE. */
static inline char *hole_before(char *extent)
{
    uint32_t length;
    memcpy(&length, extent - EXTENT_TAG_BYTES - sizeof length, sizeof length);
    return extent - length;
}
