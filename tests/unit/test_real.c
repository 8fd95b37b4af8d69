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
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[DOUBLE_TEXT_MAX + 1];
        text[double_format(text, cases[i].value)] = '\0';
        cr_expect_str_eq(text, cases[i].text);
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
        if (!double_parse(slice_of(text), &read) || read != value || strtod(text, NULL) != value)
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
