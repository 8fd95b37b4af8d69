/* Strings read as bits. Bit 0 is the highest bit of the first byte. The bulk functions use AVX2 where the
 * processor has it. */
#pragma once

#include "storage/base/slice.h"

/* Bits past the end read as zero. */
static inline bool bitmap_get(struct slice bytes, uint64_t bit)
{
    return bit / 8 < bytes.len && (uint8_t)bytes.data[bit / 8] & 0x80 >> bit % 8;
}

static inline void bitmap_flip(char *bytes, uint64_t bit)
{
    bytes[bit / 8] = (char)(bytes[bit / 8] ^ 0x80 >> bit % 8);
}

/* A field is 1 to 64 bits, highest first. Bits past the end read as zero, and cannot be written. */
uint64_t bitmap_read_field(struct slice bytes, uint64_t first_bit, unsigned width);
void bitmap_write_field(char *bytes, uint64_t first_bit, unsigned width, uint64_t value);

/* Both take an inclusive range that is inside the string and not empty. */
uint64_t bitmap_count(const char *bytes, uint64_t first_bit, uint64_t last_bit);
/* The first bit that equals `wanted`, or -1. */
int64_t bitmap_find(const char *bytes, uint64_t first_bit, uint64_t last_bit, bool wanted);

enum bitmap_op {
    BITMAP_AND,
    BITMAP_OR,
    BITMAP_XOR,
    BITMAP_NOT,   /* Of a single source. */
    BITMAP_DIFF,  /* In the first source, and in no other. */
    BITMAP_DIFF1, /* In some other source, but not in the first. */
    BITMAP_ANDOR, /* In the first source, and in some other. */
    BITMAP_ONE,   /* In exactly one source. */
};

/* `len` is that of the longest source; the others count as padded with zeros. `result` overlaps none.
 * The array `sources` is used up. */
void bitmap_combine(enum bitmap_op op, char *result, size_t len, struct slice *sources, size_t count);
