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
static inline bool hll_run_at(struct slice bytes, size_t offset, struct hll_run *run)
{
    if (offset >= bytes.len)
        return false;
    unsigned code = (uint8_t)bytes.data[offset];
    if (code >> 6 != 1) {
        /* Without a branch, since zeros and values follow each other at random. */
        unsigned if_value = -(code >> 7);
        *run =
            (struct hll_run){((code >> 2 & 0x1f) + 1) & if_value, (code & (0x3f ^ (0x3c & if_value))) + 1, 1};
    } else if (offset + 1 < bytes.len) {
        *run = (struct hll_run){0, ((code & 0x3f) << 8 | (uint8_t)bytes.data[offset + 1]) + 1, 2};
    } else {
        return false;
    }
    return true;
}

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

/* As hll_merge_into(). */
bool hll_sparse_merge_into(struct hll_registers *registers, struct slice bytes);
