#include "storage/base/number.h"

bool int_parse(struct slice text, int64_t *value)
{
    if (text.len == 0)
        return false;
    bool negative = text.data[0] == '-';
    const char *digits = text.data + negative;
    size_t count = text.len - negative;
    /* Nineteen digits always fit in 64 unsigned bits. */
    if (count == 0 || count > 19 || (digits[0] == '0' && text.len > 1))
        return false;

    uint64_t magnitude = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned digit = (unsigned)(uint8_t)digits[i] - '0';
        if (digit > 9)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

enum { EIGHT_DIGITS = 100000000 };

/* Of a value below EIGHT_DIGITS. */
static size_t digit_count(uint32_t value)
{
    if (value < 10000)
        return 1U + (value >= 10) + (value >= 100) + (value >= 1000);
    return 5U + (value >= 100000) + (value >= 1000000) + (value >= 10000000);
}

#define TEN_PAIRS(tens) \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3") TEN_PAIRS("4")
    TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");

static void write_pair(char *to, size_t value)
{
    memcpy(to, &pairs[value * 2], 2);
}

static inline size_t format_short(char *to, uint32_t value)
{
    size_t len = digit_count(value);
    size_t left = len;
    for (; left >= 2; left -= 2) {
        write_pair(to + left - 2, value % 100);
        value /= 100;
    }
    if (left)
        to[0] = (char)('0' + value);
    return len;
}

size_t uint_format(char *to, uint64_t value)
{
    if (value < EIGHT_DIGITS)
        return format_short(to, (uint32_t)value);

    /* Halving the digits, rather than taking two at a time, lets the divisions overlap. */
    size_t len = uint_format(to, value / EIGHT_DIGITS);
    uint32_t last = (uint32_t)(value % EIGHT_DIGITS), high = last / 10000, low = last % 10000;
    write_pair(to + len, high / 100);
    write_pair(to + len + 2, high % 100);
    write_pair(to + len + 4, low / 100);
    write_pair(to + len + 6, low % 100);
    return len + 8;
}

size_t int_format(char *to, int64_t value)
{
    if (value >= 0)
        return uint_format(to, (uint64_t)value);
    to[0] = '-';
    return 1 + uint_format(to + 1, 0 - (uint64_t)value);
}
