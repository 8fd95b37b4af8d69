/* The id tree, a stream's entries and a group's pending list, each against an array. */
#include <criterion/criterion.h>

#include "storage/base/alloc.h"
#include "storage/base/random.h"
#include "storage/types/limits.h"
#include "storage/types/stream/defrag.h"
#include "storage/types/stream/group.h"
#include "storage/types/stream/trim.h"
#include "storage/value.h"

/* Ids are in the order of their numbers, and none is 0-0. */
static struct stream_id id_of(size_t number)
{
    return (struct stream_id){1 + number / 3, number % 3 * 100};
}

static size_t next_present(const bool *present, size_t from, size_t end)
{
    while (from < end && !present[from])
        from++;
    return from;
}

static void release_in_slices(struct stream *stream)
{
    for (size_t budget = 2; !value_ops[TYPE_STREAM]->release(stream, 0, &budget); budget = 2)
        cr_assert_eq(budget, 0);
}

/* Under the sanitizers this moves every block. */
static struct stream *defragment_in_slices(struct stream *stream)
{
    struct entry entry;
    entry_init_detached(&entry, TYPE_STREAM);
    entry_set_box(&entry, stream);
    struct defrag_cursor cursor = {};
    for (int slices = 0; !stream_defragment(&entry, &(struct defrag){.budget = 1}, &cursor); slices++)
        CHECK(slices < 10000);
    stream = stream_of(&entry);
    mem_free(entry.record.data);
    return stream;
}

enum { TREE_IDS = 12000 };

struct numbered {
    struct stream_id id;
    size_t number;
    char padding[104]; /* Few items to a leaf make the tree tall. */
};

static void check_tree(const struct id_tree *tree, const bool *present)
{
    size_t count = 0;
    const struct numbered *item = id_tree_first(tree), *last = nullptr;
    struct id_walk walk = id_walk_from(tree, STREAM_ID_MIN);
    for (size_t number = 0; (number = next_present(present, number, TREE_IDS)) < TREE_IDS;
         number++, count++) {
        CHECK(item && item->number == number && item == id_tree_find(tree, id_of(number)));
        CHECK(walk.item == item);
        id_walk_step(&walk);
        last = item;
        item = id_tree_after(tree, item->id);
    }
    cr_assert(!item && !walk.item);
    cr_assert_eq(id_tree_last(tree), last);
    cr_assert_eq(tree->count, count);
}

static void set_in_tree(struct id_tree *tree, bool *present, size_t number, bool wanted)
{
    if (wanted) {
        bool added;
        ((struct numbered *)id_tree_put(tree, id_of(number), &added))->number = number;
        CHECK(added == !present[number]);
    } else {
        struct numbered removed = {.number = number};
        CHECK(id_tree_remove(tree, id_of(number), &removed) == present[number] && removed.number == number);
    }
    present[number] = wanted;
}

Test(stream, id_tree_follows_a_model_as_it_grows_and_shrinks)
{
    random_seed(1);
    static bool present[TREE_IDS];
    struct id_tree tree;
    struct tally tally = {};
    id_tree_init(&tree, sizeof(struct numbered), &tally);

    static const unsigned percent_added[] = {90, 50, 0, 0, 70, 5};
    for (size_t round = 0; round < COUNT_OF(percent_added); round++) {
        for (size_t i = 0; i < 2 * (size_t)TREE_IDS; i++)
            set_in_tree(&tree, present, random_below(TREE_IDS), random_below(100) < percent_added[round]);
        check_tree(&tree, present);
    }
    for (size_t number = 0; number < TREE_IDS; number++)
        set_in_tree(&tree, present, number, false);
    check_tree(&tree, present);
    cr_assert_eq(tree.height, 0);
    id_tree_clear(&tree);
}

static void count_visit(void *visits, void *item)
{
    ((unsigned *)visits)[((struct numbered *)item)->number]++;
}

Test(stream, relocating_an_id_tree_in_slices_visits_each_item_once)
{
    random_seed(4);
    static bool present[TREE_IDS];
    static unsigned visits[TREE_IDS];
    struct id_tree tree;
    struct tally tally = {};
    id_tree_init(&tree, sizeof(struct numbered), &tally);
    for (size_t i = 0; i < 2 * (size_t)TREE_IDS; i++)
        set_in_tree(&tree, present, random_below(TREE_IDS), true);

    size_t place = 0, slices = 1;
    while (!id_tree_relocate(&tree, &(struct defrag){.budget = 5}, &place, count_visit, visits))
        slices++;
    cr_assert_gt(slices, 100);
    for (size_t number = 0; number < TREE_IDS; number++)
        CHECK(visits[number] == present[number]);
    check_tree(&tree, present);
    id_tree_clear(&tree);
}

Test(stream, id_tree_stays_compact_when_few_items_are_left_behind)
{
    static bool present[TREE_IDS];
    struct id_tree tree;
    struct tally tally = {};
    id_tree_init(&tree, sizeof(struct numbered), &tally);
    for (size_t number = 0; number < TREE_IDS; number++)
        set_in_tree(&tree, present, number, true);
    cr_assert_geq(tree.height, 2);
    cr_assert_lt(tally.bytes, tree.count * sizeof(struct numbered) * 5 / 4);

    for (size_t number = 0; number < TREE_IDS; number++)
        set_in_tree(&tree, present, number, number % 20 == 0);
    check_tree(&tree, present);
    cr_assert_lt(tally.bytes, tree.count * sizeof(struct numbered) * 3);
    id_tree_clear(&tree);
}

enum { ENTRY_IDS = 1500 };

/* Most entries share their names; every seventh has its own. */
static struct stream_fields fields_of(size_t number, struct slice items[4])
{
    static const char filler[300] = "0123456789";
    items[0] = number % 7 ? SLICE("kind") : SLICE("other");
    items[1] = (struct slice){filler, number * 37 % sizeof filler};
    items[2] = SLICE("n");
    items[3] = (struct slice){filler + number % 10, 1};
    return stream_fields_of(items, number % 14 ? 4 : 2);
}

static bool is_entry(struct stream_entry entry, size_t number)
{
    struct slice items[4];
    bool same =
        stream_id_equal(entry.id, id_of(number)) && entry.field_count == fields_of(number, items).count;
    for (size_t i = 0; same && i < entry.field_count; i++) {
        struct slice name, value;
        stream_entry_read(&entry, &name, &value);
        same = slice_equal(name, items[i * 2]) && slice_equal(value, items[i * 2 + 1]);
    }
    return same;
}

static void check_entries(const struct stream *stream, const bool *present)
{
    size_t middle = random_below(ENTRY_IDS), count = 0;
    struct stream_cursor forward = stream_seek(stream, id_of(middle)), backward = forward;
    struct stream_entry entry;
    for (size_t number = middle; number < ENTRY_IDS; number++)
        CHECK(!present[number] || (stream_next(&forward, &entry) && is_entry(entry, number)));
    for (size_t number = middle; number-- > 0;)
        CHECK(!present[number] || (stream_previous(&backward, &entry) && is_entry(entry, number)));
    cr_assert(!stream_next(&forward, &entry) && !stream_previous(&backward, &entry));

    for (size_t number = 0; number < ENTRY_IDS; number++) {
        CHECK(stream_contains(stream, id_of(number)) == present[number]);
        count += present[number];
    }
    cr_assert_eq(stream->length, count);
    size_t first = next_present(present, 0, ENTRY_IDS);
    cr_assert(stream_id_equal(stream->first_id, count ? id_of(first) : STREAM_ID_MIN));
}

static void trim_randomly(struct stream *stream, bool *present, size_t end)
{
    size_t kept = random_below(200);
    struct stream_trim trim = {
        .by = random_below(2) ? STREAM_TRIM_BY_LENGTH : STREAM_TRIM_BY_ID,
        .max_length = kept,
        .min_id = id_of(end > kept ? end - kept : 0),
    };
    uint64_t length = stream->length;
    for (size_t number = 0; (number = next_present(present, number, end)) < end; length--) {
        if (trim.by == STREAM_TRIM_BY_LENGTH ? length <= kept : number + kept >= end)
            break;
        present[number] = false;
    }
    uint64_t expected = stream->length - length;
    cr_assert_eq(stream_trim(stream, &trim).count, expected);
}

Test(stream, entries_follow_a_model_with_blocks_of_any_size)
{
    random_seed(2);
    static const int64_t limits[][2] = {{1, 0}, {5, 400}, {100, 4096}, {0, 0}};
    for (size_t round = 0; round < COUNT_OF(limits); round++) {
        type_limits.stream_node_max_entries = limits[round][0];
        type_limits.stream_node_max_bytes = limits[round][1];
        struct stream *stream = stream_new();
        bool present[ENTRY_IDS] = {};
        for (size_t number = 0; number < ENTRY_IDS; number++) {
            struct slice items[4];
            struct stream_fields fields = fields_of(number, items);
            stream_append(stream, id_of(number), &fields);
            present[number] = true;

            size_t victim = number - random_below(number < 30 ? number + 1 : 30);
            if (random_below(2)) {
                CHECK(stream_delete(stream, id_of(victim)) == present[victim]);
                present[victim] = false;
            }
            if (random_below(100) == 0)
                trim_randomly(stream, present, number + 1);
            if (number % 100 == 0)
                check_entries(stream, present);
        }
        struct stream *copy = value_ops[TYPE_STREAM]->copy(stream, 0);
        release_in_slices(stream);
        copy = defragment_in_slices(copy);
        check_entries(copy, present);
        release_in_slices(copy);
    }
}

enum { PENDING_IDS = 600 };

struct delivery {
    struct stream_consumer *owner;
    int64_t ms;
    size_t step;
};

static void check_pending(struct stream_group *group, const bool *present, const struct delivery *model)
{
    size_t count = 0, released = 0;
    int64_t previous_ms = -1;
    size_t previous_step = 0;
    struct stream_id place = STREAM_ID_MIN;
    for (const struct stream_pending *pending; (pending = stream_pending_next_by_age(group, &place));
         count++) {
        size_t number = (size_t)pending->deliveries;
        const struct delivery *expected = &model[number];
        CHECK(present[number] && stream_id_equal(pending->id, id_of(number)));
        CHECK(pending->owner == expected->owner && pending->delivered_ms == expected->ms);
        CHECK(!pending->owner || id_tree_find(&pending->owner->pending, pending->id));
        int64_t ms = pending->owner ? expected->ms : -1;
        CHECK(ms > previous_ms || (ms == previous_ms && expected->step > previous_step));
        previous_ms = ms;
        previous_step = expected->step;
        released += !pending->owner;
    }
    size_t expected_count = 0, owned = 0;
    for (size_t number = 0; number < PENDING_IDS; number++)
        expected_count += present[number];
    for (struct map_item item = {}; map_next(&group->consumers, &item);)
        owned += ((struct stream_consumer *)item.value)->pending.count;
    cr_assert_eq(count, expected_count);
    cr_assert_eq(group->released_count, released);
    cr_assert_eq(owned, count - released);
}

Test(stream, pending_entries_keep_their_owners_and_their_order_of_age)
{
    random_seed(3);
    struct stream *stream = stream_new();
    struct stream_group *group = stream_group_add(stream, SLICE("g"), STREAM_ID_MIN, 0);
    struct stream_consumer *owners[] = {stream_consumer_add(group, SLICE("a"), 0),
                                        stream_consumer_add(group, SLICE("b"), 0), nullptr};
    static bool present[PENDING_IDS];
    static struct delivery model[PENDING_IDS];
    for (size_t step = 1; step <= 10000; step++) {
        size_t number = random_below(PENDING_IDS);
        bool removes = random_below(3) == 0;
        if (removes) {
            CHECK(stream_pending_remove(group, id_of(number)) == present[number]);
        } else {
            struct stream_consumer *owner = owners[random_below(COUNT_OF(owners))];
            model[number] = (struct delivery){owner, owner ? (int64_t)random_below(5) : 0, step};
            stream_pending_assign(group, id_of(number), owner, model[number].ms)->deliveries =
                (int64_t)number;
        }
        present[number] = !removes;
        if (step % 1000 == 0)
            check_pending(group, present, model);
    }

    for (size_t number = 0; number < PENDING_IDS; number++)
        present[number] &= model[number].owner != owners[0];
    stream_consumer_remove(group, owners[0]);
    check_pending(group, present, model);
    stream = defragment_in_slices(stream);
    check_pending(group, present, model);
    release_in_slices(stream);
}

static size_t bytes_of(const struct stream *stream)
{
    return value_ops[TYPE_STREAM]->bytes(stream, 0);
}

Test(stream, its_size_follows_groups_consumers_and_tokens_as_they_come_and_go)
{
    enum { NAMES = 300 };
    type_limits.stream_idmp_duration = 1;
    type_limits.stream_idmp_maxsize = 2;
    struct stream *stream = stream_new();
    idempotency_put(&stream->idempotency, SLICE("p"), SLICE("t"), id_of(0), 0);
    idempotency_sweep(&stream->idempotency, 10000);
    size_t empty_bytes = bytes_of(stream);
    int64_t balance = mem_thread_balance();

    struct stream_group *group = stream_group_add(stream, SLICE("g"), STREAM_ID_MIN, 0);
    for (size_t number = 0; number < NAMES; number++) {
        struct slice name = {(const char *)&number, sizeof number};
        struct stream_consumer *consumer = stream_consumer_add(group, name, 0);
        stream_pending_assign(group, id_of(number), consumer, 0);
        idempotency_put(&stream->idempotency, name, name, id_of(number), 0);
        if (number % 3 == 0)
            stream_consumer_remove(group, consumer);
    }
    double allocated = (double)(mem_thread_balance() - balance);
    cr_assert_gt((double)(bytes_of(stream) - empty_bytes), allocated * 0.9);

    stream_group_remove(stream, group);
    idempotency_sweep(&stream->idempotency, 10000);
    cr_assert_eq(bytes_of(stream), empty_bytes);
    release_in_slices(stream);
    while (reclaim_step())
        continue;
}

Test(stream, an_entry_is_referenced_until_the_last_of_many_groups_lets_go)
{
    enum { GROUPS = 40 };
    random_seed(5);
    struct stream *stream = stream_new();
    struct stream_group *groups[GROUPS];
    for (size_t i = 0; i < GROUPS; i++)
        groups[i] = stream_group_add(stream, (struct slice){(const char *)&i, sizeof i}, STREAM_ID_MAX, 0);
    for (size_t number = 0; number < 200; number++) {
        struct stream_group *holder = groups[random_below(GROUPS)];
        stream_pending_assign(holder, id_of(number), nullptr, 0);
        CHECK(stream_is_referenced(stream, id_of(number)));
        if (number % 2 == 0)
            CHECK(!stream_is_referenced(stream, id_of(number + 1)));
    }
    release_in_slices(stream);
}
