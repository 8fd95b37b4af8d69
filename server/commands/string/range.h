/* Ranges of a string's bytes or bits, whose ends are inclusive and count from the back when negative. */
#pragma once

#include <stdint.h>

/* Turns both ends into indexes below `length`, and returns false if the range is empty. Unlike the ranges of
 * collections, one that ends before the string begins still takes in the first item. */
bool string_range_clamp(int64_t *start, int64_t *end, int64_t length);

/* GETRANGE and BITCOUNT take such a range as empty, even where clamping would make its ends meet. */
static inline bool string_range_is_backwards(int64_t start, int64_t end)
{
    return start < 0 && end < 0 && start > end;
}
