/* For converting reals exactly in integers: a power of ten is a shift and a power of five. */
#pragma once

#include <stdint.h>

typedef unsigned __int128 uint128;

enum { FIVE_POWER_MAX = 27 };

static inline uint64_t power_of_five(int exponent)
{
    static const uint64_t powers[FIVE_POWER_MAX + 1] = {1,
                                                        5,
                                                        25,
                                                        125,
                                                        625,
                                                        3125,
                                                        15625,
                                                        78125,
                                                        390625,
                                                        1953125,
                                                        9765625,
                                                        48828125,
                                                        244140625,
                                                        1220703125,
                                                        6103515625,
                                                        30517578125,
                                                        152587890625,
                                                        762939453125,
                                                        3814697265625,
                                                        19073486328125,
                                                        95367431640625,
                                                        476837158203125,
                                                        2384185791015625,
                                                        11920928955078125,
                                                        59604644775390625,
                                                        298023223876953125,
                                                        1490116119384765625,
                                                        7450580596923828125};
    return powers[exponent];
}

/* Up to 10^19. */
static inline uint64_t power_of_ten(int exponent)
{
    return power_of_five(exponent) << exponent;
}

/* The exponent of the highest power of ten that is not above 2^bits, for up to a few hundred bits either way.
 */
static inline int decimal_places_within(int bits)
{
    return bits * 1233 >> 12;
}
