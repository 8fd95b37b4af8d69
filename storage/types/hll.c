#include "storage/types/hll.h"

#include <endian.h>
#include <math.h>

#include "storage/types/hll_dense.h"
#include "storage/types/hll_sparse.h"
#include "storage/types/string.h"

enum {
    ENCODING_OFFSET = 4,
    ENCODING_DENSE = 0,
    ENCODING_SPARSE = 1,
    CACHE_OFFSET = 8,
    STALE_OFFSET = 15,
    STALE_BIT = 0x80,

    RANK_BITS = 64 - HLL_INDEX_BITS, /* The part of a hash whose trailing zeros are counted. */
};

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
    return (uint8_t *)string_edit(string);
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

/* Either form. */

bool hll_merge_into(struct hll_registers *registers, struct slice bytes)
{
    if (!hll_is_dense(bytes))
        return hll_sparse_merge_into(registers, bytes);
    hll_dense_merge_into(registers->values, (const uint8_t *)bytes.data);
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
    hll_dense_pack(writable(string), registers->values);
}

enum hll_result hll_make_dense(struct entry *string)
{
    if (hll_is_dense(string_bytes(string)))
        return HLL_UNCHANGED;
    struct hll_registers registers = {};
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
    return hll_dense_raise(string, index, value) ? HLL_CHANGED : HLL_UNCHANGED;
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

/* The first register from `index` on that is not zero, or HLL_REGISTERS. */
static unsigned next_in_use(const struct hll_registers *registers, unsigned index)
{
    unsigned start = index - index % 8;
    for (uint64_t wanted = UINT64_MAX << index % 8 * 8; start < HLL_REGISTERS;
         start += 8, wanted = UINT64_MAX) {
        uint64_t eight = le64toh(load_u64(registers->values + start)) & wanted;
        if (eight)
            return start + (unsigned)__builtin_ctzll(eight) / 8;
    }
    return HLL_REGISTERS;
}

bool hll_raise_to(struct entry *string, const struct hll_registers *registers, bool make_dense)
{
    mark_stale(string);
    struct hll_place place = HLL_FIRST_PLACE;
    for (unsigned i = 0; !make_dense && !hll_is_dense(string_bytes(string)); i++) {
        i = next_in_use(registers, i);
        if (i == HLL_REGISTERS)
            return true;
        if (raise_register(string, &place, i, registers->values[i]) == HLL_DAMAGED)
            return false;
    }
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
static uint64_t estimate_from(const uint32_t tally[HLL_REGISTER_MAX + 1])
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
    uint32_t tally[HLL_REGISTER_MAX + 1] = {};
    hll_tally(tally, registers->values);
    return estimate_from(tally);
}

static bool estimate_sparse(struct slice bytes, uint64_t *estimate)
{
    uint32_t tally[HLL_REGISTER_MAX + 1] = {};
    if (!hll_sparse_tally(tally, bytes))
        return false;
    *estimate = estimate_from(tally);
    return true;
}

bool hll_estimate(struct slice bytes, uint64_t *estimate)
{
    if (!hll_is_dense(bytes))
        return estimate_sparse(bytes, estimate);
    struct hll_registers registers = {};
    hll_dense_merge_into(registers.values, (const uint8_t *)bytes.data);
    *estimate = hll_estimate_registers(&registers);
    return true;
}
