/* The members that a geo search found, and their order. */
#pragma once

#include "storage/types/zset.h"

struct geo_match {
    struct zset_item item;
    double meters;   /* Zero if the search has no use for it. */
    double sort_key; /* The distance, negated for the farthest first. */
    size_t sequence; /* In the search. */
};

/* Puts the `wanted` lowest matches first, in order. Matches at equal distances come as they do in Redis. */
void geo_matches_sort(struct geo_match *matches, size_t count, size_t wanted);
