/* Doubles as text. The expected spellings are Redis 8.8's. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "storage/base/check.h"
#include "storage/base/random.h"
#include "storage/base/real.h"

Test(real, scores_are_spelt_as_redis_spells_them)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {-0.0, "-0"},
        {-INFINITY, "-inf"},
        {0x1p62, "4611686018427387904"},
        {0x1p62 + 1024, "4611686018427389000"},
        {9e18, "9e+18"},
        {1e23, "99999999999999990000000"},
        {12345678901234567e8, "1.2345678901234568e+24"},
        {123456.7890123456, "1.234567890123456e+5"},
        {0.000001, "0.000001"},
        {0.0000012, "1.2e-6"},
        {0.0012345678901, "0.0012345678901"},
        {0.00012345678901, "1.2345678901e-4"},
        {5e-324, "5e-324"},
        {-37.5, "-37.5"},
        {0.30000000000000004, "0.30000000000000004"},
        {-1234567890123456.5, "-1234567890123456.5"},
    };
    double values[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        values[i] = cases[i].value;
    struct double_text group[COUNT_OF(cases)];
    double_format_group(group, values, COUNT_OF(cases));

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[DOUBLE_TEXT_MAX + 1];
        text[double_format(text, cases[i].value)] = '\0';
        cr_expect_str_eq(text, cases[i].text);
        cr_expect(slice_equal((struct slice){group[i].data, group[i].len}, slice_of(text)), "%s", text);
    }
}

Test(real, every_double_reads_back_as_itself)
{
    random_seed(3);
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = random_next();
        double value = (double)random_below(100000000) / 1000, read;
        if (i % 2)
            memcpy(&value, &bits, sizeof value);
        if (isnan(value))
            continue;
        char text[DOUBLE_TEXT_MAX + 1];
        text[double_format(text, value)] = '\0';
        if (!double_parse(slice_of(text), &read) || read != value || strtod(text, nullptr) != value)
            cr_assert_fail("%a was written as %s", value, text);
    }
}

Test(real, scores_and_range_ends_accept_what_redis_accepts)
{
    static const struct {
        const char *text;
        bool as_score, as_range_end;
    } cases[] = {
        {"+1", true, true},      {"0x1p3", true, true}, {"-Infinity", true, true}, {".5", true, true},
        {"1.", true, true},      {"2e308", true, true}, {"1e-342", true, true},    {"1e309", false, true},
        {"1e-343", false, true}, {" 1", false, true},   {"", false, true},         {"1 ", false, false},
        {"nan", false, false},   {".", false, false},   {"1e", false, false},      {"+-1", false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double value;
        struct slice text = slice_of(cases[i].text);
        cr_expect_eq(double_parse(text, &value), cases[i].as_score, "'%s'", text.data);
        cr_expect_eq(double_parse_lenient(text, &value), cases[i].as_range_end, "'%s'", text.data);
    }
}

Test(real, long_doubles_have_no_exponent_and_no_trailing_zeros)
{
    static const char *const cases[][2] = {
        {"1.5e-7", "0.00000015"}, {"1e19", "10000000000000000000"}, {"-1e-30", "0"}, {"-12", "-12"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        long double value;
        char text[LONG_DOUBLE_TEXT_MAX];
        cr_assert(long_double_parse(slice_of(cases[i][0]), &value));
        text[long_double_format(text, value)] = '\0';
        cr_expect_str_eq(text, cases[i][1]);
    }
}

/* Up to 40 digits, often with a run of one digit that brings the number close to a tie in rounding. */
static void random_decimal(char text[48])
{
    size_t count = 1 + random_below(40), point = random_below(count + 1), run_start = random_below(2 * count);
    if (random_below(2))
        *text++ = '-';
    for (size_t i = 0; i < count; i++) {
        if (i == point)
            *text++ = '.';
        *text++ = (char)('0' + (i < run_start ? random_below(10) : run_start % 2 * 9));
    }
    *text = '\0';
}

static void check_reading(const char *text)
{
    double value;
    long double long_value;
    if (!double_parse(slice_of(text), &value) || value != strtod(text, nullptr) ||
        !long_double_parse(slice_of(text), &long_value) || long_value != strtold(text, nullptr))
        cr_assert_fail("%s was misread", text);
}

static void check_writing(long double value)
{
    char text[LONG_DOUBLE_TEXT_MAX], expected[128];
    text[double_format_17_digits(text, (double)value)] = '\0';
    snprintf(expected, sizeof expected, "%.17g", (double)value);
    if (strcmp(text, expected) != 0)
        cr_assert_fail("%s was written as %s", expected, text);

    size_t len = long_double_format(text, value);
    snprintf(expected, sizeof expected, "%.17Lf", value);
    const char *rest = expected + len;
    if (strtod(expected, nullptr) != 0 &&
        (memcmp(text, expected, len) != 0 || rest[strspn(rest, ".0")] != '\0'))
        cr_assert_fail("%s was written as %.*s", expected, (int)len, text);
}

Test(real, decimals_are_read_and_written_as_the_library_does)
{
    random_seed(5);
    for (int i = 0; i < 20000; i++) {
        char text[128];
        random_decimal(text);
        check_reading(text);
        check_writing(strtold(text, nullptr));

        /* Short binary fractions are where exact ties fall. */
        long double tie = ldexpl((long double)(random_next() >> random_below(64)), -(int)random_below(26));
        snprintf(text, sizeof text, "%.*Lf", (int)random_below(26), tie);
        check_reading(text);
        check_writing(tie);
    }
}
