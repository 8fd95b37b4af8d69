/* Union, intersection and difference of sorted sets and plain sets, whose members all score 1.
 * Scores are combined in Redis's order, smallest input first, so that sums round in the same way. */
#pragma once

#include "storage/types/zset.h"

enum combine_operation { COMBINE_UNION, COMBINE_INTERSECTION, COMBINE_DIFFERENCE };

/* AGGREGATE_COUNT adds up the weights and ignores the scores. */
enum aggregate { AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX, AGGREGATE_COUNT };

struct operand {
    struct entry entry; /* Unused if the count is 0. */
    size_t count;
    double weight;
    size_t position; /* Among the command's keys. */
};

struct combination {
    enum combine_operation operation;
    enum aggregate aggregate;
    struct operand *operands; /* They get reordered. */
    size_t operand_count;
};

/* The items are in no order. Their members may point into the operands. */
struct combined {
    struct zset_item *items;
    size_t count;
    struct spellings *spellings; /* Of members that an operand holds as integers. */
};

void zset_combine(const struct combination *combination, struct combined *result);
void combined_free(struct combined *result);

/* The size of an intersection, or `limit` if that is less. */
size_t zset_count_common(const struct combination *combination, size_t limit);
