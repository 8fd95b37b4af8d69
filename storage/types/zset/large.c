#include "storage/types/zset/large.h"

#include <math.h>

#include "storage/base/alloc.h"

/* Bulk work goes in groups of this size, whose cache misses overlap. */
enum { GROUP = ZTREE_LEAF_ITEMS };

static size_t group_size(size_t remaining)
{
    return remaining < GROUP ? remaining : GROUP;
}

/* Hashes the members, and starts fetching their buckets. */
static void hash_group(const struct table *table, const struct zset_item *items, size_t count,
                       uint64_t *hashes)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = keyed_hash(items[i].member);
        table_prefetch_bucket(table, hashes[i]);
    }
}

static void append_group(struct ztree *tree, const struct zset_item *items, size_t count)
{
    uint64_t hashes[GROUP];
    record_id ids[GROUP];
    hash_group(&tree->table, items, count, hashes);
    for (size_t i = 0; i < count; i++) {
        struct record record = table_insert(&tree->table, items[i].member, hashes[i], 0);
        ztree_record_set_score(record, items[i].score);
        ids[i] = record.id;
    }
    ztree_append(tree, ids, items, count);
}

struct ztree *zlarge_new(const struct zset_item *items, size_t count, size_t expected)
{
    struct ztree *tree = mem_zalloc_movable(sizeof *tree);
    table_init(&tree->table, ZTREE_LAYOUT);
    table_reserve(&tree->table, expected);
    for (size_t done = 0; done < count; done += GROUP)
        append_group(tree, items + done, group_size(count - done));
    return tree;
}

struct ztree *zlarge_copy(const struct ztree *from)
{
    struct ztree *tree = zlarge_new(nullptr, 0, from->count);
    for (size_t done = 0; done < from->count; done += GROUP) {
        struct zset_item items[GROUP];
        size_t count = group_size(from->count - done);
        zlarge_read(from, done, count, items);
        append_group(tree, items, count);
    }
    return tree;
}

bool zlarge_release(struct ztree *tree, size_t *budget)
{
    if (!ztree_release(tree, budget) || !table_release(&tree->table, budget))
        return false;
    mem_free(tree);
    return true;
}

void zlarge_find(const struct ztree *tree, struct zset_slot *slot)
{
    slot->hash = keyed_hash(slot->member);
    struct record record = table_find(&tree->table, slot->member, slot->hash);
    slot->found = record.id != 0;
    slot->position = record.id;
    if (slot->found)
        slot->score = ztree_record_item(record).score;
}

void zlarge_score_many(const struct ztree *tree, struct zset_item *items, size_t count)
{
    /* A smaller table stays in the cache, where searching each bucket twice would only cost time. */
    enum { CACHED_MEMBERS_MAX = 8192 };

    for (size_t done = 0; done < count; done += GROUP) {
        struct zset_item *group = items + done;
        size_t size = group_size(count - done);
        uint64_t hashes[GROUP];
        hash_group(&tree->table, group, size, hashes);
        if (tree->count > CACHED_MEMBERS_MAX) {
            for (size_t i = 0; i < size; i++)
                table_prefetch_record(&tree->table, hashes[i]);
        }
        for (size_t i = 0; i < size; i++) {
            struct record record = table_find(&tree->table, group[i].member, hashes[i]);
            group[i].score = record.id ? ztree_record_item(record).score : NAN;
        }
    }
}

static void read_records(const struct ztree *tree, const record_id *ids, size_t count,
                         struct zset_item *items)
{
    for (size_t i = 0; i < count; i++)
        pool_prefetch(&tree->table.pool, ids[i]);
    for (size_t i = 0; i < count; i++)
        items[i] = ztree_item(tree, ids[i]);
}

void zlarge_read(const struct ztree *tree, size_t first, size_t count, struct zset_item *items)
{
    for (size_t done = 0; done < count;) {
        struct ztree_run run = ztree_run_at(tree, first + done);
        size_t taken = run.count < count - done ? run.count : count - done;
        read_records(tree, run.ids, taken, items + done);
        done += taken;
    }
}

void zlarge_put(struct ztree *tree, const struct zset_slot *slot, double score)
{
    if (slot->found) {
        table_before_change(&tree->table, (record_id)slot->position);
        ztree_rescore(tree, table_get(&tree->table, (record_id)slot->position), score);
        return;
    }
    struct record record = table_insert(&tree->table, slot->member, slot->hash, 0);
    ztree_record_set_score(record, score);
    ztree_insert(tree, record);
}

void zlarge_remove(struct ztree *tree, const struct zset_slot *slot)
{
    record_id id = (record_id)slot->position;
    ztree_remove(tree, table_get(&tree->table, id));
    table_remove(&tree->table, id, slot->hash);
}

void zlarge_remove_ranks(struct ztree *tree, size_t first, size_t count)
{
    while (count > 0) {
        record_id ids[GROUP];
        struct zset_item items[GROUP];
        uint64_t hashes[GROUP];
        size_t removed = ztree_remove_run(tree, first, count, ids);
        read_records(tree, ids, removed, items);
        hash_group(&tree->table, items, removed, hashes);
        for (size_t i = 0; i < removed; i++)
            table_remove(&tree->table, ids[i], hashes[i]);
        count -= removed;
    }
}
