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

static constexpr uint64_t TEN_TO_THE_8 = 100'000'000;
static constexpr uint64_t TEN_TO_THE_17 = 100'000'000'000'000'000;
#define EACH_BYTE(value) ((value) * UINT64_C(0x0101010101010101))

/* A number's digits as text, padded to 17 with zeros. It stays in registers and has one size, because the
 * count of digits is too random for branches. */
struct spelling {
    uint128 rest; /* The 16 characters after the first, from the lowest byte. */
    char first;
    int count;     /* Without the zeros at the end. */
    int magnitude; /* The power of ten of the first digit. */
};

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

/* The eight digits of a number below 10^8, one in each byte from the lowest. Each step divides all parts at
 * once, by multiplying with a reciprocal. */
static inline uint64_t spread_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}

static inline struct spelling spell(struct decimal_digits number)
{
    int count = digit_count(number.digits);
    uint64_t digits = number.digits * power_of_ten(PRINTF_DIGITS - count), nine = digits / TEN_TO_THE_8;
    uint64_t high = spread_digits(nine % TEN_TO_THE_8), low = spread_digits(digits % TEN_TO_THE_8);
    int end_zeros = low ? __builtin_clzll(low) / 8 : high ? 8 + __builtin_clzll(high) / 8 : 16;
    return (struct spelling){
        .rest = (uint128)(low + EACH_BYTE('0')) << 64 | (high + EACH_BYTE('0')),
        .first = (char)('0' + nine / TEN_TO_THE_8),
        .count = PRINTF_DIGITS - end_zeros,
        .magnitude = count + number.exponent - 1,
    };
}

/* Both write past the end that they return. */

static inline char *write_all(char *to, struct spelling number)
{
    to[0] = number.first;
    memcpy(to + 1, &number.rest, sizeof number.rest);
    return to + number.count;
}

/* `whole_count` is from 1 to 16. */
static inline char *write_with_point(char *to, struct spelling number, int whole_count)
{
    write_all(to, number);
    uint128 decimals = number.rest >> 8 * (whole_count - 1);
    to[whole_count] = '.';
    memcpy(to + whole_count + 1, &decimals, sizeof decimals);
    return to + (number.count > whole_count ? number.count + 1 : whole_count);
}

static inline char *write_without_exponent(char *to, struct spelling number)
{
    int whole_count = number.magnitude + 1;
    if (whole_count <= 0)
        return write_all(write_zeros(slice_copy(to, SLICE("0.")), -whole_count), number);
    if (whole_count < PRINTF_DIGITS)
        return write_with_point(to, number, whole_count);
    return write_zeros(write_all(to, number), whole_count - number.count);
}

/* Redis's notation: plain with up to seven zeros appended, with up to six decimals, or between 0.001 and
 * 10,000. Otherwise there is an exponent, with a sign and without padding. */
static inline char *write_score(char *to, struct spelling number)
{
    int last_power = number.magnitude + 1 - number.count;
    if (last_power <= 7 && (last_power >= -6 || abs(number.magnitude) <= 3))
        return write_without_exponent(to, number);

    to = write_with_point(to, number, 1);
    *to++ = 'e';
    *to++ = number.magnitude < 0 ? '-' : '+';
    return to + uint_format(to, (uint64_t)abs(number.magnitude));
}

/* False for whole numbers that fit an integer, for infinity and for NaN. */
static inline bool needs_grisu(double magnitude)
{
    return magnitude <= 0x1p62 ? magnitude != (double)(int64_t)magnitude : isfinite(magnitude);
}

static size_t format_without_grisu(char *to, double value)
{
    if (isnan(value))
        return (size_t)(slice_copy(to, SLICE("nan")) - to);
    to[0] = '-';
    char *end = to + (signbit(value) != 0);
    if (isinf(value))
        return (size_t)(slice_copy(end, SLICE("inf")) - to);
    return (size_t)(end - to) + uint_format(end, (uint64_t)(int64_t)fabs(value));
}

static inline size_t format_spelling(char *to, double value, struct spelling number)
{
    to[0] = '-';
    return (size_t)(write_score(to + (value < 0), number) - to);
}

size_t double_format(char to[DOUBLE_TEXT_MAX], double value)
{
    if (!needs_grisu(fabs(value)))
        return format_without_grisu(to, value);
    return format_spelling(to, value, spell(grisu_digits(fabs(value))));
}

/* A number's steps each wait for the last. Short loops let the processor work on several numbers at once. */
[[gnu::flatten]] void double_format_group(struct double_text *texts, const double *values, size_t count)
{
    struct decimal_digits digits[DOUBLE_GROUP_MAX];
    struct spelling spellings[DOUBLE_GROUP_MAX];
    for (size_t i = 0; i < count; i++)
        digits[i] = needs_grisu(fabs(values[i])) ? grisu_digits(fabs(values[i])) : (struct decimal_digits){};
    for (size_t i = 0; i < count; i++) {
        if (digits[i].digits)
            spellings[i] = spell(digits[i]);
    }
    for (size_t i = 0; i < count; i++) {
        texts[i].len = digits[i].digits ? format_spelling(texts[i].data, values[i], spellings[i])
                                        : format_without_grisu(texts[i].data, values[i]);
    }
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
    return (struct decimal_digits){digits, -decimals};
}

size_t double_format_17_digits(char to[DOUBLE_TEXT_MAX], double value)
{
    double magnitude = fabs(value);
    if (magnitude < 1e17 && magnitude == (double)(int64_t)magnitude)
        return double_format(to, value);
    if (!(magnitude >= 1e-4 && magnitude < 1e15))
        return (size_t)snprintf(to, DOUBLE_TEXT_MAX, "%.17g", value);

    to[0] = '-';
    return (size_t)(write_without_exponent(to + (value < 0), spell(round_to_17_digits(magnitude))) - to);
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
