/* The sorted set against a sorted array. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "storage/base/random.h"
#include "storage/types/limits.h"
#include "storage/types/zset/tree.h"
#include "storage/value.h"

enum { MEMBERS = 4000, NAME_BYTES = 32 };

static char names[MEMBERS][NAME_BYTES];
static struct zset_item model[MEMBERS];
static size_t model_count;
static struct entry set;

static void setup(void)
{
    random_seed(7);
    keyed_hash_seed(7);
    type_limits.zset_max_listpack_entries = 200;
    type_limits.zset_max_listpack_value = 64;
    /* Some names agree for more than the eight bytes that sorting looks at first. */
    for (int i = 0; i < MEMBERS; i++)
        snprintf(names[i], NAME_BYTES, i % 3 ? "m%d" : "a-long-shared-prefix-%d", i);
    entry_init_detached(&set, TYPE_ZSET);
}

static void teardown(void)
{
    entry_discard(&set);
    while (reclaim_step())
        continue;
}

TestSuite(zset, .init = setup, .fini = teardown);

static double varied_score(void)
{
    static const double edges[] = {0, -INFINITY, INFINITY, 127, 128, -128, -129, 0x1p55, -0x1p55, 5e-324};
    if (random_below(10) == 0)
        return edges[random_below(COUNT_OF(edges))];
    double magnitude = (double)(random_next() >> random_below(64));
    return magnitude / (random_below(2) ? 1 : -8);
}

static double equal_score(void)
{
    return 1;
}

static double timestamp_score(void)
{
    return 1.8e12 + (double)random_below(3000);
}

static double rising_score(void)
{
    static double last;
    return ++last;
}

static double falling_score(void)
{
    return -rising_score();
}

static double (*const score_kinds[])(void) = {varied_score, equal_score, timestamp_score, rising_score,
                                              falling_score};

static int compare_items(const void *left, const void *right)
{
    const struct zset_item *a = left, *b = right;
    return a->score != b->score ? (a->score > b->score) - (a->score < b->score)
                                : slice_compare(a->member, b->member);
}

static size_t model_rank(struct zset_item item)
{
    size_t low = 0, high = model_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_items(&model[middle], &item) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void model_remove(size_t first, size_t count)
{
    model_count -= count;
    memmove(model + first, model + first + count, (model_count - first) * sizeof *model);
}

static void put(struct slice member, double score)
{
    struct zset_slot slot = zset_locate(&set, member);
    if (slot.found)
        model_remove(model_rank((struct zset_item){member, slot.score}), 1);
    zset_put(&set, &slot, score);

    struct zset_item item = {member, score};
    size_t rank = model_rank(item);
    memmove(model + rank + 1, model + rank, (model_count++ - rank) * sizeof *model);
    model[rank] = item;
}

static void check_walks(const struct entry *entry)
{
    CHECK(zset_count(entry) == model_count);
    for (int reverse = 0; reverse <= 1; reverse++) {
        struct zset_walk walk;
        zset_walk_start(&walk, entry, 0, model_count, reverse);
        for (size_t i = 0; i < model_count; i++)
            CHECK(compare_items(zset_walk_next(&walk), &model[reverse ? model_count - 1 - i : i]) == 0);
        CHECK(!zset_walk_next(&walk));
    }
}

static void check_searches(size_t rank)
{
    struct zset_item item = model[rank];
    size_t found_rank;
    double score;
    CHECK(zset_rank(&set, item.member, &found_rank, &score) && found_rank == rank && score == item.score);
    CHECK(zset_count_below_score(&set, score, false) == model_rank((struct zset_item){SLICE(""), score}));
    CHECK(zset_count_below_score(&set, score, true) == model_rank((struct zset_item){SLICE("~"), score}));
    struct zset_walk walk;
    zset_walk_from_score(&walk, &set, score);
    size_t first = model_rank((struct zset_item){SLICE(""), score});
    for (size_t i = first; i < first + 8; i++) {
        const struct zset_item *next = zset_walk_next(&walk);
        CHECK(i < model_count ? compare_items(next, &model[i]) == 0 : !next);
    }
    if (model[0].score == model[model_count - 1].score) {
        CHECK(zset_count_below_member(&set, item.member, false) == rank);
        CHECK(zset_count_below_member(&set, item.member, true) == rank + 1);
    }
}

static void remove_some(size_t longest_run)
{
    size_t first = random_below(model_count), count = 1;
    if (random_below(4)) {
        CHECK(zset_remove(&set, model[first].member));
        CHECK(!zset_remove(&set, model[first].member));
    } else {
        count += random_below(model_count - first < longest_run ? model_count - first : longest_run);
        zset_remove_ranks(&set, first, count);
    }
    model_remove(first, count);
}

/* Grows the set, and then empties it, with changes of both kinds all along. */
static void churn(size_t members, double (*next_score)(void))
{
    for (size_t step = 0; step < 3 * members || model_count > 0; step++) {
        bool growing = step < 3 * members;
        if (model_count > 0 && random_below(20) < (growing ? 1 : 10))
            remove_some(growing ? 3 : members / 30);
        else
            put(slice_of(names[random_below(members)]), next_score());
        if (model_count > 0)
            check_searches(random_below(model_count));
        if (step % (members / 2) == 0)
            check_walks(&set);
    }
    check_walks(&set);
}

Test(zset, a_packed_set_follows_the_model)
{
    for (size_t kind = 0; kind < COUNT_OF(score_kinds); kind++)
        churn(200, score_kinds[kind]);
    cr_assert(!entry_is_boxed(&set) && set.size == 0);
}

Test(zset, a_large_set_follows_the_model)
{
    for (size_t kind = 0; kind < COUNT_OF(score_kinds); kind++)
        churn(MEMBERS, score_kinds[kind]);
    cr_assert(entry_is_boxed(&set));
    cr_assert_eq(ztree_bytes(entry_box(&set)), 512, "an emptied tree is one leaf");
}

Test(zset, sorted_loaded_and_copied_sets_follow_the_model)
{
    static const size_t counts[] = {1, 25, 200, 201, 256, 2561, MEMBERS};
    static struct zset_item items[MEMBERS];
    for (size_t round = 0; round < 3 * COUNT_OF(counts); round++) {
        model_count = counts[round / 3];
        for (size_t i = 0; i < model_count; i++)
            items[i] = model[i] = (struct zset_item){slice_of(names[i]), score_kinds[round % 3]()};
        qsort(model, model_count, sizeof *model, compare_items);
        zset_sort(items, model_count);

        struct entry loaded;
        entry_init_detached(&loaded, TYPE_ZSET);
        zset_load(&loaded, items, model_count);
        cr_assert_eq(entry_is_boxed(&loaded), model_count > 200);
        check_walks(&loaded);

        entry_discard(&set);
        entry_init_copy(&set, &loaded);
        entry_discard(&loaded);
        for (int i = 0; i < 100; i++) {
            put(slice_of(names[random_below(MEMBERS)]), score_kinds[round % 3]());
            check_searches(random_below(model_count));
        }
        check_walks(&set);
    }
}

Test(zset, the_tree_takes_under_eleven_bytes_a_member)
{
    for (size_t kind = 0; kind < COUNT_OF(score_kinds); kind++) {
        entry_discard(&set);
        entry_init_detached(&set, TYPE_ZSET);
        for (uint64_t i = 1; i <= 8000; i++) {
            uint64_t name = random_next();
            struct zset_slot slot = zset_locate(&set, (struct slice){(const char *)&name, sizeof name});
            zset_put(&set, &slot, score_kinds[kind]());
            if (i >= 4000)
                CHECK(ztree_bytes(entry_box(&set)) < 11 * i);
        }
    }
}
