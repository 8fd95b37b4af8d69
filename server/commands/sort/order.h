/* Putting SORT's elements in order. */
#pragma once

#include "storage/base/slice.h"

struct sort_row {
    struct slice element;
    struct slice text; /* Compared when ranks are equal. nullptr data sorts before everything else. */
};

/* Most comparisons need only the rank, so these are what is moved about. */
struct sort_key {
    uint64_t rank;
    const struct sort_row *row;
};

struct sort_rules {
    bool descending;
    bool ties_by_element; /* Otherwise rows that are equal keep their order. */
};

/* A rank that never contradicts the order of the texts. */
uint64_t sort_rank_of_text(struct slice text);

/* Brings the first `wanted` keys of the order to the front, sorted. The rest are lost. */
void sort_keys(struct sort_key *keys, size_t count, size_t wanted, struct sort_rules rules);
