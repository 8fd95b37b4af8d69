/* The large form of a sorted set: a table finds a member's record, and a counted B+tree keeps the records'
 * ids in order.
 *
 *     record   | score:8 | member |
 *     branch   for each child: its first item's score and id, how many items it holds, and its address
 *     leaf     for each item: the top 32 bits of its score, and its id
 *
 * Searches go to the records only where those scores or prefixes tie. A full leaf shares its items with a
 * sibling before it splits, which keeps the tree under 10 bytes an item. Nodes have no links to parents or
 * neighbours, and a leaf's count is kept by its parent alone.
 *
 * The ztree_ functions change the tree only; the caller adds and removes the table's records. */
#pragma once

#include "storage/table.h"
#include "storage/types/zset/order.h"

#define ZTREE_LAYOUT ((struct table_layout){.prefix = sizeof(double), .mixes_sizes = true})

enum { ZTREE_LEAF_ITEMS = 64 };

struct ztree {
    struct table table; /* First, for table_prefetch_member(). */
    void *root;         /* A leaf if the height is 0; nullptr before the first item. */
    uint32_t count;
    uint32_t height; /* Levels of branches. */
    uint32_t leaf_count;
    uint32_t branch_count;
};

/* Items up to the end of their leaf, valid until the tree changes. */
struct ztree_run {
    const record_id *ids;
    unsigned count;
};

static inline struct zset_item ztree_record_item(struct record record)
{
    struct zset_item item = {{record.data + sizeof(double), record.size - sizeof(double)}};
    memcpy(&item.score, record.data, sizeof(double));
    return item;
}

static inline struct zset_item ztree_item(const struct ztree *tree, record_id id)
{
    return ztree_record_item(table_get(&tree->table, id));
}

static inline void ztree_record_set_score(struct record record, double score)
{
    memcpy(record.data, &score, sizeof score);
}

size_t ztree_count_below(const struct ztree *tree, const struct zset_bound *bound);
size_t ztree_rank(const struct ztree *tree, struct record record);
struct ztree_run ztree_run_at(const struct ztree *tree, size_t rank);

void ztree_insert(struct ztree *tree, struct record record);
void ztree_remove(struct ztree *tree, struct record record);

/* Writes the new score into the record too. */
void ztree_rescore(struct ztree *tree, struct record record, double score);

/* Removes up to `count` items from `rank` on, stopping at the end of a leaf. Returns how many. */
size_t ztree_remove_run(struct ztree *tree, size_t rank, size_t count, record_id removed[ZTREE_LEAF_ITEMS]);

/* Adds a leaf's worth of items or fewer, which are in order and follow all that the tree holds. */
void ztree_append(struct ztree *tree, const record_id *ids, const struct zset_item *items, size_t count);

/* Frees nodes, as table_release() does. It does not read the table. */
bool ztree_release(struct ztree *tree, size_t *budget);

/* Heap bytes of the nodes. */
size_t ztree_bytes(const struct ztree *tree);

/* As value_ops.defragment, for the table and the nodes. */
bool ztree_defragment(struct ztree *tree, struct defrag *defrag, struct defrag_cursor *cursor);
