/* Operations on a large sorted set that involve both its table and its tree. */
#pragma once

#include "storage/types/zset/tree.h"

/* The items must be in order, with distinct members. The table gets room for `expected` members. */
struct ztree *zlarge_new(const struct zset_item *items, size_t count, size_t expected);
struct ztree *zlarge_copy(const struct ztree *from);
bool zlarge_release(struct ztree *tree, size_t *budget);

void zlarge_find(const struct ztree *tree, struct zset_slot *slot);
void zlarge_score_many(const struct ztree *tree, struct zset_item *items, size_t count);

/* Reads the items with ranks from `first` to `first + count - 1`. */
void zlarge_read(const struct ztree *tree, size_t first, size_t count, struct zset_item *items);

void zlarge_put(struct ztree *tree, const struct zset_slot *slot, double score);
void zlarge_remove(struct ztree *tree, const struct zset_slot *slot);
void zlarge_remove_ranks(struct ztree *tree, size_t first, size_t count);
