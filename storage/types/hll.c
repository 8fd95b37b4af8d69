#include "storage/types/hll.h"

#include <endian.h>
#include <math.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "storage/types/hll_sparse.h"
#include "storage/types/string.h"

enum {
    ENCODING_OFFSET = 4,
    ENCODING_DENSE = 0,
    ENCODING_SPARSE = 1,
    CACHE_OFFSET = 8,
    STALE_OFFSET = 15,
    STALE_BIT = 0x80,

    REGISTER_MAX = 63,
    RANK_BITS = 64 - HLL_INDEX_BITS, /* The part of a hash whose trailing zeros are counted. */
};

atomic_bool hll_may_use_vectors = true;

/* The header. */

bool hll_is_dense(struct slice bytes)
{
    return bytes.data[ENCODING_OFFSET] == ENCODING_DENSE;
}

bool hll_is_recognised(struct slice bytes)
{
    if (bytes.len < HLL_HEADER_BYTES || memcmp(bytes.data, "HYLL", 4) != 0)
        return false;
    return hll_is_dense(bytes) ? bytes.len == HLL_DENSE_BYTES
                               : bytes.data[ENCODING_OFFSET] == ENCODING_SPARSE;
}

static uint8_t *writable(struct entry *string)
{
    return (uint8_t *)string_extend(string, 0);
}

static void mark_stale(struct entry *string)
{
    writable(string)[STALE_OFFSET] |= STALE_BIT;
}

bool hll_cached_estimate(struct slice bytes, uint64_t *estimate)
{
    *estimate = le64toh(load_u64(bytes.data + CACHE_OFFSET));
    return !(bytes.data[STALE_OFFSET] & STALE_BIT);
}

void hll_cache_estimate(struct entry *string, uint64_t estimate)
{
    uint64_t stored = htole64(estimate);
    memcpy(writable(string) + CACHE_OFFSET, &stored, sizeof stored);
}

void hll_init(struct entry *string)
{
    char bytes[HLL_HEADER_BYTES + 2] = {
        'H', 'Y', 'L', 'L', ENCODING_SPARSE, [STALE_OFFSET] = (char)STALE_BIT};
    hll_run_write(bytes + HLL_HEADER_BYTES, 0, HLL_REGISTERS);
    string_assign(string, (struct slice){bytes, sizeof bytes}, STRING_EDITED);
}

/* The dense form. Four registers fill a group of three bytes. */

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

static enum hll_result dense_raise(struct entry *string, unsigned index, unsigned value)
{
    unsigned shift = index % 4 * 6;
    uint32_t bits = group_read((const uint8_t *)string_bytes(string).data + group_offset(index));
    if ((bits >> shift & REGISTER_MAX) >= value)
        return HLL_UNCHANGED;
    group_write(writable(string) + group_offset(index),
                (bits & ~((uint32_t)REGISTER_MAX << shift)) | value << shift);
    return HLL_CHANGED;
}

#ifdef __x86_64__
/* These two handle 32 registers a step. Their loads and stores are wider than the 24 bytes that they use,
 * so they stop one step short of the end. Both return the first register that is left to do. */

enum { VECTOR_STEP = 32, VECTOR_END = HLL_REGISTERS - VECTOR_STEP };

static bool vectors_usable(void)
{
    return __builtin_cpu_supports("avx2") && atomic_load_explicit(&hll_may_use_vectors, memory_order_relaxed);
}

__attribute__((target("avx2"))) static unsigned merge_avx2(uint8_t *values, const uint8_t *bytes)
{
    const __m256i group_per_word =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1));
    for (unsigned i = 0; i < VECTOR_END; i += VECTOR_STEP) {
        const uint8_t *packed = bytes + group_offset(i);
        __m256i groups = _mm256_loadu2_m128i((const __m128i *)(packed + 12), (const __m128i *)packed);
        groups = _mm256_shuffle_epi8(groups, group_per_word);
        __m256i pairs = (groups & _mm256_set1_epi32(0xfff)) |
                        (_mm256_slli_epi32(groups, 4) & _mm256_set1_epi32(0xfff0000));
        __m256i singles =
            (pairs & _mm256_set1_epi16(0x3f)) | (_mm256_slli_epi16(pairs, 2) & _mm256_set1_epi16(0x3f00));
        __m256i *highest = (__m256i *)(values + i);
        _mm256_storeu_si256(highest, _mm256_max_epu8(_mm256_loadu_si256(highest), singles));
    }
    return VECTOR_END;
}

__attribute__((target("avx2"))) static unsigned pack_avx2(uint8_t *bytes, const uint8_t *values)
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
#endif

static void dense_merge_into(uint8_t *values, const uint8_t *bytes)
{
    unsigned first = 0;
#ifdef __x86_64__
    if (vectors_usable())
        first = merge_avx2(values, bytes);
#endif
    for (; first < HLL_REGISTERS; first += 4) {
        uint32_t bits = group_read(bytes + group_offset(first));
        for (unsigned i = first; i < first + 4; i++, bits >>= 6) {
            uint8_t value = bits & REGISTER_MAX;
            values[i] = values[i] > value ? values[i] : value;
        }
    }
}

static void dense_pack(uint8_t *bytes, const uint8_t *values)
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

/* Either form. */

bool hll_merge_into(struct hll_registers *registers, struct slice bytes)
{
    if (!hll_is_dense(bytes))
        return hll_sparse_merge_into(registers, bytes);
    dense_merge_into(registers->values, (const uint8_t *)bytes.data);
    return true;
}

static void write_dense(struct entry *string, const struct hll_registers *registers)
{
    if (!hll_is_dense(string_bytes(string))) {
        /* A new block, because growing the old one would leave spare room that is never used. */
        struct blob *dense = blob_new_movable(HLL_DENSE_BYTES);
        memcpy(dense->data, string_bytes(string).data, HLL_HEADER_BYTES);
        dense->data[ENCODING_OFFSET] = ENCODING_DENSE;
        entry_reset(string, TYPE_STRING, string_payload_size(HLL_DENSE_BYTES), entry_deadline(string));
        entry_set_box(string, dense);
    }
    dense_pack(writable(string), registers->values);
}

enum hll_result hll_make_dense(struct entry *string)
{
    if (hll_is_dense(string_bytes(string)))
        return HLL_UNCHANGED;
    struct hll_registers registers = {0};
    if (!hll_merge_into(&registers, string_bytes(string)))
        return HLL_DAMAGED;
    write_dense(string, &registers);
    return HLL_CHANGED;
}

static enum hll_result raise_register(struct entry *string, struct hll_place *place, unsigned index,
                                      unsigned value)
{
    if (!hll_is_dense(string_bytes(string))) {
        switch (hll_sparse_raise(string, place, index, value)) {
        case SPARSE_UNCHANGED:
            return HLL_UNCHANGED;
        case SPARSE_CHANGED:
            return HLL_CHANGED;
        case SPARSE_DAMAGED:
            return HLL_DAMAGED;
        case SPARSE_TOO_SMALL:
            if (hll_make_dense(string) == HLL_DAMAGED)
                return HLL_DAMAGED;
        }
    }
    return dense_raise(string, index, value);
}

/* MurmurHash64A with Redis's seed, which the format fixes. */
static uint64_t hash_element(struct slice element)
{
    const uint64_t seed = 0xadc83b19, multiplier = 0xc6a4a7935bd1e995;
    const unsigned shift = 47;
    uint64_t hash = seed ^ element.len * multiplier;
    size_t at = 0;
    for (; at + 8 <= element.len; at += 8) {
        uint64_t word = le64toh(load_u64(element.data + at)) * multiplier;
        hash = (hash ^ (word ^ word >> shift) * multiplier) * multiplier;
    }
    if (at < element.len) {
        for (unsigned bit = 0; at < element.len; at++, bit += 8)
            hash ^= (uint64_t)(uint8_t)element.data[at] << bit;
        hash *= multiplier;
    }
    hash = (hash ^ hash >> shift) * multiplier;
    return hash ^ hash >> shift;
}

enum hll_result hll_add(struct entry *string, struct slice element)
{
    uint64_t hash = hash_element(element);
    unsigned rank = (unsigned)__builtin_ctzll(hash >> HLL_INDEX_BITS | (uint64_t)1 << RANK_BITS) + 1;
    struct hll_place place = HLL_FIRST_PLACE;
    enum hll_result result = raise_register(string, &place, hash % HLL_REGISTERS, rank);
    if (result == HLL_CHANGED)
        mark_stale(string);
    return result;
}

bool hll_raise_to(struct entry *string, const struct hll_registers *registers)
{
    mark_stale(string);
    struct hll_place place = HLL_FIRST_PLACE;
    for (unsigned i = 0; i < HLL_REGISTERS && !hll_is_dense(string_bytes(string)); i++) {
        if (registers->values[i] > 0 &&
            raise_register(string, &place, i, registers->values[i]) == HLL_DAMAGED)
            return false;
    }
    if (hll_is_dense(string_bytes(string)))
        write_dense(string, registers);
    return true;
}

/* Estimates, by Otmar Ertl's improved estimator (arXiv:1702.01284). Its series sigma and tau correct for the
 * registers that are still zero and those that are saturated. The order of operations fixes the rounding. */

static double sigma(double x)
{
    if (x == 1)
        return INFINITY;
    double sum = x, weight = 1, before;
    do {
        before = sum;
        x *= x;
        sum += x * weight;
        weight *= 2;
    } while (sum != before);
    return sum;
}

static double tau(double x)
{
    if (x == 0 || x == 1)
        return 0;
    double sum = 1 - x, weight = 1, before;
    do {
        before = sum;
        x = sqrt(x);
        weight /= 2;
        sum -= (1 - x) * (1 - x) * weight;
    } while (sum != before);
    return sum / 3;
}

/* `tally` counts the registers of each value. */
static uint64_t estimate_from(const uint32_t tally[REGISTER_MAX + 1])
{
    const double registers = HLL_REGISTERS, alpha = 0.5 / M_LN2;
    double sum = registers * tau((registers - tally[RANK_BITS + 1]) / registers);
    for (int rank = RANK_BITS; rank > 0; rank--)
        sum = (sum + tally[rank]) / 2;
    sum += registers * sigma(tally[0] / registers);

    /* Only forged registers give more, and Redis on x86 then answers 2^63 too. */
    double estimate = round(alpha * registers * registers / sum);
    return estimate < 0x1p63 ? (uint64_t)estimate : (uint64_t)1 << 63;
}

uint64_t hll_estimate_registers(const struct hll_registers *registers)
{
    /* Neighbours are often equal. With a tally each, one increment need not wait for another. */
    enum { TALLIES = 8 };
    uint32_t tallies[TALLIES][REGISTER_MAX + 1] = {0};
    for (unsigned first = 0; first < HLL_REGISTERS; first += TALLIES) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < TALLIES; i++)
            tallies[i][registers->values[first + i]]++;
    }
    for (unsigned i = 1; i < TALLIES; i++) {
        for (unsigned value = 0; value <= REGISTER_MAX; value++)
            tallies[0][value] += tallies[i][value];
    }
    return estimate_from(tallies[0]);
}

static bool estimate_sparse(struct slice bytes, uint64_t *estimate)
{
    uint32_t tally[REGISTER_MAX + 1] = {0};
    size_t offset = HLL_HEADER_BYTES;
    uint64_t covered = 0;
    for (struct hll_run run; hll_run_at(bytes, offset, &run); offset += run.size) {
        tally[run.value] += run.length;
        covered += run.length;
    }
    if (covered != HLL_REGISTERS || offset != bytes.len)
        return false;
    *estimate = estimate_from(tally);
    return true;
}

bool hll_estimate(struct slice bytes, uint64_t *estimate)
{
    if (!hll_is_dense(bytes))
        return estimate_sparse(bytes, estimate);
    struct hll_registers registers = {0};
    dense_merge_into(registers.values, (const uint8_t *)bytes.data);
    *estimate = hll_estimate_registers(&registers);
    return true;
}
