#include "storage/types/zset/combine.h"

#include <math.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/types/set.h"
#include "storage/types/zset/large.h"

enum { BATCH = SET_GROUP_MAX };

static bool is_plain_set(const struct operand *operand)
{
    return entry_type(&operand->entry) == TYPE_SET;
}

/* Reads an operand of either type in batches. */
struct reader {
    const struct operand *operand;
    size_t done;
    struct zset_walk walk;
    struct set_group group;
};

static void reader_start(struct reader *reader, const struct operand *operand)
{
    reader->operand = operand;
    reader->done = 0;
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
        for (const struct zset_item *item; count < BATCH && (item = zset_walk_next(&reader->walk));)
            items[count++] = *item;
    }
    reader->done += count;
    return count;
}

/* Gives the same members with the operand's scores, or NaN where it lacks them. */
static void probe(const struct operand *operand, const struct zset_item *items, size_t count,
                  struct zset_item found[BATCH])
{
    if (!is_plain_set(operand)) {
        memcpy(found, items, count * sizeof *items);
        zset_score_many(&operand->entry, found, count);
        return;
    }
    struct set_group group;
    group.count = (unsigned)count;
    group.hashed = false;
    for (size_t i = 0; i < count; i++)
        group.members[i] = items[i].member;
    set_mask present = set_contains_group(&operand->entry, &group, set_group_all(&group));
    for (size_t i = 0; i < count; i++)
        found[i] = (struct zset_item){items[i].member, present >> i & 1 ? 1 : NAN};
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

/* Keeps those of the first operand's items that all the others have, and returns how many. */
static size_t keep_common(const struct combination *combination, struct zset_item *items, size_t count)
{
    enum aggregate aggregate = combination->aggregate;
    for (size_t i = 0; i < count; i++)
        items[i].score = zero_if_nan(weigh(aggregate, combination->operands, items[i].score));

    for (size_t other = 1; other < combination->operand_count && count > 0; other++) {
        const struct operand *operand = &combination->operands[other];
        struct zset_item found[BATCH];
        probe(operand, items, count, found);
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

/* Keeps those of the first operand's items that none of the others has, and returns how many. */
static size_t keep_unique(const struct combination *combination, struct zset_item *items, size_t count)
{
    for (size_t other = 1; other < combination->operand_count && count > 0; other++) {
        if (combination->operands[other].count == 0)
            continue;
        struct zset_item found[BATCH];
        probe(&combination->operands[other], items, count, found);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            items[kept] = items[i];
            kept += isnan(found[i].score) != 0;
        }
        count = kept;
    }
    return count;
}

/* An intersection or a difference: either is a selection from the first operand. */
static void filter_first(const struct combination *combination, struct combined *result)
{
    const struct operand *first = combination->operands;
    if (first->count == 0)
        return;
    if (is_plain_set(first) && entry_form(&first->entry) == SET_INTEGERS)
        result->spellings = mem_alloc(first->count * INT_TEXT_MAX);
    char *spelling = result->spellings;
    result->items = mem_alloc(first->count * sizeof *result->items);

    struct reader reader;
    reader_start(&reader, first);
    for (size_t count; (count = reader_next(&reader, result->items + result->count));) {
        struct zset_item *items = result->items + result->count;
        count = combination->operation == COMBINE_INTERSECTION ? keep_common(combination, items, count)
                                                               : keep_unique(combination, items, count);
        for (size_t i = 0; spelling && i < count; i++) {
            slice_copy(spelling, items[i].member);
            items[i].member.data = spelling;
            spelling += items[i].member.len;
        }
        result->count += count;
    }
}

static void add_to_union(struct table *totals, enum aggregate aggregate, const struct operand *operand)
{
    struct reader reader;
    reader_start(&reader, operand);
    struct zset_item items[BATCH];
    for (size_t count; (count = reader_next(&reader, items));) {
        uint64_t hashes[BATCH];
        ztable_hash_many(totals, items, count, hashes);
        for (size_t i = 0; i < count; i++) {
            double score = zero_if_nan(weigh(aggregate, operand, items[i].score));
            struct record record = table_find(totals, items[i].member, hashes[i]);
            if (record.id)
                score = merge(aggregate, ztree_record_item(record).score, score);
            else
                record = table_insert(totals, items[i].member, hashes[i], 0);
            ztree_record_set_score(record, score);
        }
    }
}

static void unite(const struct combination *combination, struct combined *result)
{
    struct table *totals = &result->copies;
    table_reserve(totals, combination->operands[combination->operand_count - 1].count);
    for (size_t i = 0; i < combination->operand_count; i++)
        add_to_union(totals, combination->aggregate, &combination->operands[i]);

    result->items = mem_alloc((table_count(totals) + 1) * sizeof *result->items);
    for (struct record record = table_next(totals, 0); record.id; record = table_next(totals, record.id))
        result->items[result->count++] = ztree_record_item(record);
}

/* Probing many small operands for each member of a large one would take quadratic time, so they are merged
 * into one first when that is the lesser work. */
static void subtract(const struct combination *combination, struct combined *result)
{
    enum { PROBES_PER_INSERTION = 4 };

    const struct operand *first = combination->operands;
    size_t others = combination->operand_count - 1, other_members = 0;
    for (size_t i = 1; i <= others; i++)
        other_members += combination->operands[i].count;
    if (others < 2 || first->count * others <= other_members * PROBES_PER_INSERTION) {
        filter_first(combination, result);
        return;
    }

    struct operand pair[2] = {*first};
    struct entry *merged = &pair[1].entry;
    entry_init_detached(merged, TYPE_SET);
    set_make_table(merged, 0);
    for (size_t other = 1; other <= others; other++) {
        struct reader reader;
        reader_start(&reader, &combination->operands[other]);
        struct zset_item items[BATCH];
        for (size_t count; (count = reader_next(&reader, items));) {
            for (size_t i = 0; i < count; i++)
                pair[1].count += set_add(merged, items[i].member);
        }
    }
    filter_first(&(struct combination){COMBINE_DIFFERENCE, .operands = pair, .operand_count = 2}, result);
    entry_discard(merged);
}

void zset_combine(const struct combination *combination, struct combined *result)
{
    *result = (struct combined){0};
    table_init(&result->copies, ZTREE_LAYOUT);
    if (combination->operation == COMBINE_DIFFERENCE) {
        subtract(combination, result);
        return;
    }
    sort_smallest_first(combination);
    if (combination->operation == COMBINE_UNION)
        unite(combination, result);
    else
        filter_first(combination, result);
}

void combined_free(struct combined *result)
{
    mem_free(result->items);
    mem_free(result->spellings);
    table_destroy(&result->copies);
}

size_t zset_count_common(const struct combination *combination, size_t limit)
{
    sort_smallest_first(combination);
    struct reader reader;
    reader_start(&reader, combination->operands);
    struct zset_item items[BATCH];
    size_t common = 0;
    for (size_t count; common < limit && (count = reader_next(&reader, items));)
        common += keep_common(combination, items, count);
    return common < limit ? common : limit;
}
