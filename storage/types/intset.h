/* A small set of integers, in the entry's payload:
 *
 *     | width:1 | integers of `width` bytes each, ascending |        or nothing at all, before the first
 *
 * The width is 2, 4 or 8: the least that has held every member so far. */
#pragma once

#include "storage/entry.h"

enum { INTSET_HEADER_BYTES = 1 };

bool intset_contains(const struct entry *set, int64_t value);

/* Both return whether the set changed. */
bool intset_add(struct entry *set, int64_t value);
bool intset_remove(struct entry *set, int64_t value);

/* The same for one or more ascending values, which must all be absent and present respectively. */
void intset_insert(struct entry *set, const int64_t *values, size_t count);
void intset_erase(struct entry *set, const int64_t *values, size_t count);

/* Set algebra works on an array of ascending values. Each function that changes it returns the new count. */

size_t intset_unpack(const struct entry *set, int64_t *values);

/* Keeps the values that are `present` in the set, or else those that are not. */
size_t intset_filter(const struct entry *set, int64_t *values, size_t count, bool present);

/* Adds the set's members. There must be room for all of them. */
size_t intset_merge(const struct entry *set, int64_t *values, size_t count);

static inline size_t intset_width(const struct entry *set)
{
    return set->size ? (size_t)set->payload[0] : sizeof(int16_t);
}

static inline size_t intset_count(const struct entry *set)
{
    return set->size >> __builtin_ctzl(intset_width(set)); /* The shift drops the header's byte too. */
}

static inline int64_t intset_load(const char *integers, size_t width, size_t index)
{
    if (width == sizeof(int32_t))
        return (int32_t)load_u32(integers + index * width);
    if (width == sizeof(int64_t))
        return (int64_t)load_u64(integers + index * width);
    int16_t value;
    memcpy(&value, integers + index * sizeof value, sizeof value);
    return value;
}

static inline int64_t intset_at(const struct entry *set, size_t index)
{
    return intset_load(set->payload + INTSET_HEADER_BYTES, intset_width(set), index);
}
