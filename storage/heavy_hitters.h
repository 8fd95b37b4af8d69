/* Finds the names that weigh most in a stream, in bounded memory, by lossy counting: when it is full, the
 * lighter half is forgotten. A weight is never too high, and is exact for a name that was never forgotten.
 * A name with over 1/256 of all the weight is always found. A zeroed struct is empty. One thread at a time.
 */
#pragma once

#include "storage/map.h"

enum { HEAVY_HITTERS_MAX = 1024 };

struct heavy_hitters {
    struct map tallies;
    uint64_t forgotten_weight; /* The most that a name which is not there can have had. */
};

struct heavy_hitter {
    struct slice name; /* Valid until the next change. */
    uint64_t weight;
};

void heavy_hitters_add(struct heavy_hitters *hitters, struct slice name, uint64_t weight);

/* Merges them into `top`, which has `count` items, heaviest first, and room for `capacity`. Returns the new
 * count. */
size_t heavy_hitters_rank(const struct heavy_hitters *hitters, struct heavy_hitter *top, size_t count,
                          size_t capacity);

void heavy_hitters_clear(struct heavy_hitters *hitters);
