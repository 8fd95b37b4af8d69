/* The decimal digits of a double, by Florian Loitsch's Grisu2. They always read back as the same double,
 * but now and then a shorter or closer spelling exists. Redis prints scores this way, so a better
 * algorithm would give different replies. */
#pragma once

#include <stdint.h>

/* The value is digits * 10^exponent. */
struct decimal_digits {
    uint64_t digits; /* No more than 18. */
    int exponent;
};

/* The digits must not be zero. */
struct decimal_digits decimal_without_end_zeros(struct decimal_digits number);

/* `value` must be finite and above zero. */
struct decimal_digits grisu_digits(double value);
