/* Finding places in the tree. The loops over whole nodes have a fixed length and no branches, so that they
 * compile to a few vector instructions whose loads all miss the cache together. */
#include "storage/base/alloc.h"
#include "storage/base/prefetch.h"
#include "storage/types/zset/node.h"

enum { TIE_PROBES = 8 };

/* Searches ids that only their records can tell apart. Each round fetches several evenly spaced records at
 * once, so a whole leaf of ties waits for memory twice rather than six times. */
static unsigned count_ties_below(const struct ztree *tree, const record_id *ids, unsigned count,
                                 const struct zset_bound *bound)
{
    /* Timestamps and counters mostly arrive in order. */
    if (count > TIE_PROBES && zset_is_below(ztree_item(tree, ids[count - 1]), bound))
        return count;

    unsigned low = 0, high = count;
    while (low < high) {
        unsigned stride = (high - low + TIE_PROBES - 1) / TIE_PROBES;
        for (unsigned i = low + stride - 1; i < high; i += stride)
            pool_prefetch(&tree->table.pool, ids[i]);
        for (unsigned i = low + stride - 1; i < high; i += stride) {
            if (zset_is_below(ztree_item(tree, ids[i]), bound))
                low = i + 1;
            else
                high = i;
        }
    }
    return low;
}

static inline void prefetch_node(const void *node, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        prefetch_line((const char *)node + offset);
    prefetch_line((const char *)node + size - 1);
}

/* The last child whose first item is below the bound, or else the first child. */
static unsigned choose_child(const struct ztree *tree, const struct branch *branch,
                             const struct zset_bound *bound)
{
    if (bound->kind == BOUND_MEMBER)
        return count_ties_below(tree, branch->first_ids + 1, branch->width - 1, bound);

    double score = bound->item.score;
    unsigned slot = 0;
    for (unsigned span = branch->width; span > 1; span -= span / 2)
        slot += branch->first_scores[slot + span / 2] < score ? span / 2 : 0;

    unsigned ties = 0;
    while (slot + ties + 1 < branch->width && branch->first_scores[slot + ties + 1] == score)
        ties++;
    return ties ? slot + count_ties_below(tree, branch->first_ids + slot + 1, ties, bound) : slot;
}

static void descend(struct path *path, const struct ztree *tree, const struct zset_bound *bound)
{
    void *node = tree->root;
    unsigned count = tree->count;
    for (unsigned level = tree->height; level-- > 0;) {
        struct branch *branch = node;
        /* The lowest branches are too many to stay in the nearest caches. */
        if (level == 0)
            prefetch_node(branch, offsetof(struct branch, first_ids));
        unsigned slot = choose_child(tree, branch, bound);
        path->branches[level] = branch;
        path->slots[level] = slot;
        count = branch->counts[slot];
        node = branch->children[slot];
    }
    prefetch_node(node, sizeof(struct leaf));
    path->leaf = node;
    path->count = count;
}

unsigned path_count_below(const struct path *path, const struct ztree *tree, const struct zset_bound *bound)
{
    const struct leaf *leaf = path->leaf;
    if (bound->kind == BOUND_MEMBER)
        return count_ties_below(tree, leaf->ids, path->count, bound);

    int32_t prefix = score_prefix(bound->item.score);
    int count = (int)path->count, lower = 0, ties = 0;
    for (int i = 0; i < ZTREE_LEAF_ITEMS; i++) {
        lower += (i < count) & (leaf->prefixes[i] < prefix);
        ties += (i < count) & (leaf->prefixes[i] == prefix);
    }
    return (unsigned)lower + count_ties_below(tree, leaf->ids + lower, (unsigned)ties, bound);
}

void path_to_bound(struct path *path, const struct ztree *tree, const struct zset_bound *bound)
{
    descend(path, tree, bound);
    path->index = path_count_below(path, tree, bound);
}

void path_to_record(struct path *path, const struct ztree *tree, struct record record)
{
    descend(path, tree, &(struct zset_bound){ztree_record_item(record), BOUND_ITEM, .after_equal = true});
    const record_id *ids = path->leaf->ids;
    int count = (int)path->count, place = 0;
    for (int i = 0; i < ZTREE_LEAF_ITEMS; i++)
        place |= -((i < count) & (ids[i] == record.id)) & (i + 1);
    CHECK(place > 0);
    path->index = (unsigned)place - 1;
}

void path_to_rank(struct path *path, const struct ztree *tree, size_t rank)
{
    void *node = tree->root;
    size_t count = tree->count;
    for (unsigned level = tree->height; level-- > 0;) {
        struct branch *branch = node;
        unsigned slot = 0;
        /* Counting from the nearer end makes the top of a ranking as cheap as its bottom. */
        if (rank < count / 2) {
            for (; rank >= branch->counts[slot]; slot++)
                rank -= branch->counts[slot];
        } else {
            size_t from_end = count - rank;
            for (slot = branch->width - 1; from_end > branch->counts[slot]; slot--)
                from_end -= branch->counts[slot];
            rank = branch->counts[slot] - from_end;
        }
        path->branches[level] = branch;
        path->slots[level] = slot;
        count = branch->counts[slot];
        node = branch->children[slot];
    }
    path->leaf = node;
    path->count = (unsigned)count;
    path->index = (unsigned)rank;
}

static size_t rank_of_path(const struct path *path, const struct ztree *tree)
{
    uint32_t rank = path->index;
    for (unsigned level = 0; level < tree->height; level++) {
        const uint32_t *counts = path->branches[level]->counts;
        int slot = (int)path->slots[level];
        for (int i = 0; i < BRANCH_CHILDREN; i++)
            rank += counts[i] & -(uint32_t)(i < slot);
    }
    return rank;
}

size_t ztree_count_below(const struct ztree *tree, const struct zset_bound *bound)
{
    if (tree->count == 0)
        return 0;
    struct path path;
    path_to_bound(&path, tree, bound);
    return rank_of_path(&path, tree);
}

size_t ztree_rank(const struct ztree *tree, struct record record)
{
    struct path path;
    path_to_record(&path, tree, record);
    return rank_of_path(&path, tree);
}

struct ztree_run ztree_run_at(const struct ztree *tree, size_t rank)
{
    CHECK(rank < tree->count);
    struct path path;
    path_to_rank(&path, tree, rank);
    return (struct ztree_run){path.leaf->ids + path.index, path.count - path.index};
}
