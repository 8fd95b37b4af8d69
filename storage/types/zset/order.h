/* The order of a sorted set, for both of its forms. */
#pragma once

#include <endian.h>

#include "storage/types/zset.h"

enum bound_kind { BOUND_ITEM, BOUND_SCORE, BOUND_MEMBER };

/* A point in the order. The kind says which parts of `item` count. */
struct zset_bound {
    struct zset_item item;
    enum bound_kind kind;
    bool after_equal; /* The point is just after the items that match, instead of just before them. */
};

/* As slice_compare(). The library's memcmp reads past a short member, which in a large set costs a miss. */
static inline int zset_compare_members(struct slice a, struct slice b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    if (shared > 32)
        return slice_compare(a, b);
    size_t at = 0;
    for (; at + 8 <= shared; at += 8) {
        uint64_t left = be64toh(load_u64(a.data + at)), right = be64toh(load_u64(b.data + at));
        if (left != right)
            return left < right ? -1 : 1;
    }
    for (; at < shared; at++) {
        if (a.data[at] != b.data[at])
            return (uint8_t)a.data[at] - (uint8_t)b.data[at];
    }
    return (a.len > b.len) - (a.len < b.len);
}

static inline int zset_compare(const struct zset_item *a, const struct zset_item *b)
{
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return zset_compare_members(a->member, b->member);
}

static inline bool zset_is_below(struct zset_item item, const struct zset_bound *bound)
{
    if (bound->kind != BOUND_MEMBER && item.score != bound->item.score)
        return item.score < bound->item.score;
    int order = bound->kind == BOUND_SCORE ? 0 : zset_compare_members(item.member, bound->item.member);
    return order < 0 || (order == 0 && bound->after_equal);
}

/* An integer that orders as the score does. */
static inline uint64_t zset_score_bits(double score)
{
    score += 0.0; /* Turns -0 into 0, to which it is equal. */
    uint64_t bits = load_u64(&score);
    return bits >> 63 ? ~bits : bits | 1ULL << 63;
}
