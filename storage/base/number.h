/* Integers as decimal text and as varints. */
#pragma once

#include "storage/base/slice.h"

enum { INT_TEXT_MAX = 21, VARINT_MAX = 10 };

/* Accepts only the one spelling that int_format() gives, as Redis does: no sign but '-', no spaces, no
 * leading zeros, no "-0". */
bool int_parse(struct slice text, int64_t *value);

/* Both write at most INT_TEXT_MAX bytes, with no terminator, and return the length. */
size_t int_format(char *to, int64_t value);
size_t uint_format(char *to, uint64_t value);

/* A varint holds seven bits a byte, lowest first; the top bit says that another byte follows. */
static inline size_t varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value >= 0x80; value >>= 7)
        size++;
    return size;
}

/* Returns the end of what it wrote. */
static inline char *varint_write(char *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (char)(value | 0x80);
    *to++ = (char)value;
    return to;
}

/* Returns the end of what it read. The bytes must be trusted. */
[[gnu::always_inline]] static inline const char *varint_read(const char *from, uint64_t *value)
{
    uint8_t byte = (uint8_t)*from++;
    *value = byte & 0x7f;
    for (unsigned shift = 7; __builtin_expect(byte & 0x80, 0); shift += 7) {
        byte = (uint8_t)*from++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
    }
    return from;
}
