/* Tells quickly which of a few names equal an item, so that one pass over a block serves them all. */
#pragma once

#include "storage/base/keyed_hash.h"

enum { NAME_INDEX_MAX = 32, NAME_INDEX_BITS = 7 };

/* Bit i stands for name number i. */
typedef uint32_t name_mask;

static inline name_mask name_mask_first(size_t count)
{
    return (name_mask)((UINT64_C(1) << count) - 1);
}

/* Clears the lowest bit of a mask that is not zero, and returns its index. */
static inline unsigned name_mask_take(name_mask *mask)
{
    unsigned index = (unsigned)__builtin_ctz(*mask);
    *mask &= *mask - 1;
    return index;
}

/* Start with `names` set and the rest zeroed. */
struct name_index {
    const struct slice *names;
    name_mask by_print[1 << NAME_INDEX_BITS];
};

/* A hash of `bits` bits. For short names it is cheaper than keyed_hash() and has no secret: names that are
 * made to collide cost only the comparisons that it was to spare. */
static inline size_t name_print(struct slice name, unsigned bits)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t sample = name.len;
    if (name.len > 24) {
        sample = keyed_hash(name);
    } else if (name.len >= 8) {
        sample += load_u64(name.data) * odd + load_u64(name.data + name.len / 2 - 4);
        sample = sample * odd + load_u64(name.data + name.len - 8);
    } else if (name.len >= 4) {
        sample += (uint64_t)load_u32(name.data) << 32 | load_u32(name.data + name.len - 4);
    } else {
        for (size_t at = 0; at < name.len; at++)
            sample = sample << 8 | (uint8_t)name.data[at];
    }
    return (sample ^ sample >> 32) * odd >> (64 - bits);
}

static inline void name_index_add(struct name_index *index, unsigned number)
{
    index->by_print[name_print(index->names[number], NAME_INDEX_BITS)] |= (name_mask)1 << number;
}

/* The names added so far that equal `item`. */
[[gnu::always_inline]] static inline name_mask name_index_find(const struct name_index *index,
                                                               struct slice item)
{
    name_mask equal = 0;
    for (name_mask alike = index->by_print[name_print(item, NAME_INDEX_BITS)]; unlikely(alike);) {
        unsigned number = name_mask_take(&alike);
        equal |= (name_mask)slice_equal(index->names[number], item) << number;
    }
    return equal;
}
