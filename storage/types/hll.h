/* HyperLogLogs: strings in Redis's format, with the same bytes and estimates for the same commands.
 *
 *     | "HYLL" | encoding:1 | unused:3 | cached estimate:8, little-endian; top bit set if stale | registers |
 *
 * There are 16,384 registers. Dense, they take six bits each, lowest first; sparse, see hll_sparse.h.
 * A client can write any bytes into a string, so every function needs hll_is_recognised() to hold, and
 * reports damage that it finds beyond the header. */
#pragma once

#include <stdatomic.h>

#include "storage/entry.h"

enum {
    HLL_INDEX_BITS = 14,
    HLL_REGISTERS = 1 << HLL_INDEX_BITS,
    HLL_REGISTER_MAX = 63,
    HLL_HEADER_BYTES = 16,
    HLL_DENSE_BYTES = HLL_HEADER_BYTES + HLL_REGISTERS * 6 / 8,
};

enum hll_result { HLL_UNCHANGED, HLL_CHANGED, HLL_DAMAGED };

/* Registers at one byte each, for unions. None is above HLL_REGISTER_MAX. */
struct hll_registers {
    alignas(32) uint8_t values[HLL_REGISTERS]; /* Aligned for vectors. */
};

bool hll_is_recognised(struct slice bytes);
bool hll_is_dense(struct slice bytes);

/* Makes the string an empty HyperLogLog. */
void hll_init(struct entry *string);

/* Turns dense when a register or hll-sparse-max-bytes demands it. */
enum hll_result hll_add(struct entry *string, struct slice element);
enum hll_result hll_make_dense(struct entry *string);

/* Raises each of `registers` to the HyperLogLog's, if that is higher. Returns false on damage. */
bool hll_merge_into(struct hll_registers *registers, struct slice bytes);

/* The reverse. `registers` must already include the string's own. Returns false on damage. */
bool hll_raise_to(struct entry *string, const struct hll_registers *registers, bool make_dense);

uint64_t hll_estimate_registers(const struct hll_registers *registers);
/* Ignores the cache. Returns false on damage. */
bool hll_estimate(struct slice bytes, uint64_t *estimate);

/* Returns false if the cache is stale. */
bool hll_cached_estimate(struct slice bytes, uint64_t *estimate);
void hll_cache_estimate(struct entry *string, uint64_t estimate);

/* Cleared by PFDEBUG SIMD OFF. It orders nothing: both paths give the same result. */
extern atomic_bool hll_may_use_vectors;
