#include "storage/types/bitmap.h"

#include "storage/base/alloc.h"
#include "storage/base/prefetch.h"

#ifdef __x86_64__
#define HAS_AVX2() __builtin_cpu_supports("avx2")
#define FOR_AVX2 [[gnu::target("avx2")]]
#else
#define HAS_AVX2() false
#define FOR_AVX2
#endif

/* A loop marked so is compiled once for each processor level, inside the function that calls it. */
#define GENERIC_LOOP [[gnu::always_inline]] static inline

/* One AVX2 register, or two of the baseline's. */
typedef uint64_t lanes [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]];

enum { BLOCK_LANES = 4, BLOCK_BYTES = BLOCK_LANES * sizeof(lanes) };

/* Long strings come from memory, which delivers more to several streams than to one. So the loops below read
 * parts of a string side by side, and from this length on they start at a cache line. */
enum { LONG_BYTES = 1024 };

static size_t bytes_to_next_line(const void *address)
{
    return -(uintptr_t)address % CACHE_LINE;
}

/* Fields. One may straddle nine bytes. */

static unsigned field_bytes(uint64_t first_bit, unsigned width)
{
    return ((unsigned)(first_bit % 8) + width + 7) / 8;
}

static unsigned bits_after_field(uint64_t first_bit, unsigned width)
{
    return (unsigned)(-(first_bit + width) % 8);
}

uint64_t bitmap_read_field(struct slice bytes, uint64_t first_bit, unsigned width)
{
    unsigned __int128 window = 0;
    for (uint64_t at = first_bit / 8, end = at + field_bytes(first_bit, width); at < end; at++)
        window = window << 8 | (at < bytes.len ? (uint8_t)bytes.data[at] : 0);
    return (uint64_t)(window >> bits_after_field(first_bit, width)) & UINT64_MAX >> (64 - width);
}

void bitmap_write_field(char *bytes, uint64_t first_bit, unsigned width, uint64_t value)
{
    unsigned shift = bits_after_field(first_bit, width);
    unsigned __int128 mask = (unsigned __int128)(UINT64_MAX >> (64 - width)) << shift;
    unsigned __int128 window = (unsigned __int128)value << shift & mask;
    uint8_t *field = (uint8_t *)bytes + first_bit / 8;
    for (unsigned i = field_bytes(first_bit, width); i-- > 0; window >>= 8, mask >>= 8)
        field[i] = (uint8_t)((field[i] & ~mask) | window);
}

/* Counting. */

GENERIC_LOOP uint64_t count_by_words(const uint8_t *bytes, size_t len)
{
    uint64_t ones = 0;
    size_t at = 0;
#pragma GCC unroll 16
    for (; at + 8 <= len; at += 8)
        ones += (uint64_t)__builtin_popcountll(load_u64(bytes + at));
    for (; at < len; at++)
        ones += (uint64_t)__builtin_popcount(bytes[at]);
    return ones;
}

GENERIC_LOOP uint64_t count_lanes(const lanes *bits)
{
    return count_by_words((const uint8_t *)bits, sizeof *bits);
}

/* Adds two bits to a digit at every position, as a circuit would. */
GENERIC_LOOP void add_bits(lanes *carry, lanes *digit, const lanes *first, const lanes *second)
{
    lanes partial = *first ^ *second;
    *carry = (*first & *second) | (partial & *digit);
    *digit ^= partial;
}

/* Harley and Seal's method: each position has a counter of four binary digits, and only the carries out of
 * the last are counted one by one. */
GENERIC_LOOP uint64_t count_long(const uint8_t *bytes, size_t len)
{
    enum { STREAMS = 4, DIGITS = 4, AHEAD_BYTES = 2 * BLOCK_BYTES };
    size_t part = len / STREAMS / BLOCK_BYTES * BLOCK_BYTES;
    lanes digits[DIGITS] = {};
    uint64_t ones = 0;
    for (size_t at = 0; at < part; at += BLOCK_BYTES) {
        lanes twos[2], fours[STREAMS], eights[2], sixteens;
#pragma GCC unroll 4
        for (size_t stream = 0; stream < STREAMS; stream++) {
            const uint8_t *start = bytes + stream * part + at;
            prefetch_line(start + AHEAD_BYTES);
            prefetch_line(start + AHEAD_BYTES + CACHE_LINE);
            const lanes *block = (const lanes *)start;
            add_bits(&twos[0], &digits[0], &block[0], &block[1]);
            add_bits(&twos[1], &digits[0], &block[2], &block[3]);
            add_bits(&fours[stream], &digits[1], &twos[0], &twos[1]);
        }
        add_bits(&eights[0], &digits[2], &fours[0], &fours[1]);
        add_bits(&eights[1], &digits[2], &fours[2], &fours[3]);
        add_bits(&sixteens, &digits[3], &eights[0], &eights[1]);
        ones += count_lanes(&sixteens);
    }
#pragma GCC unroll 4
    for (int digit = DIGITS - 1; digit >= 0; digit--)
        ones = 2 * ones + count_lanes(&digits[digit]);
    return ones + count_by_words(bytes + STREAMS * part, len - STREAMS * part);
}

GENERIC_LOOP uint64_t count_loop(const uint8_t *bytes, size_t len)
{
    if (len < LONG_BYTES)
        return count_by_words(bytes, len);
    size_t head = bytes_to_next_line(bytes);
    return count_by_words(bytes, head) + count_long(bytes + head, len - head);
}

FOR_AVX2 static uint64_t count_avx2(const uint8_t *bytes, size_t len)
{
    return count_loop(bytes, len);
}

/* The bits of its byte that come before, or after, a bit. */
static uint8_t mask_before(uint64_t bit)
{
    return (uint8_t)(0xff00 >> bit % 8);
}

static uint8_t mask_after(uint64_t bit)
{
    return (uint8_t)(0x7f >> bit % 8);
}

uint64_t bitmap_count(const char *bytes, uint64_t first_bit, uint64_t last_bit)
{
    const uint8_t *first = (const uint8_t *)bytes + first_bit / 8;
    size_t len = last_bit / 8 - first_bit / 8 + 1;
    uint64_t ones = HAS_AVX2() ? count_avx2(first, len) : count_loop(first, len);
    unsigned outside =
        (unsigned)(first[0] & mask_before(first_bit)) << 8 | (first[len - 1] & mask_after(last_bit));
    return ones - (uint64_t)__builtin_popcount(outside);
}

/* Searching. */

/* How many bytes at the start equal `filler`. */
GENERIC_LOOP size_t skip_loop(const uint8_t *bytes, size_t len, uint8_t filler)
{
    uint64_t word = filler * (UINT64_MAX / 0xff);
    size_t at = 0;
    for (; at + 4 * sizeof(lanes) <= len; at += 4 * sizeof(lanes)) {
        const lanes *block = (const lanes *)(bytes + at);
        lanes other = (block[0] ^ word) | (block[1] ^ word) | (block[2] ^ word) | (block[3] ^ word);
        if (other[0] | other[1] | other[2] | other[3])
            break;
    }
    while (at + 8 <= len && load_u64(bytes + at) == word)
        at += 8;
    while (at < len && bytes[at] == filler)
        at++;
    return at;
}

FOR_AVX2 static size_t skip_avx2(const uint8_t *bytes, size_t len, uint8_t filler)
{
    return skip_loop(bytes, len, filler);
}

int64_t bitmap_find(const char *bytes, uint64_t first_bit, uint64_t last_bit, bool wanted)
{
    const uint8_t *data = (const uint8_t *)bytes;
    uint8_t filler = wanted ? 0 : 0xff;
    size_t at = first_bit / 8, last = last_bit / 8;
    unsigned hits = (uint8_t)((data[at] ^ filler) & ~mask_before(first_bit));
    if (!hits && at < last) {
        at++;
        at += HAS_AVX2() ? skip_avx2(data + at, last - at, filler) : skip_loop(data + at, last - at, filler);
        hits = data[at] ^ filler;
    }
    if (!hits)
        return -1;
    uint64_t bit = at * 8 + (uint64_t)__builtin_clz(hits << 24);
    return bit <= last_bit ? (int64_t)bit : -1;
}

/* Combining. The sources are read side by side, so that the result is written once and never read. */

struct operands {
    struct slice first;   /* Its data is nullptr once it has ended. */
    struct slice *others; /* Those that have not ended yet. */
    size_t other_count;
};

GENERIC_LOOP void load_block(lanes block[BLOCK_LANES], const char *from, size_t size)
{
    if (size < BLOCK_BYTES) {
        memset(block, 0, BLOCK_BYTES);
        memcpy(block, from, size);
        return;
    }
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_LANES; i++)
        block[i] = ((const lanes *)from)[i];
}

/* Takes in a source other than the first. `again` has the bits that two of them have set. */
GENERIC_LOOP void gather(enum bitmap_op op, lanes *others, lanes *again, const lanes *bits)
{
    *again |= *others & *bits;
    if (op == BITMAP_AND)
        *others &= *bits;
    else if (op == BITMAP_XOR)
        *others ^= *bits;
    else
        *others |= *bits;
}

/* Turns the first source's bits into the result's. */
GENERIC_LOOP void conclude(enum bitmap_op op, lanes *first, const lanes *others, const lanes *again)
{
    switch (op) {
    case BITMAP_AND:
    case BITMAP_ANDOR:
        *first &= *others;
        break;
    case BITMAP_OR:
        *first |= *others;
        break;
    case BITMAP_XOR:
        *first ^= *others;
        break;
    case BITMAP_NOT:
        *first = ~*first;
        break;
    case BITMAP_DIFF:
        *first &= ~*others;
        break;
    case BITMAP_DIFF1:
        *first = ~*first & *others;
        break;
    case BITMAP_ONE:
        *first = (*first ^ *others) & ~*again;
        break;
    }
}

GENERIC_LOOP void combine_block(enum bitmap_op op, char *result, struct operands from, size_t at, size_t size)
{
    lanes others[BLOCK_LANES], again[BLOCK_LANES];
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_LANES; i++) {
        again[i] = (lanes){};
        others[i] = op == BITMAP_AND ? ~again[i] : again[i];
    }
#pragma GCC unroll 2
    for (size_t source = 0; source < from.other_count; source++) {
        lanes bits[BLOCK_LANES];
        load_block(bits, from.others[source].data + at, size);
#pragma GCC unroll 4
        for (int i = 0; i < BLOCK_LANES; i++)
            gather(op, &others[i], &again[i], &bits[i]);
    }

    static const char zeros[BLOCK_BYTES];
    lanes first[BLOCK_LANES];
    load_block(first, from.first.data ? from.first.data + at : zeros, size);
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_LANES; i++) {
        conclude(op, &first[i], &others[i], &again[i]);
        if (size == BLOCK_BYTES)
            ((lanes *)(result + at))[i] = first[i];
    }
    if (size < BLOCK_BYTES)
        memcpy(result + at, first, size);
}

/* No source ends between `at` and `end`. */
GENERIC_LOOP void combine_loop(enum bitmap_op op, char *result, struct operands from, size_t at, size_t end)
{
    if (end - at < BLOCK_BYTES) {
        combine_block(op, result, from, at, end - at);
        return;
    }
    /* One stream starts at each end. They may overlap in the middle, which leaves no short block. */
    size_t part = (end - at + 2 * BLOCK_BYTES - 1) / (2 * BLOCK_BYTES) * BLOCK_BYTES;
    for (size_t offset = 0; offset < part; offset += BLOCK_BYTES) {
        combine_block(op, result, from, at + offset, BLOCK_BYTES);
        combine_block(op, result, from, end - part + offset, BLOCK_BYTES);
    }
}

/* The usual counts get loops of their own, which keep the sources' addresses in registers. */
GENERIC_LOOP void combine_counted(enum bitmap_op op, char *result, struct operands from, size_t at,
                                  size_t end)
{
    bool is_usual = op != BITMAP_NOT && from.first.data;
    if (is_usual && from.other_count == 1)
        combine_loop(op, result, (struct operands){from.first, (struct slice[]){from.others[0]}, 1}, at, end);
    else if (is_usual && from.other_count == 2)
        combine_loop(op, result,
                     (struct operands){from.first, (struct slice[]){from.others[0], from.others[1]}, 2}, at,
                     end);
    else
        combine_loop(op, result, from, at, end);
}

/* Makes `op` a constant in each loop. */
GENERIC_LOOP void combine_loops(enum bitmap_op op, char *result, struct operands from, size_t at, size_t end)
{
#pragma GCC unroll 8
    for (enum bitmap_op constant = 0; constant <= BITMAP_ONE; constant++) {
        if (op == constant)
            combine_counted(constant, result, from, at, end);
    }
}

FOR_AVX2 static void combine_avx2(enum bitmap_op op, char *result, struct operands from, size_t at,
                                  size_t end)
{
    combine_loops(op, result, from, at, end);
}

/* Drops the sources that end by `at`, so that a short one costs only its own length. Returns where the next
 * one ends, or `len`. */
static size_t drop_ended(struct operands *from, size_t at, size_t len)
{
    if (from->first.len <= at)
        from->first.data = nullptr;
    size_t end = from->first.data ? from->first.len : len, kept = 0;
    for (size_t i = 0; i < from->other_count; i++) {
        struct slice source = from->others[i];
        if (source.len > at) {
            from->others[kept++] = source;
            end = source.len < end ? source.len : end;
        }
    }
    from->other_count = kept;
    return end;
}

/* How much of a stretch to take next, so that most of a long one is whole lines of the result. */
static size_t aligned_step(const char *result, size_t len)
{
    if (len < LONG_BYTES)
        return len;
    size_t head = bytes_to_next_line(result);
    return head ? head : len / CACHE_LINE * CACHE_LINE;
}

void bitmap_combine(enum bitmap_op op, char *result, size_t len, struct slice *sources, size_t count)
{
    struct operands from = {sources[0], sources + 1, count - 1};
    for (size_t at = 0, end; at < len; at = end) {
        end = at + aligned_step(result + at, drop_ended(&from, at, len) - at);
        if (op == BITMAP_AND && from.other_count < count - 1)
            memset(result + at, 0, end - at);
        else if (HAS_AVX2())
            combine_avx2(op, result, from, at, end);
        else
            combine_loops(op, result, from, at, end);
    }
}
