/* For converting reals exactly in integers: a power of ten is a shift and a power of five. */
#pragma once

#include <stdint.h>

typedef unsigned __int128 uint128;

enum { FIVE_POWER_MAX = 27 };

static inline uint64_t power_of_five(int exponent)
{
    static const uint64_t low[] = {1, 5, 25, 125, 625, 3125, 15625};
    static const uint64_t seventh[] = {1, 78125, 6103515625, 476837158203125};
    return low[exponent % 7] * seventh[exponent / 7];
}
