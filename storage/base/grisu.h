/* The decimal digits of a double, by Florian Loitsch's Grisu2. They always read back as the same double,
 * but now and then a shorter or closer spelling exists. Redis prints scores this way, so a better
 * algorithm would give different replies. */
#pragma once

#include <stdint.h>

/* The value is digits * 10^exponent. */
struct decimal_digits {
    uint64_t digits; /* No more than 17. */
    int exponent;
};

/* `value` must be finite and above zero. The digits may end in zeros. */
struct decimal_digits grisu_digits(double value);
