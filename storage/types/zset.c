#include "storage/types/zset.h"

#include <math.h>

#include "storage/base/alloc.h"
#include "storage/types/table_prefetch.h"
#include "storage/types/zset/large.h"
#include "storage/types/zset/packed.h"
#include "storage/value.h"

/* nullptr for a packed set. */
static struct ztree *tree_of(const struct entry *entry)
{
    return entry_is_boxed(entry) ? entry_box(entry) : nullptr;
}

bool zset_is_skiplist(const struct entry *entry)
{
    return entry_is_boxed(entry) || entry_form(entry) == ZPACKED_OVERSIZED;
}

size_t zset_count(const struct entry *entry)
{
    const struct ztree *tree = tree_of(entry);
    return tree ? tree->count : zpacked_count(entry);
}

struct zset_slot zset_locate(const struct entry *entry, struct slice member)
{
    struct zset_slot slot = {.member = member};
    const struct ztree *tree = tree_of(entry);
    if (tree)
        zlarge_find(tree, &slot);
    else
        zpacked_find(entry, &slot);
    return slot;
}

bool zset_score(const struct entry *entry, struct slice member, double *score)
{
    struct zset_slot slot = zset_locate(entry, member);
    *score = slot.score;
    return slot.found;
}

bool zset_rank(const struct entry *entry, struct slice member, size_t *rank, double *score)
{
    struct zset_slot slot = {.member = member};
    const struct ztree *tree = tree_of(entry);
    if (tree) {
        zlarge_find(tree, &slot);
        *rank = slot.found ? ztree_rank(tree, table_get(&tree->table, (record_id)slot.position)) : 0;
    } else {
        *rank = zpacked_find(entry, &slot);
    }
    *score = slot.score;
    return slot.found;
}

void zset_score_many(const struct entry *entry, struct zset_item *items, size_t count)
{
    const struct ztree *tree = tree_of(entry);
    if (tree) {
        zlarge_score_many(tree, items, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!zset_score(entry, items[i].member, &items[i].score))
            items[i].score = NAN;
    }
}

static size_t count_below(const struct entry *entry, const struct zset_bound *bound)
{
    const struct ztree *tree = tree_of(entry);
    if (tree)
        return ztree_count_below(tree, bound);
    size_t rank;
    zpacked_seek_bound(entry, bound, &rank);
    return rank;
}

size_t zset_count_below_score(const struct entry *entry, double score, bool or_equal)
{
    if (isinf(score) && (score > 0) == or_equal)
        return or_equal ? zset_count(entry) : 0;
    return count_below(entry, &(struct zset_bound){{.score = score}, BOUND_SCORE, or_equal});
}

size_t zset_count_below_member(const struct entry *entry, struct slice member, bool or_equal)
{
    return count_below(entry, &(struct zset_bound){{.member = member}, BOUND_MEMBER, or_equal});
}

static void make_large(struct entry *entry, size_t expected)
{
    size_t count = zpacked_count(entry);
    struct zset_item *items = mem_alloc((count + 1) * sizeof *items);
    zpacked_read(zpacked_seek(entry, 0), items, count);
    entry_set_box(entry, zlarge_new(items, count, expected > count ? expected : count));
    mem_free(items);
}

void zset_expect(struct entry *entry, size_t count)
{
    if (!entry_is_boxed(entry) && !zpacked_allows(count, 0, 0))
        make_large(entry, count);
}

void zset_put(struct entry *entry, const struct zset_slot *slot, double score)
{
    struct ztree *tree = tree_of(entry);
    size_t len = slot->member.len;
    if (tree) {
        zlarge_put(tree, slot, score);
    } else if (slot->found || zpacked_admit(entry, zpacked_count(entry) + 1, len, entry->size + len)) {
        zpacked_put(entry, slot, score);
    } else {
        make_large(entry, zpacked_count(entry) + 1);
        struct zset_slot moved = zset_locate(entry, slot->member);
        zlarge_put(entry_box(entry), &moved, score);
    }
}

bool zset_remove(struct entry *entry, struct slice member)
{
    struct zset_slot slot = zset_locate(entry, member);
    if (!slot.found)
        return false;
    struct ztree *tree = tree_of(entry);
    if (tree)
        zlarge_remove(tree, &slot);
    else
        zpacked_remove(entry, slot.position, 1);
    return true;
}

void zset_remove_ranks(struct entry *entry, size_t first, size_t count)
{
    struct ztree *tree = tree_of(entry);
    if (tree)
        zlarge_remove_ranks(tree, first, count);
    else
        zpacked_remove_ranks(entry, first, count);
}

void zset_read(const struct entry *entry, size_t first, size_t count, struct zset_item *items)
{
    const struct ztree *tree = tree_of(entry);
    if (tree)
        zlarge_read(tree, first, count, items);
    else
        zpacked_read(zpacked_seek(entry, first), items, count);
}

const struct table *zset_table(const struct entry *entry)
{
    const struct ztree *tree = tree_of(entry);
    return tree ? &tree->table : nullptr;
}

struct zset_item zset_record_item(struct record record)
{
    return ztree_record_item(record);
}

/* A place in a packed set is an offset in the payload. */
static size_t skip_packed_places(const struct entry *entry, size_t place, size_t count)
{
    return (size_t)(zpacked_skip(entry->payload + place, count) - entry->payload);
}

struct sample_source zset_sample_source(const struct entry *entry)
{
    struct sample_source source = {.entry = entry, .count = zset_count(entry), .table = zset_table(entry)};
    if (!source.table) {
        source.first = (size_t)(zpacked_seek(entry, 0) - entry->payload);
        source.skip = skip_packed_places;
    }
    return source;
}

struct zset_item zset_sampled(const struct entry *entry, size_t place)
{
    const struct ztree *tree = tree_of(entry);
    if (tree)
        return ztree_item(tree, (record_id)place);
    struct zset_item item;
    zpacked_read(entry->payload + place, &item, 1);
    return item;
}

void zset_walk_start(struct zset_walk *walk, const struct entry *entry, size_t first, size_t count,
                     bool reverse)
{
    walk->entry = entry;
    walk->rank = first;
    walk->remaining = count;
    walk->reverse = reverse;
    walk->next_packed = reverse || entry_is_boxed(entry) ? nullptr : zpacked_seek(entry, first);
    walk->batch_next = walk->batch_count = 0;
    walk->batch_limit = ZSET_WALK_BATCH;
}

void zset_walk_from_score(struct zset_walk *walk, const struct entry *entry, double score)
{
    struct zset_bound bound = {{.score = score}, BOUND_SCORE};
    const struct ztree *tree = tree_of(entry);
    zset_walk_start(walk, entry, 0, zset_count(entry), false);
    zset_walk_start_small(walk);
    if (tree)
        walk->rank = ztree_count_below(tree, &bound);
    else
        walk->next_packed = zpacked_seek_bound(entry, &bound, &walk->rank);
    walk->remaining -= walk->rank;
}

bool zset_walk_refill(struct zset_walk *walk)
{
    size_t count = walk->remaining < walk->batch_limit ? walk->remaining : walk->batch_limit;
    if (count == 0)
        return false;
    if (walk->batch_limit < ZSET_WALK_BATCH)
        walk->batch_limit *= 2;
    walk->remaining -= count;
    walk->batch_next = 0;
    walk->batch_count = (unsigned)count;

    if (walk->reverse) {
        zset_read(walk->entry, walk->rank + walk->remaining, count, walk->batch);
        for (size_t low = 0, high = count - 1; low < high; low++, high--) {
            struct zset_item item = walk->batch[low];
            walk->batch[low] = walk->batch[high];
            walk->batch[high] = item;
        }
        return true;
    }
    if (walk->next_packed)
        walk->next_packed = zpacked_read(walk->next_packed, walk->batch, count);
    else
        zset_read(walk->entry, walk->rank, count, walk->batch);
    walk->rank += count;
    return true;
}

void zset_load(struct entry *entry, const struct zset_item *items, size_t count)
{
    if (count == 0)
        return;
    size_t longest = 0, bytes = 0;
    for (size_t i = 0; i < count && zpacked_allows(count, 0, 0); i++) {
        longest = items[i].member.len > longest ? items[i].member.len : longest;
        bytes += items[i].member.len;
    }
    if (zpacked_admit(entry, count, longest, bytes))
        zpacked_load(entry, items, count);
    else
        entry_set_box(entry, zlarge_new(items, count, count));
}

static const char *zset_encoding(const struct entry *entry)
{
    return zset_is_skiplist(entry) ? "skiplist" : "listpack";
}

static void *box_copy(const void *box, [[maybe_unused]] unsigned form)
{
    return zlarge_copy(box);
}

static bool box_release(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    return zlarge_release(box, budget);
}

static size_t box_bytes(const void *box, [[maybe_unused]] unsigned form)
{
    const struct ztree *tree = box;
    return mem_size(tree) + table_bytes(&tree->table) + ztree_bytes(tree);
}

static bool box_defragment(struct entry *zset, struct defrag *defrag, struct defrag_cursor *cursor)
{
    return ztree_defragment(entry_relocate_box(zset, defrag), defrag, cursor);
}

static const struct value_ops zset_ops = {
    .name = "zset",
    .encoding = zset_encoding,
    .copy = box_copy,
    .release = box_release,
    .bytes = box_bytes,
    .defragment = box_defragment,
    .guard_offset = offsetof(struct ztree, table.guard),
    .prefetch = table_prefetch_member,
};

VALUE_TYPE(TYPE_ZSET, zset_ops)
