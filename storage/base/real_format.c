/* Writing reals. Where Redis uses printf, the usual magnitudes are worked out here, exactly and so with the
 * same digits, and the library gets the rest. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "storage/base/exact.h"
#include "storage/base/grisu.h"
#include "storage/base/number.h"
#include "storage/base/real.h"

enum { PRINTF_DIGITS = 17 };

#define TEN_TO_THE_17 UINT64_C(100000000000000000)

static char *write_zeros(char *to, int count)
{
    return count > 0 ? (char *)memset(to, '0', (size_t)count) + count : to;
}

size_t fixed_point_format(char *to, uint64_t whole, uint64_t fraction, uint64_t unit)
{
    size_t point = uint_format(to, whole);
    /* A leading 1 keeps the fraction's zeros, and then gives way to the point. */
    size_t len = point + uint_format(to + point, unit + fraction);
    to[point] = '.';
    return len;
}

static int digit_count(uint64_t digits)
{
    int places = decimal_places_within(64 - __builtin_clzll(digits));
    return places + (digits >= power_of_ten(places));
}

static char *write_with_point(char *to, uint64_t digits, int decimals)
{
    if (decimals == 0)
        return to + uint_format(to, digits);
    uint64_t unit = power_of_ten(decimals);
    return to + fixed_point_format(to, digits / unit, digits % unit, unit);
}

static char *write_without_exponent(char *to, struct decimal_digits number)
{
    int whole_count = digit_count(number.digits) + number.exponent;
    if (number.exponent >= 0)
        return write_zeros(write_with_point(to, number.digits, 0), number.exponent);
    if (whole_count > 0)
        return write_with_point(to, number.digits, -number.exponent);
    to = write_zeros(slice_copy(to, SLICE("0.")), -whole_count);
    return write_with_point(to, number.digits, 0);
}

/* Redis's notation: plain with up to seven zeros appended, with up to six decimals, or between 0.001 and
 * 10,000. Otherwise there is an exponent, with a sign and without padding. */
static char *write_digits(char *to, struct decimal_digits number)
{
    int count = digit_count(number.digits), magnitude = count + number.exponent - 1;
    if (number.exponent <= 7 && (number.exponent >= -6 || abs(magnitude) <= 3))
        return write_without_exponent(to, number);

    to = write_with_point(to, number.digits, count - 1);
    *to++ = 'e';
    *to++ = magnitude < 0 ? '-' : '+';
    return to + uint_format(to, (uint64_t)abs(magnitude));
}

size_t double_format(char to[DOUBLE_TEXT_MAX], double value)
{
    if (isnan(value))
        return (size_t)(slice_copy(to, SLICE("nan")) - to);

    char *end = to;
    if (signbit(value))
        *end++ = '-';
    double magnitude = fabs(value);
    if (magnitude <= 0x1p62 && magnitude == (double)(int64_t)magnitude) {
        end += uint_format(end, (uint64_t)(int64_t)magnitude);
    } else if (isinf(magnitude)) {
        end = slice_copy(end, SLICE("inf"));
    } else {
        end = write_digits(end, grisu_digits(magnitude));
    }
    return (size_t)(end - to);
}

/* value / 2^shift, with a tie going to the even neighbour. The shift is from 1 to 127. */
static uint64_t shift_rounded(uint128 value, int shift)
{
    uint64_t kept = (uint64_t)(value >> shift);
    uint128 rest = value << (128 - shift), half = (uint128)1 << 127;
    return kept + (rest > half || (rest == half && kept % 2 == 1));
}

/* For a magnitude from 0.0001 up to 10^15, whose decimals times its mantissa fit in 128 bits. */
static struct decimal_digits round_to_17_digits(double magnitude)
{
    const uint64_t hidden_bit = 1ULL << (DBL_MANT_DIG - 1);
    uint64_t bits = load_u64(&magnitude), mantissa = bits % hidden_bit + hidden_bit;
    int top_bit = (int)(bits / hidden_bit) - (DBL_MAX_EXP - 1);

    /* The top bit gives the count of whole digits, or one too few. */
    int decimals = PRINTF_DIGITS - decimal_places_within(top_bit);
    uint64_t digits;
    do {
        decimals--;
        digits =
            shift_rounded((uint128)mantissa * power_of_five(decimals), DBL_MANT_DIG - 1 - top_bit - decimals);
    } while (digits >= TEN_TO_THE_17);
    return decimal_without_end_zeros((struct decimal_digits){digits, -decimals});
}

size_t double_format_17_digits(char to[DOUBLE_TEXT_MAX], double value)
{
    double magnitude = fabs(value);
    if (magnitude < 1e17 && magnitude == (double)(int64_t)magnitude)
        return double_format(to, value);
    if (!(magnitude >= 1e-4 && magnitude < 1e15))
        return (size_t)snprintf(to, DOUBLE_TEXT_MAX, "%.17g", value);

    to[0] = '-';
    return (size_t)(write_without_exponent(to + (value < 0), round_to_17_digits(magnitude)) - to);
}

/* Writes a magnitude below 2^62 with 17 decimals. Returns 0 if it has bits too low to be multiplied exactly.
 */
static size_t write_17_decimals(char *to, long double magnitude)
{
    enum { HALF_BITS = 44 };

    int64_t whole = (int64_t)magnitude;
    long double rest = (magnitude - (long double)whole) * 0x1p44L;
    int64_t high = (int64_t)rest;
    rest = (rest - (long double)high) * 0x1p44L;
    int64_t low = (int64_t)rest;
    if (rest != (long double)low)
        return 0;

    uint128 fraction = (uint128)high << HALF_BITS | (uint64_t)low;
    uint64_t decimals = shift_rounded(fraction * power_of_five(PRINTF_DIGITS), 2 * HALF_BITS - PRINTF_DIGITS);
    return fixed_point_format(to, (uint64_t)whole + decimals / TEN_TO_THE_17, decimals % TEN_TO_THE_17,
                              TEN_TO_THE_17);
}

size_t long_double_format(char to[LONG_DOUBLE_TEXT_MAX], long double value)
{
    if (fabsl(value) <= 0x1p62L && value == (long double)(int64_t)value)
        return int_format(to, (int64_t)value);

    size_t sign_len = value < 0;
    to[0] = '-';
    size_t len = fabsl(value) < 0x1p62L ? write_17_decimals(to + sign_len, fabsl(value)) : 0;
    len = len > 0 ? sign_len + len : (size_t)snprintf(to, LONG_DOUBLE_TEXT_MAX, "%.17Lf", value);
    if (!isfinite(value))
        return len;

    while (to[len - 1] == '0')
        len--;
    if (to[len - 1] == '.')
        len--;
    /* A tiny negative number has been rounded to zero, which Redis writes without a sign. */
    if (slice_equal((struct slice){to, len}, SLICE("-0")))
        return int_format(to, 0);
    return len;
}
