/* The dense form of a HyperLogLog's registers, in which four fill a group of three bytes, and the bulk work
 * on all registers. That uses AVX2 where the processor has it. `bytes` is always the whole string. */
#pragma once

#include "storage/types/hll.h"

/* Returns false if the register was at `value` or above. */
bool hll_dense_raise(struct entry *string, unsigned index, unsigned value);

void hll_dense_merge_into(uint8_t values[HLL_REGISTERS], const uint8_t *bytes);
void hll_dense_pack(uint8_t *bytes, const uint8_t values[HLL_REGISTERS]);

/* Adds to `tally` how many registers have each value. */
void hll_tally(uint32_t tally[HLL_REGISTER_MAX + 1], const uint8_t values[HLL_REGISTERS]);
