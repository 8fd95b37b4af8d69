#include "storage/types/bitmap.h"

#include "storage/base/alloc.h"

#ifdef __x86_64__
#include <immintrin.h>
#define HAS_AVX2() __builtin_cpu_supports("avx2")
#define FOR_AVX2 __attribute__((target("avx2")))
#else
#define HAS_AVX2() false
#define FOR_AVX2
#endif

/* A loop marked so is compiled once for each processor level, inside the function that calls it. */
#define GENERIC_LOOP static inline __attribute__((always_inline))

/* One AVX2 register, or two of the baseline's. */
typedef uint64_t lanes __attribute__((vector_size(32), aligned(1), may_alias));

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
    for (; at + 8 <= len; at += 8)
        ones += (uint64_t)__builtin_popcountll(load_u64(bytes + at));
    for (; at < len; at++)
        ones += (uint64_t)__builtin_popcount(bytes[at]);
    return ones;
}

#ifdef __x86_64__
/* Looks up each half byte in a register. Eight rounds add up to at most 64 a byte, so they cannot overflow.
 */
FOR_AVX2 static uint64_t count_avx2(const uint8_t *bytes, size_t len)
{
    enum { ROUNDS = 8, BLOCK = ROUNDS * sizeof(__m256i) };
    const __m256i ones_in =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i half = _mm256_set1_epi8(0x0f), zero = _mm256_setzero_si256();
    __m256i totals = zero;
    for (; len >= BLOCK; len -= BLOCK) {
        __m256i sums = zero;
#pragma GCC unroll 8
        for (int round = 0; round < ROUNDS; round++, bytes += sizeof(__m256i)) {
            __m256i chunk = _mm256_loadu_si256((const __m256i *)bytes);
            sums = _mm256_add_epi8(sums, _mm256_shuffle_epi8(ones_in, chunk & half));
            sums = _mm256_add_epi8(sums, _mm256_shuffle_epi8(ones_in, _mm256_srli_epi16(chunk, 4) & half));
        }
        totals += _mm256_sad_epu8(sums, zero);
    }
    return (uint64_t)(totals[0] + totals[1] + totals[2] + totals[3]) + count_by_words(bytes, len);
}
#endif

static uint64_t count_bytes(const uint8_t *bytes, size_t len)
{
#ifdef __x86_64__
    if (HAS_AVX2())
        return count_avx2(bytes, len);
#endif
    return count_by_words(bytes, len);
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
    const uint8_t *first = (const uint8_t *)bytes + first_bit / 8,
                  *last = (const uint8_t *)bytes + last_bit / 8;
    int outside =
        __builtin_popcount((unsigned)(*first & mask_before(first_bit)) << 8 | (*last & mask_after(last_bit)));
    return count_bytes(first, (size_t)(last - first) + 1) - (uint64_t)outside;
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

/* Combining. Each source is folded into the result in turn, so a short one costs only its own length. */

enum fold { FOLD_AND, FOLD_OR, FOLD_XOR, FOLD_AND_NOT };

#define FOLD(how, a, b)              \
    ((how) == FOLD_AND   ? (a) & (b) \
     : (how) == FOLD_OR  ? (a) | (b) \
     : (how) == FOLD_XOR ? (a) ^ (b) \
                         : (a) & ~(b))

GENERIC_LOOP void fold_loop(enum fold how, char *to, struct slice from)
{
    size_t at = 0;
    for (; at + sizeof(lanes) <= from.len; at += sizeof(lanes))
        *(lanes *)(to + at) = FOLD(how, *(lanes *)(to + at), *(const lanes *)(from.data + at));
    for (; at < from.len; at++)
        to[at] = (char)FOLD(how, to[at], from.data[at]);
}

/* Makes `how` a constant in each loop. */
GENERIC_LOOP void fold_loops(enum fold how, char *to, struct slice from)
{
    if (how == FOLD_AND)
        fold_loop(FOLD_AND, to, from);
    else if (how == FOLD_OR)
        fold_loop(FOLD_OR, to, from);
    else if (how == FOLD_XOR)
        fold_loop(FOLD_XOR, to, from);
    else
        fold_loop(FOLD_AND_NOT, to, from);
}

FOR_AVX2 static void fold_avx2(enum fold how, char *to, struct slice from)
{
    fold_loops(how, to, from);
}

static void fold(enum fold how, char *to, struct slice from)
{
    if (HAS_AVX2())
        fold_avx2(how, to, from);
    else
        fold_loops(how, to, from);
}

static struct slice prefix(struct slice bytes, size_t len)
{
    return (struct slice){bytes.data, bytes.len < len ? bytes.len : len};
}

/* Folds the first `used` bytes of the sources, and fills the rest of the result with zeros. */
static void fold_all(enum fold how, char *result, size_t len, size_t used, const struct slice *sources,
                     size_t count)
{
    struct slice first = prefix(sources[0], used);
    memset(slice_copy(result, first), 0, len - first.len);
    for (size_t i = 1; i < count; i++)
        fold(how, result, prefix(sources[i], used));
}

static size_t shortest_len(const struct slice *sources, size_t count)
{
    size_t len = sources[0].len;
    for (size_t i = 1; i < count; i++)
        len = sources[i].len < len ? sources[i].len : len;
    return len;
}

/* Takes in one more source for BITMAP_ONE, noting the bits seen at all and those seen again. */
GENERIC_LOOP void tally_loop(char *seen, char *again, struct slice from)
{
    size_t at = 0;
    for (; at + sizeof(lanes) <= from.len; at += sizeof(lanes)) {
        lanes bits = *(const lanes *)(from.data + at);
        *(lanes *)(again + at) |= *(lanes *)(seen + at) & bits;
        *(lanes *)(seen + at) |= bits;
    }
    for (; at < from.len; at++) {
        again[at] = (char)(again[at] | (seen[at] & from.data[at]));
        seen[at] = (char)(seen[at] | from.data[at]);
    }
}

FOR_AVX2 static void tally_avx2(char *seen, char *again, struct slice from)
{
    tally_loop(seen, again, from);
}

static void keep_lone_bits(char *result, size_t len, const struct slice *sources, size_t count)
{
    char *again = mem_zalloc(len);
    fold_all(FOLD_OR, result, len, len, sources, 1);
    for (size_t i = 1; i < count; i++) {
        if (HAS_AVX2())
            tally_avx2(result, again, sources[i]);
        else
            tally_loop(result, again, sources[i]);
    }
    fold(FOLD_AND_NOT, result, (struct slice){again, len});
    mem_free(again);
}

void bitmap_combine(enum bitmap_op op, char *result, size_t len, const struct slice *sources, size_t count)
{
    switch (op) {
    case BITMAP_AND:
        fold_all(FOLD_AND, result, len, shortest_len(sources, count), sources, count);
        break;
    case BITMAP_OR:
        fold_all(FOLD_OR, result, len, len, sources, count);
        break;
    case BITMAP_XOR:
        fold_all(FOLD_XOR, result, len, len, sources, count);
        break;
    case BITMAP_NOT:
        memset(result, 0xff, len);
        fold(FOLD_XOR, result, sources[0]);
        break;
    case BITMAP_DIFF:
        fold_all(FOLD_AND_NOT, result, len, sources[0].len, sources, count);
        break;
    case BITMAP_DIFF1:
        fold_all(FOLD_OR, result, len, len, sources + 1, count - 1);
        fold(FOLD_AND_NOT, result, sources[0]);
        break;
    case BITMAP_ANDOR:
        fold_all(FOLD_OR, result, len, sources[0].len, sources + 1, count - 1);
        fold(FOLD_AND, result, sources[0]);
        break;
    case BITMAP_ONE:
        keep_lone_bits(result, len, sources, count);
        break;
    }
}
