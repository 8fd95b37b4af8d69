/* The decimal digits of a double, by Florian Loitsch's Grisu2. They always read back as the same double,
 * but now and then a shorter or closer spelling exists. Redis prints scores this way, so a better
 * algorithm would give different replies. */
#pragma once

#include "storage/base/number.h"

/* The value is digits * 10^exponent. */
struct decimal_digits {
    char digits[INT_TEXT_MAX];
    int count;
    int exponent;
};

/* `value` must be finite and above zero. */
void grisu_digits(double value, struct decimal_digits *out);
