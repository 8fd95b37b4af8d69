#include "storage/types/zset/combine.h"

#include <math.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/types/set.h"
#include "storage/types/zset/item_index.h"

enum {
    BATCH = SET_GROUP_MAX,
    /* Up to this many, comparing a member with each of a packed operand's is quicker than hashing. */
    SCANNED_MEMBERS_MAX = 8,
};

static_assert((int)BATCH <= ITEM_INDEX_BATCH, "an index takes a whole batch");

/* A chain of blocks of text. */
struct spellings {
    struct spellings *older;
    size_t used;
    char text[4080];
};

static bool is_plain_set(const struct operand *operand)
{
    return entry_type(&operand->entry) == TYPE_SET;
}

static bool holds_integers(const struct operand *operand)
{
    return is_plain_set(operand) && entry_form(&operand->entry) == SET_INTEGERS;
}

/* Gives the items copies of their members, which are integers. */
static void keep_spellings(struct spellings **newest, struct zset_item *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct spellings *block = *newest;
        if (!block || block->used + INT_TEXT_MAX > sizeof block->text) {
            block = mem_alloc(sizeof *block);
            block->older = *newest;
            block->used = 0;
            *newest = block;
        }
        slice_copy(block->text + block->used, items[i].member);
        items[i].member.data = block->text + block->used;
        block->used += items[i].member.len;
    }
}

/* Reads an operand of either type in batches. */
struct reader {
    const struct operand *operand;
    size_t done;
    size_t batch_size; /* For a sorted set. */
    struct zset_walk walk;
    struct set_group group;
};

static void reader_start(struct reader *reader, const struct operand *operand)
{
    reader->operand = operand;
    reader->done = 0;
    reader->batch_size = BATCH;
    if (operand->count == 0)
        return;
    if (is_plain_set(operand))
        set_group_start(&reader->group);
    else
        zset_walk_start(&reader->walk, &operand->entry, 0, operand->count, false);
}

/* Returns 0 at the end. The members of an integer set last only until the next batch. */
static size_t reader_next(struct reader *reader, struct zset_item items[BATCH])
{
    if (reader->done == reader->operand->count)
        return 0;
    size_t count = 0;
    if (is_plain_set(reader->operand)) {
        set_next_group(&reader->operand->entry, &reader->group);
        for (; count < reader->group.count; count++)
            items[count] = (struct zset_item){reader->group.members[count], 1};
    } else {
        for (const struct zset_item *item;
             count < reader->batch_size && (item = zset_walk_next(&reader->walk));)
            items[count++] = *item;
    }
    reader->done += count;
    return count;
}

/* Zero times infinity, and the sum of opposite infinities, count as zero. */
static double zero_if_nan(double score)
{
    return isnan(score) ? 0 : score;
}

static double weigh(enum aggregate aggregate, const struct operand *operand, double score)
{
    return aggregate == AGGREGATE_COUNT ? operand->weight : operand->weight * score;
}

static double merge(enum aggregate aggregate, double total, double score)
{
    if (aggregate == AGGREGATE_MIN)
        return score < total ? score : total;
    if (aggregate == AGGREGATE_MAX)
        return score > total ? score : total;
    return zero_if_nan(total + score);
}

static int compare_sizes(const void *a, const void *b)
{
    const struct operand *first = a, *second = b;
    if (first->count != second->count)
        return first->count < second->count ? -1 : 1;
    return first->position < second->position ? -1 : 1;
}

static void sort_smallest_first(const struct combination *combination)
{
    qsort(combination->operands, combination->operand_count, sizeof(struct operand), compare_sizes);
}

/* Merges the operand's weighted scores into the index. */
static void add_to_index(struct item_index *index, struct spellings **spellings, enum aggregate aggregate,
                         const struct operand *operand)
{
    struct reader reader;
    reader_start(&reader, operand);
    struct zset_item items[BATCH], *known[BATCH];
    for (size_t count; (count = reader_next(&reader, items));) {
        for (size_t i = 0; i < count; i++)
            items[i].score = zero_if_nan(weigh(aggregate, operand, items[i].score));
        size_t old_count = index->count;
        item_index_add(index, items, count, known);
        for (size_t i = 0; i < count; i++) {
            if (known[i])
                known[i]->score = merge(aggregate, known[i]->score, items[i].score);
        }
        if (holds_integers(operand))
            keep_spellings(spellings, index->items + old_count, index->count - old_count);
    }
}

static void unite(const struct combination *combination, struct combined *result)
{
    /* Twice the largest operand is room for any two, and bounds the waste when many overlap. */
    size_t total = 0, largest = combination->operands[combination->operand_count - 1].count;
    for (size_t i = 0; i < combination->operand_count; i++)
        total += combination->operands[i].count;
    struct item_index index = {};
    item_index_reserve(&index, total < 2 * largest ? total : 2 * largest);

    for (size_t i = 0; i < combination->operand_count; i++)
        add_to_index(&index, &result->spellings, combination->aggregate, &combination->operands[i]);
    result->items = index.items;
    result->count = index.count;
    index.items = nullptr;
    item_index_free(&index);
}

/* An intersection or a difference: either selects from the first operand by probing the others. */
struct selection {
    const struct combination *combination;
    struct item_index index;
    const struct operand *indexed; /* The packed operand that the index holds, if any. */
    bool index_has_all_others;
};

static void probe_plain_set(const struct operand *operand, struct zset_item *items, size_t count)
{
    struct set_group group;
    group.count = (unsigned)count;
    group.hashed = false;
    for (size_t i = 0; i < count; i++)
        group.members[i] = items[i].member;
    name_mask present = set_contains_group(&operand->entry, &group, set_group_all(&group));
    for (size_t i = 0; i < count; i++)
        items[i].score = present >> i & 1 ? 1 : NAN;
}

static void index_packed(struct selection *selection, const struct operand *operand)
{
    item_index_free(&selection->index);
    item_index_reserve(&selection->index, operand->count);
    struct operand unweighted = {operand->entry, operand->count, .weight = 1};
    add_to_index(&selection->index, &(struct spellings *){nullptr}, AGGREGATE_SUM, &unweighted);
    selection->indexed = operand;
}

/* Gives the same members with the operand's scores, or NaN where it lacks them. */
static void probe(struct selection *selection, const struct operand *operand, const struct zset_item *items,
                  size_t count, struct zset_item found[BATCH])
{
    memcpy(found, items, count * sizeof *items);
    if (is_plain_set(operand)) {
        probe_plain_set(operand, found, count);
        return;
    }
    if (operand != selection->indexed && !entry_is_boxed(&operand->entry) &&
        operand->count > SCANNED_MEMBERS_MAX && count > SCANNED_MEMBERS_MAX)
        index_packed(selection, operand);
    if (operand == selection->indexed)
        item_index_score(&selection->index, found, count);
    else
        zset_score_many(&operand->entry, found, count);
}

/* Keeps those of the first operand's items that all the others have, and returns how many. */
static size_t keep_common(struct selection *selection, struct zset_item *items, size_t count)
{
    const struct combination *combination = selection->combination;
    enum aggregate aggregate = combination->aggregate;
    for (size_t i = 0; i < count; i++)
        items[i].score = zero_if_nan(weigh(aggregate, combination->operands, items[i].score));

    for (size_t other = 1; other < combination->operand_count && count > 0; other++) {
        const struct operand *operand = &combination->operands[other];
        struct zset_item found[BATCH];
        probe(selection, operand, items, count, found);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            /* Unlike in a union, Redis lets a NaN product through to the aggregate here. */
            double score = merge(aggregate, items[i].score, weigh(aggregate, operand, found[i].score));
            items[kept] = (struct zset_item){found[i].member, score};
            kept += !isnan(found[i].score);
        }
        count = kept;
    }
    return count;
}

static size_t keep_not_found(struct zset_item *items, const struct zset_item *found, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        items[kept] = items[i];
        kept += isnan(found[i].score) != 0;
    }
    return kept;
}

/* Keeps those of the first operand's items that none of the others has, and returns how many. */
static size_t keep_unique(struct selection *selection, struct zset_item *items, size_t count)
{
    const struct combination *combination = selection->combination;
    struct zset_item found[BATCH];
    if (selection->index_has_all_others) {
        item_index_score(&selection->index, memcpy(found, items, count * sizeof *items), count);
        return keep_not_found(items, found, count);
    }
    for (size_t other = 1; other < combination->operand_count && count > 0; other++) {
        if (combination->operands[other].count == 0)
            continue;
        probe(selection, &combination->operands[other], items, count, found);
        count = keep_not_found(items, found, count);
    }
    return count;
}

/* Probing many small operands for each member of a large one would take quadratic time, so for a difference
 * they are merged first when that is the lesser work. */
static void consider_merging_others(struct selection *selection, struct spellings **spellings)
{
    enum { PROBES_PER_INSERTION = 2 };

    const struct combination *combination = selection->combination;
    const struct operand *first = combination->operands;
    size_t others = combination->operand_count - 1, other_members = 0;
    for (size_t i = 1; i <= others; i++)
        other_members += combination->operands[i].count;
    if (others < 2 || first->count * others <= other_members * PROBES_PER_INSERTION)
        return;
    item_index_reserve(&selection->index, 1);
    for (size_t i = 1; i <= others; i++)
        add_to_index(&selection->index, spellings, AGGREGATE_COUNT, &combination->operands[i]);
    selection->index_has_all_others = true;
}

static void select_from_first(const struct combination *combination, struct combined *result)
{
    const struct operand *first = combination->operands;
    if (first->count == 0)
        return;
    bool subtracts = combination->operation == COMBINE_DIFFERENCE;
    struct selection selection = {combination};
    if (subtracts)
        consider_merging_others(&selection, &result->spellings);
    result->items = mem_alloc(first->count * sizeof *result->items);

    struct reader reader;
    reader_start(&reader, first);
    for (size_t count; (count = reader_next(&reader, result->items + result->count));) {
        struct zset_item *items = result->items + result->count;
        count = subtracts ? keep_unique(&selection, items, count) : keep_common(&selection, items, count);
        if (holds_integers(first))
            keep_spellings(&result->spellings, items, count);
        result->count += count;
    }
    item_index_free(&selection.index);
}

void zset_combine(const struct combination *combination, struct combined *result)
{
    *result = (struct combined){};
    if (combination->operation != COMBINE_DIFFERENCE)
        sort_smallest_first(combination);
    if (combination->operation == COMBINE_UNION)
        unite(combination, result);
    else
        select_from_first(combination, result);
}

void combined_free(struct combined *result)
{
    mem_free(result->items);
    for (struct spellings *block = result->spellings, *older; block; block = older) {
        older = block->older;
        mem_free(block);
    }
}

size_t zset_count_common(const struct combination *combination, size_t limit)
{
    sort_smallest_first(combination);
    struct selection selection = {combination};
    struct reader reader;
    reader_start(&reader, combination->operands);
    if (limit < BATCH) {
        zset_walk_start_small(&reader.walk);
        reader.batch_size = limit;
    }
    struct zset_item items[BATCH];
    size_t common = 0;
    for (size_t count; common < limit && (count = reader_next(&reader, items));) {
        common += keep_common(&selection, items, count);
        reader.batch_size = reader.done < BATCH ? reader.done : BATCH;
    }
    item_index_free(&selection.index);
    return common < limit ? common : limit;
}
