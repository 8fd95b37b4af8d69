#include "storage/base/grisu.h"

#include "storage/base/check.h"
#include "storage/base/exact.h"
#include "storage/base/slice.h"

/* mantissa * 2^exponent */
struct wide_float {
    uint64_t mantissa;
    int exponent;
};

enum {
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023 + FRACTION_BITS,

    /* Of a double whose mantissa has been shifted up to fill 64 bits. */
    EXPONENT_MIN = -1074 - 63,
    EXPONENT_MAX = 1023 - 63,

    /* Every eighth power of ten from 10^-348 to 10^340 is cached. */
    POWER_FIRST = -348,
    POWER_STEP = 8,
    POWER_COUNT = 87,

    /* Scaling brings the binary exponent between these, so that the whole part fits in 32 bits and the
     * fraction can be multiplied by ten. */
    SCALED_EXPONENT_MIN = -60,
    SCALED_EXPONENT_MAX = -32,
    POINT = -SCALED_EXPONENT_MIN,
};

static struct wide_float cached_powers[POWER_COUNT];
static uint8_t chosen_powers[EXPONENT_MAX - EXPONENT_MIN + 1]; /* For each exponent. */

/* Goes from 10^0 outwards in one direction with a 124-bit mantissa. The error of 348 truncations stays far
 * below the 64 bits that are kept. */
static void cache_powers(int direction)
{
    uint128 mantissa = (uint128)1 << 123;
    int exponent = -123;
    for (int power = 0; power >= POWER_FIRST && power < POWER_FIRST + POWER_COUNT * POWER_STEP;
         power += direction) {
        if ((power - POWER_FIRST) % POWER_STEP == 0) {
            uint64_t rounded = (uint64_t)((mantissa + ((uint128)1 << 59)) >> 60);
            cached_powers[(power - POWER_FIRST) / POWER_STEP] = (struct wide_float){rounded, exponent + 60};
        }
        if (direction > 0) {
            mantissa *= 10;
        } else {
            mantissa = (mantissa << 4) / 10;
            exponent -= 4;
        }
        for (; mantissa >> 124; mantissa >>= 1)
            exponent++;
    }
}

/* Two neighbouring powers may both do, and can give different digits. Searching from this estimate
 * arrives at the one that Redis takes. */
static int choose_power(int exponent)
{
    const double log10_of_2 = 0.30102999566398114;
    int index = ((int)(-(exponent + POWER_COUNT) * log10_of_2) - POWER_FIRST) / POWER_STEP;
    while (exponent + cached_powers[index].exponent + 64 < SCALED_EXPONENT_MIN)
        index++;
    while (exponent + cached_powers[index].exponent + 64 > SCALED_EXPONENT_MAX)
        index--;
    return index;
}

[[gnu::constructor]] static void fill_tables(void)
{
    cache_powers(1);
    cache_powers(-1);
    for (int exponent = EXPONENT_MIN; exponent <= EXPONENT_MAX; exponent++)
        chosen_powers[exponent - EXPONENT_MIN] = (uint8_t)choose_power(exponent);
}

static uint64_t multiply_rounded(uint64_t a, uint64_t b)
{
    return (uint64_t)(((uint128)a * b + (1ULL << 63)) >> 64);
}

/* All measured down from the upper end of the interval of numbers that read back as the value. */
struct distances {
    uint64_t to_digits;
    uint64_t to_value;
    uint64_t to_lower_end;
};

/* How far the last digit, which is worth `unit`, may be lowered, to bring the digits as close to the value as
 * the interval allows. Of two that are equally close, the higher stays. The result is to be divided by
 * `unit`. */
static inline uint64_t way_to_value(struct distances at, uint64_t unit)
{
    uint64_t gap = (at.to_value > at.to_digits ? at.to_value : at.to_digits) - at.to_digits;
    uint64_t wanted = gap + unit / 2 - 1, allowed = at.to_lower_end - at.to_digits;
    return wanted < allowed ? wanted : allowed;
}

/* Takes digits off the whole part for as long as what is left lies inside the interval. */
static void drop_whole_digits(struct decimal_digits *out, uint64_t unit, struct distances at)
{
    for (; out->digits >= 10 && at.to_digits + out->digits % 10 * unit <= at.to_lower_end; unit *= 10) {
        at.to_digits += out->digits % 10 * unit;
        *out = (struct decimal_digits){out->digits / 10, out->exponent + 1};
    }
    out->digits -= way_to_value(at, unit) / unit;
}

/* Appends `count` digits of the fraction, which has POINT bits. */
static inline void take_decimals(struct decimal_digits *out, struct distances *at, int count)
{
    uint64_t power = power_of_ten(count);
    uint128 product = (uint128)(at->to_digits << (64 - POINT)) * power;
    *out = (struct decimal_digits){out->digits * power + (uint64_t)(product >> 64), out->exponent - count};
    *at =
        (struct distances){(uint64_t)product >> (64 - POINT), at->to_value * power, at->to_lower_end * power};
}

/* The fewest leading digits of `upper`, which has `point` bits of fraction, that lie inside the interval.
 * Zeros may follow them. */
static inline struct decimal_digits shortest_digits(uint64_t upper, int point, struct distances at)
{
    struct decimal_digits out = {upper >> point, 0};
    at.to_digits = upper - (out.digits << point);
    if (unlikely(at.to_digits <= at.to_lower_end)) {
        drop_whole_digits(&out, 1ULL << point, at);
        return out;
    }
    int shift = POINT - point;
    at = (struct distances){at.to_digits << shift, at.to_value << shift, at.to_lower_end << shift};

    /* While the interval is narrower than a unit of the last digit, fewer digits can only do if those left
     * out are zeros. So all these digits are taken at once, rather than tried one by one. */
    take_decimals(&out, &at, decimal_places_within(__builtin_clzll(at.to_lower_end) - (64 - POINT)));

    /* Whether more digits are needed is as good as random, so that is decided without a branch. */
    struct decimal_digits shorter = out;
    uint64_t needs_more = -(uint64_t)(at.to_digits >= at.to_lower_end);
    do
        take_decimals(&out, &at, 1);
    while (unlikely((at.to_digits & needs_more) >= at.to_lower_end));
    out.digits -= way_to_value(at, 1ULL << POINT) >> POINT;
    return (struct decimal_digits){(out.digits & needs_more) | (shorter.digits & ~needs_more),
                                   out.exponent + !needs_more};
}

struct decimal_digits grisu_digits(double value)
{
    const uint64_t hidden_bit = 1ULL << FRACTION_BITS;
    uint64_t bits = load_u64(&value);
    uint64_t mantissa = bits & (hidden_bit - 1);
    int exponent = 1 - EXPONENT_BIAS;
    if (bits >> FRACTION_BITS) {
        mantissa |= hidden_bit;
        exponent = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
    }

    /* The interval ends halfway to each neighbour. Below a power of two, the neighbour is twice as near. */
    int shift = likely(mantissa >= hidden_bit) ? 63 - FRACTION_BITS : __builtin_clzll(mantissa);
    uint64_t middle = mantissa << shift;
    uint64_t half_gap = 1ULL << (shift - 1);
    uint64_t upper = middle + half_gap;
    uint64_t lower = middle - (mantissa == hidden_bit ? half_gap / 2 : half_gap);
    exponent -= shift;

    /* Each product may be off by one, so the interval is narrowed by that much. */
    int index = chosen_powers[exponent - EXPONENT_MIN];
    struct wide_float power = cached_powers[index];
    middle = multiply_rounded(middle, power.mantissa);
    upper = multiply_rounded(upper, power.mantissa) - 1;
    lower = multiply_rounded(lower, power.mantissa) + 1;

    struct distances at = {.to_value = upper - middle, .to_lower_end = upper - lower};
    struct decimal_digits shortest = shortest_digits(upper, -(exponent + power.exponent + 64), at);
    shortest.exponent -= POWER_FIRST + index * POWER_STEP;
    return shortest;
}
