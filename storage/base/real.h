/* Floating-point numbers as text, byte for byte as Redis reads and writes them. */
#pragma once

#include "storage/base/slice.h"

/* Room for the text, and for the bytes after it that writing may change. */
enum { DOUBLE_TEXT_MAX = 40, LONG_DOUBLE_TEXT_MAX = 5 * 1024 };

/* Both refuse NaN, spaces, trailing bytes, and values that overflow or underflow. */
bool double_parse(struct slice text, double *value);
bool long_double_parse(struct slice text, long double *value);

/* For the ends of score ranges, where Redis also takes leading spaces, the empty text (as 0), values that
 * overflow or underflow, and anything after a zero byte. */
bool double_parse_lenient(struct slice text, double *value);

/* A score's text, which reads back as the same double. Returns the length; writes no terminator. */
size_t double_format(char to[DOUBLE_TEXT_MAX], double value);

enum { DOUBLE_GROUP_MAX = 32 };

struct double_text {
    char data[DOUBLE_TEXT_MAX];
    size_t len;
};

/* The same for up to DOUBLE_GROUP_MAX numbers, which is quicker if they have fractions. */
void double_format_group(struct double_text *texts, const double *values, size_t count);

/* As printf's "%.17g", without the terminator. */
size_t double_format_17_digits(char to[DOUBLE_TEXT_MAX], double value);

/* INCRBYFLOAT's text: 17 decimals with trailing zeros removed, and no exponent. */
size_t long_double_format(char to[LONG_DOUBLE_TEXT_MAX], long double value);

/* Writes whole + fraction / unit, with a decimal for each zero of `unit`, which is a power of ten. */
size_t fixed_point_format(char *to, uint64_t whole, uint64_t fraction, uint64_t unit);
