#include "storage/base/grisu.h"

#include "storage/base/exact.h"
#include "storage/base/number.h"

/* mantissa * 2^exponent */
struct wide_float {
    uint64_t mantissa;
    int exponent;
};

enum {
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023 + FRACTION_BITS,

    /* Every eighth power of ten from 10^-348 to 10^340 is cached. */
    POWER_FIRST = -348,
    POWER_STEP = 8,
    POWER_COUNT = 87,

    /* Scaling brings the binary exponent between these, so that the whole part fits in 32 bits and the
     * fraction can be multiplied by ten. */
    SCALED_EXPONENT_MIN = -60,
    SCALED_EXPONENT_MAX = -32,
};

static struct wide_float cached_powers[POWER_COUNT];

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

__attribute__((constructor)) static void cache_all_powers(void)
{
    cache_powers(1);
    cache_powers(-1);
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

/* Lowers the last digit, which is worth `unit`, while that brings the digits closer to the value. */
static void approach_value(struct decimal_digits *out, struct distances at, uint64_t unit)
{
    while (at.to_digits < at.to_value && at.to_lower_end - at.to_digits >= unit) {
        uint64_t next = at.to_digits + unit;
        if (next >= at.to_value && next - at.to_value >= at.to_value - at.to_digits)
            break;
        out->digits[out->count - 1]--;
        at.to_digits = next;
    }
}

/* Writes the digits of `upper`, which has `point` bits of fraction, until they lie inside the interval. */
static void generate_digits(struct decimal_digits *out, uint64_t upper, int point, struct distances at)
{
    uint64_t one = 1ULL << point;
    uint64_t fraction = upper & (one - 1);

    char whole[INT_TEXT_MAX];
    int whole_count = (int)uint_format(whole, upper >> point);
    uint64_t units[INT_TEXT_MAX];
    units[whole_count - 1] = one;
    for (int i = whole_count - 1; i > 0; i--)
        units[i - 1] = units[i] * 10;

    at.to_digits = upper;
    for (int i = 0; i < whole_count; i++) {
        out->digits[out->count++] = whole[i];
        at.to_digits -= units[i] * (uint64_t)(whole[i] - '0');
        if (at.to_digits <= at.to_lower_end) {
            out->exponent += whole_count - 1 - i;
            approach_value(out, at, units[i]);
            return;
        }
    }

    do {
        fraction *= 10;
        at.to_value *= 10;
        at.to_lower_end *= 10;
        out->digits[out->count++] = (char)('0' + (fraction >> point));
        out->exponent--;
        fraction &= one - 1;
    } while (fraction >= at.to_lower_end);
    at.to_digits = fraction;
    approach_value(out, at, one);
}

void grisu_digits(double value, struct decimal_digits *out)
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
    int shift = __builtin_clzll(mantissa);
    uint64_t middle = mantissa << shift;
    uint64_t half_gap = 1ULL << (shift - 1);
    uint64_t upper = middle + half_gap;
    uint64_t lower = middle - (mantissa == hidden_bit ? half_gap / 2 : half_gap);
    exponent -= shift;

    /* Each product may be off by one, so the interval is narrowed by that much. */
    int index = choose_power(exponent);
    struct wide_float power = cached_powers[index];
    middle = multiply_rounded(middle, power.mantissa);
    upper = multiply_rounded(upper, power.mantissa) - 1;
    lower = multiply_rounded(lower, power.mantissa) + 1;

    out->count = 0;
    out->exponent = -(POWER_FIRST + index * POWER_STEP);
    struct distances at = {.to_value = upper - middle, .to_lower_end = upper - lower};
    generate_digits(out, upper, -(exponent + power.exponent + 64), at);
}
