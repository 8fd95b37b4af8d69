/* The tree's nodes, shared by its searches (tree_search.c) and its changes (tree_change.c). */
#pragma once

#include "storage/types/zset/tree.h"

/* Each level takes twenty times the insertions of the one below to appear, so the height limit is out of
 * reach. */
enum { BRANCH_CHILDREN = 40, HEIGHT_MAX = 12 };

struct leaf {
    int32_t prefixes[ZTREE_LEAF_ITEMS];
    record_id ids[ZTREE_LEAF_ITEMS];
};

struct branch {
    uint32_t width; /* How many children it has. */
    double first_scores[BRANCH_CHILDREN];
    uint32_t counts[BRANCH_CHILDREN];
    void *children[BRANCH_CHILDREN];
    record_id first_ids[BRANCH_CHILDREN];
};

/* The way from the root to a place in a leaf. Level 0 is the leaf's parent. */
struct path {
    struct branch *branches[HEIGHT_MAX];
    unsigned slots[HEIGHT_MAX];
    struct leaf *leaf;
    unsigned count; /* Of the leaf's items. */
    unsigned index;
};

/* Signed, because baseline x86-64 has vector comparisons only for signed integers. */
static inline int32_t score_prefix(double score)
{
    return (int32_t)((int64_t)(zset_score_bits(score) >> 32) + INT32_MIN);
}

/* The tree must have a root. A bound between two leaves gives the end of the left one. */
void path_to_bound(struct path *path, const struct ztree *tree, const struct zset_bound *bound);
void path_to_record(struct path *path, const struct ztree *tree, struct record record);
void path_to_rank(struct path *path, const struct ztree *tree, size_t rank);

/* How many of the items in the path's leaf are below the bound. */
unsigned path_count_below(const struct path *path, const struct ztree *tree, const struct zset_bound *bound);
