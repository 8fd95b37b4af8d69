/* Reading reals. Plain decimals are converted here, in ways that round just once and so agree with the
 * library, which gets all other spellings. */
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/base/exact.h"
#include "storage/base/number.h"
#include "storage/base/real.h"

enum { EXPONENT_LIMIT = 100000 };

/* Digits can be appended to a number below these, in 64 and 128 bits, until it has 19 and 38. */
static constexpr uint64_t NARROW_ROOM = 1'000'000'000'000'000'000;
static constexpr uint128 WIDE_ROOM = (uint128)NARROW_ROOM * NARROW_ROOM * 10;

/* mantissa * 10^exponent */
struct decimal {
    uint128 mantissa;
    int64_t exponent;
    bool negative;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *scan_sign(const char *at, const char *end, bool *negative)
{
    *negative = at < end && *at == '-';
    return at < end && (*at == '-' || *at == '+') ? at + 1 : at;
}

/* Reads the text after an 'e' and adds it to *exponent. */
static bool scan_exponent(const char *at, const char *end, int64_t *exponent)
{
    bool negative;
    at = scan_sign(at, end, &negative);
    if (at == end)
        return false;
    int64_t amount = 0;
    for (; at < end; at++) {
        if (!is_digit(*at) || amount > EXPONENT_LIMIT)
            return false;
        amount = amount * 10 + (*at - '0');
    }
    *exponent += negative ? -amount : amount;
    return true;
}

/* Succeeds if all of the text is a decimal number with at most 38 significant digits. */
static bool scan_decimal(struct slice text, struct decimal *number)
{
    const char *end = text.data + text.len;
    const char *at = scan_sign(text.data, end, &number->negative);
    const char *first = at, *point = nullptr;
    uint64_t narrow = 0;
    for (; at < end && narrow < NARROW_ROOM; at++) {
        if (is_digit(*at))
            narrow = narrow * 10 + (uint64_t)(*at - '0');
        else if (*at == '.' && !point)
            point = at;
        else
            break;
    }
    /* The same again in slower arithmetic, for the few numbers that are longer. */
    uint128 mantissa = narrow;
    for (; at < end && mantissa < WIDE_ROOM; at++) {
        if (is_digit(*at))
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
        else if (*at == '.' && !point)
            point = at;
        else
            break;
    }
    if (at - first == (point ? 1 : 0))
        return false;
    number->mantissa = mantissa;
    number->exponent = point ? point + 1 - at : 0;
    return at == end || ((*at == 'e' || *at == 'E') && scan_exponent(at + 1, end, &number->exponent));
}

/* mantissa * 2^-shift, where the lowest bit also stands for any that were cut off below it. It rounds as the
 * exact number does to any precision that is two bits short of its own. */
struct quotient {
    uint128 mantissa;
    int shift;
};

static int leading_zeros(uint128 value)
{
    return value >> 64 ? __builtin_clzll((uint64_t)(value >> 64)) : 64 + __builtin_clzll((uint64_t)value);
}

/* For the magnitude of a number with decimals. Fails if the result is not good for `precision` bits. */
static bool divide_out_decimals(struct decimal number, int precision, struct quotient *quotient)
{
    if (number.exponent > 0 || number.exponent < -FIVE_POWER_MAX || number.mantissa == 0)
        return false;
    int decimals = (int)-number.exponent, shift = leading_zeros(number.mantissa);
    uint64_t divisor = power_of_five(decimals);
    uint128 dividend = number.mantissa << shift, whole = dividend / divisor;
    *quotient = (struct quotient){whole | (whole * divisor != dividend), shift + decimals};
    return whole >> (precision + 1) != 0;
}

/* 2^-shift, for a shift that leaves it a normal double. */
static double inverse_power_of_two(int shift)
{
    uint64_t bits = (uint64_t)(DBL_MAX_EXP - 1 - shift) << (DBL_MANT_DIG - 1);
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Keeps the top 63 bits, which the processor converts in one step. */
static double quotient_to_double(struct quotient quotient)
{
    int dropped = 128 - 63 - leading_zeros(quotient.mantissa);
    uint128 kept = quotient.mantissa >> dropped;
    int64_t mantissa = (int64_t)kept | (kept << dropped != quotient.mantissa);
    return (double)mantissa * inverse_power_of_two(quotient.shift - dropped);
}

static bool decimal_to_double(struct decimal number, double *value)
{
    static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double magnitude;
    struct quotient quotient;
    if (number.mantissa <= 1ULL << DBL_MANT_DIG && llabs(number.exponent) < (int64_t)COUNT_OF(exact_powers)) {
        magnitude = (double)(int64_t)number.mantissa;
        if (number.exponent < 0)
            magnitude /= exact_powers[-number.exponent];
        else
            magnitude *= exact_powers[number.exponent];
    } else if (divide_out_decimals(number, 63, &quotient)) {
        magnitude = quotient_to_double(quotient);
    } else {
        return false;
    }
    *value = number.negative ? -magnitude : magnitude;
    return true;
}

static bool decimal_to_long_double(struct decimal number, long double *value)
{
    struct quotient quotient;
    if (!divide_out_decimals(number, LDBL_MANT_DIG, &quotient))
        return false;
    /* Both halves are exact, so only their sum rounds. */
    long double high = (uint64_t)(quotient.mantissa >> 64), low = (uint64_t)quotient.mantissa;
    long double magnitude = (high * 0x1p64L + low) * inverse_power_of_two(quotient.shift);
    *value = number.negative ? -magnitude : magnitude;
    return true;
}

/* strtod() for a slice. Returns how many bytes it used. */
static size_t library_parse(struct slice text, double *value, bool *out_of_range)
{
    char small[64];
    char *copy = text.len < sizeof small ? small : mem_alloc(text.len + 1);
    *slice_copy(copy, text) = '\0';
    char *end;
    errno = 0;
    *value = strtod(copy, &end);
    *out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    size_t used = (size_t)(end - copy);
    if (copy != small)
        mem_free(copy);
    return used;
}

bool double_parse(struct slice text, double *value)
{
    if (text.len == 0)
        return false;
    struct decimal number;
    bool is_decimal = scan_decimal(text, &number);
    if (is_decimal && decimal_to_double(number, value))
        return true;

    bool out_of_range;
    if (isspace((uint8_t)text.data[0]) || library_parse(text, value, &out_of_range) != text.len)
        return false;
    /* Redis converts decimals with up to 19 digits and these exponents by a method that rounds to zero or
     * infinity without noticing, so it accepts 2e308 and refuses 1e309. */
    if (is_decimal && number.mantissa < 10 * NARROW_ROOM && number.exponent >= -342 && number.exponent <= 308)
        return true;
    return !out_of_range && !isnan(*value);
}

bool double_parse_lenient(struct slice text, double *value)
{
    struct decimal number;
    if (text.len > 0 && scan_decimal(text, &number) && decimal_to_double(number, value))
        return true;
    bool out_of_range;
    size_t used = library_parse(text, value, &out_of_range);
    return (used == text.len || text.data[used] == '\0') && !isnan(*value);
}

bool long_double_parse(struct slice text, long double *value)
{
    int64_t integer;
    if (int_parse(text, &integer)) {
        *value = (long double)integer;
        return true;
    }

    char copy[LONG_DOUBLE_TEXT_MAX];
    if (text.len == 0 || text.len >= sizeof copy || isspace((uint8_t)text.data[0]))
        return false;
    struct decimal number;
    if (scan_decimal(text, &number) && decimal_to_long_double(number, value))
        return true;

    *slice_copy(copy, text) = '\0';
    char *end;
    errno = 0;
    *value = strtold(copy, &end);
    bool out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    return end == copy + text.len && !out_of_range && !isnan(*value);
}
