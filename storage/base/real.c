#include "storage/base/real.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/base/grisu.h"
#include "storage/base/number.h"

enum { MANTISSA_DIGITS_MAX = 19, EXPONENT_LIMIT = 100000 };

/* mantissa * 10^exponent */
struct decimal {
    uint64_t mantissa;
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

/* Succeeds if all of the text is a decimal number with at most 19 significant digits. */
static bool scan_decimal(struct slice text, struct decimal *number)
{
    const char *end = text.data + text.len;
    const char *at = scan_sign(text.data, end, &number->negative);
    const char *first = at, *point = NULL;
    uint64_t mantissa = 0;
    int significant = 0;
    for (; at < end; at++) {
        if (is_digit(*at)) {
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
            significant += significant > 0 || *at != '0';
            if (significant > MANTISSA_DIGITS_MAX)
                return false;
        } else if (*at == '.' && !point) {
            point = at;
        } else {
            break;
        }
    }
    if (at - first == (point ? 1 : 0))
        return false;
    number->mantissa = mantissa;
    number->exponent = point ? point + 1 - at : 0;
    return at == end || ((*at == 'e' || *at == 'E') && scan_exponent(at + 1, end, &number->exponent));
}

/* Succeeds where one operation on exact operands, and so one rounding, gives the value. */
static bool decimal_to_double(struct decimal number, double *value)
{
    static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double magnitude = (double)number.mantissa;
    if (number.exponent != 0) {
        if (number.mantissa > 1ULL << 53 || number.exponent < -22 || number.exponent > 22)
            return false;
        if (number.exponent < 0)
            magnitude /= exact_powers[-number.exponent];
        else
            magnitude *= exact_powers[number.exponent];
    }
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
    /* Redis converts decimals with these exponents by a method that rounds to zero or infinity without
     * noticing, so it accepts 2e308 and refuses 1e309. */
    if (is_decimal && number.exponent >= -342 && number.exponent <= 308)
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
    *slice_copy(copy, text) = '\0';
    char *end;
    errno = 0;
    *value = strtold(copy, &end);
    bool out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    return end == copy + text.len && !out_of_range && !isnan(*value);
}

static char *write_zeros(char *to, int count)
{
    memset(to, '0', (size_t)count);
    return to + count;
}

/* Writes the digits with a point after the first `whole_count` of them, unless those are all. */
static char *write_with_point(char *to, const struct decimal_digits *number, int whole_count)
{
    for (int i = 0; i < number->count; i++) {
        if (i == whole_count)
            *to++ = '.';
        *to++ = number->digits[i];
    }
    return to;
}

/* Redis's notation: plain with up to seven zeros appended, with up to six decimals, or between 0.001 and
 * 10,000. Otherwise there is an exponent, with a sign and without padding. */
static char *write_digits(char *to, const struct decimal_digits *number)
{
    int whole_count = number->count + number->exponent;
    int magnitude = whole_count - 1;
    if (number->exponent >= 0 && number->exponent <= 7)
        return write_zeros(write_with_point(to, number, number->count), number->exponent);

    if (number->exponent < 0 && (number->exponent >= -6 || abs(magnitude) <= 3)) {
        if (whole_count > 0)
            return write_with_point(to, number, whole_count);
        to = write_zeros(slice_copy(to, SLICE("0.")), -whole_count);
        return write_with_point(to, number, number->count);
    }

    to = write_with_point(to, number, 1);
    *to++ = 'e';
    *to++ = magnitude < 0 ? '-' : '+';
    char exponent[INT_TEXT_MAX];
    return mempcpy(to, exponent, uint_format(exponent, (uint64_t)abs(magnitude)));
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
        struct decimal_digits number;
        grisu_digits(magnitude, &number);
        end = write_digits(end, &number);
    }
    return (size_t)(end - to);
}

size_t long_double_format(char to[LONG_DOUBLE_TEXT_MAX], long double value)
{
    if (fabsl(value) <= 0x1p62L && value == (long double)(int64_t)value)
        return int_format(to, (int64_t)value);

    size_t len = (size_t)snprintf(to, LONG_DOUBLE_TEXT_MAX, "%.17Lf", value);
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
