/* The sparse form of a HyperLogLog's registers: runs of equal values, in order.
 *
 *     00nnnnnn            n + 1 zeros
 *     01nnnnnn nnnnnnnn   n + 1 zeros
 *     1vvvvvnn            n + 1 registers of value v + 1 */
#pragma once

#include "storage/types/hll.h"

struct hll_run {
    unsigned value;
    unsigned length;
    unsigned size; /* Of its code, in bytes. */
};

/* Reads the run at `offset` of the whole string. Returns false at the end, or if the code is cut short. */
bool hll_run_at(struct slice bytes, size_t offset, struct hll_run *run);

/* Writes nothing for a length of 0. Returns the end of the code. */
char *hll_run_write(char *to, unsigned value, unsigned length);

/* A run, and the first register in it. */
struct hll_place {
    size_t offset;
    unsigned first;
};

#define HLL_FIRST_PLACE ((struct hll_place){HLL_HEADER_BYTES, 0})

enum hll_sparse_result { SPARSE_UNCHANGED, SPARSE_CHANGED, SPARSE_DAMAGED, SPARSE_TOO_SMALL };

/* Raises a register to `value`. The search starts at *place, which is left near the register, so that
 * raising many in rising order takes one pass. */
enum hll_sparse_result hll_sparse_raise(struct entry *string, struct hll_place *place, unsigned index,
                                        unsigned value);

/* As hll_tally(). Returns false on damage. */
bool hll_sparse_tally(uint32_t tally[HLL_REGISTER_MAX + 1], struct slice bytes);

/* As hll_merge_into(). */
bool hll_sparse_merge_into(struct hll_registers *registers, struct slice bytes);
