#include "storage/types/hll_dense.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "storage/types/string.h"

atomic_bool hll_may_use_vectors = true;

static size_t group_offset(unsigned index)
{
    return HLL_HEADER_BYTES + (size_t)index / 4 * 3;
}

static uint32_t group_read(const uint8_t *group)
{
    return group[0] | (uint32_t)group[1] << 8 | (uint32_t)group[2] << 16;
}

static void group_write(uint8_t *group, uint32_t bits)
{
    group[0] = (uint8_t)bits;
    group[1] = (uint8_t)(bits >> 8);
    group[2] = (uint8_t)(bits >> 16);
}

bool hll_dense_raise(struct entry *string, unsigned index, unsigned value)
{
    unsigned shift = index % 4 * 6;
    uint32_t bits = group_read((const uint8_t *)string_bytes(string).data + group_offset(index));
    if ((bits >> shift & HLL_REGISTER_MAX) >= value)
        return false;
    group_write((uint8_t *)string_edit(string) + group_offset(index),
                (bits & ~((uint32_t)HLL_REGISTER_MAX << shift)) | value << shift);
    return true;
}

#ifdef __x86_64__
enum {
    VECTOR_STEP = 32, /* Registers. */
    VECTOR_END = HLL_REGISTERS - VECTOR_STEP,
    TALLY_PART = 128 * VECTOR_STEP, /* Few enough steps for counts of one byte. */
};

static bool vectors_usable(void)
{
    return __builtin_cpu_supports("avx2") && atomic_load_explicit(&hll_may_use_vectors, memory_order_relaxed);
}

/* The next two load and store more than the 24 bytes that they use, so they stop one step short of the end.
 * Both return the first register that is left to do. */

[[gnu::target("avx2")]] static unsigned merge_avx2(uint8_t *values, const uint8_t *bytes)
{
    /* A load starts four bytes early, so that each half of it has four whole groups. */
    const size_t early = 4;
    const __m256i pair_per_word =
        _mm256_setr_m128i(_mm_setr_epi8(4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15),
                          _mm_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11));
    const uint8_t *packed = bytes + group_offset(0) - early;
#pragma GCC unroll 2
    for (unsigned i = 0; i < VECTOR_END; i += VECTOR_STEP, packed += VECTOR_STEP / 4 * 3) {
        __m256i pairs = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)packed), pair_per_word);
        pairs =
            _mm256_mullo_epi16(pairs, _mm256_set1_epi32(16 | 1 << 16)); /* Now all are in the top 12 bits. */
        __m256i singles = (_mm256_srli_epi16(pairs, 4) & _mm256_set1_epi16(0x3f)) |
                          (_mm256_srli_epi16(pairs, 2) & _mm256_set1_epi16(0x3f00));
        __m256i *highest = (__m256i *)(values + i);
        _mm256_storeu_si256(highest, _mm256_max_epu8(_mm256_loadu_si256(highest), singles));
    }
    return VECTOR_END;
}

[[gnu::target("avx2")]] static unsigned pack_avx2(uint8_t *bytes, const uint8_t *values)
{
    const __m256i without_gaps =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    for (unsigned i = 0; i < VECTOR_END; i += VECTOR_STEP) {
        __m256i singles = _mm256_loadu_si256((const __m256i *)(values + i));
        __m256i pairs = _mm256_maddubs_epi16(singles, _mm256_set1_epi16(1 | 64 << 8));
        __m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 | 4096 << 16));
        groups = _mm256_shuffle_epi8(groups, without_gaps);
        uint8_t *packed = bytes + group_offset(i);
        _mm_storeu_si128((__m128i *)packed, _mm256_castsi256_si128(groups));
        _mm_storeu_si128((__m128i *)(packed + 12), _mm256_extracti128_si256(groups, 1));
    }
    return VECTOR_END;
}

/* Counts a few values in each pass, from the lowest up. Few are in use, so it soon has counted all. */
[[gnu::target("avx2")]] static void tally_part_avx2(uint32_t *tally, const uint8_t *values)
{
    enum { VALUES_PER_PASS = 4 };
    for (unsigned lowest = 0, counted = 0; counted < TALLY_PART; lowest += VALUES_PER_PASS) {
        __m256i counts[VALUES_PER_PASS] = {};
        for (unsigned at = 0; at < TALLY_PART; at += VECTOR_STEP) {
            __m256i singles = _mm256_loadu_si256((const __m256i *)(values + at));
#pragma GCC unroll 4
            for (unsigned i = 0; i < VALUES_PER_PASS; i++) {
                __m256i minus_one_if_equal = _mm256_cmpeq_epi8(singles, _mm256_set1_epi8((char)(lowest + i)));
                counts[i] = _mm256_sub_epi8(counts[i], minus_one_if_equal);
            }
        }
#pragma GCC unroll 4
        for (unsigned i = 0; i < VALUES_PER_PASS; i++) {
            __m256i sums = _mm256_sad_epu8(counts[i], _mm256_setzero_si256());
            unsigned count = (unsigned)(sums[0] + sums[1] + sums[2] + sums[3]);
            tally[lowest + i] += count;
            counted += count;
        }
    }
}
#endif

void hll_dense_merge_into(uint8_t values[HLL_REGISTERS], const uint8_t *bytes)
{
    unsigned first = 0;
#ifdef __x86_64__
    if (vectors_usable())
        first = merge_avx2(values, bytes);
#endif
    for (; first < HLL_REGISTERS; first += 4) {
        uint32_t bits = group_read(bytes + group_offset(first));
        for (unsigned i = first; i < first + 4; i++, bits >>= 6) {
            uint8_t value = bits & HLL_REGISTER_MAX;
            values[i] = values[i] > value ? values[i] : value;
        }
    }
}

void hll_dense_pack(uint8_t *bytes, const uint8_t values[HLL_REGISTERS])
{
    unsigned first = 0;
#ifdef __x86_64__
    if (vectors_usable())
        first = pack_avx2(bytes, values);
#endif
    for (; first < HLL_REGISTERS; first += 4) {
        const uint8_t *four = values + first;
        group_write(bytes + group_offset(first),
                    (uint32_t)(four[0] | four[1] << 6 | four[2] << 12 | four[3] << 18));
    }
}

void hll_tally(uint32_t tally[HLL_REGISTER_MAX + 1], const uint8_t values[HLL_REGISTERS])
{
#ifdef __x86_64__
    if (vectors_usable()) {
        for (unsigned first = 0; first < HLL_REGISTERS; first += TALLY_PART)
            tally_part_avx2(tally, values + first);
        return;
    }
#endif
    /* Neighbours are often equal. With a tally each, one increment need not wait for another. */
    enum { TALLIES = 8 };
    uint32_t tallies[TALLIES][HLL_REGISTER_MAX + 1] = {};
    for (unsigned first = 0; first < HLL_REGISTERS; first += TALLIES) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < TALLIES; i++)
            tallies[i][values[first + i]]++;
    }
    for (unsigned i = 0; i < TALLIES; i++) {
        for (unsigned value = 0; value <= HLL_REGISTER_MAX; value++)
            tally[value] += tallies[i][value];
    }
}
