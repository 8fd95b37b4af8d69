/* Lists against an array of their elements, through every form and with blocks of several sizes. */
#include <criterion/criterion.h>

#include "storage/base/random.h"
#include "storage/types/limits.h"
#include "storage/types/list.h"

enum { MODEL_MAX = 400, TEXT_BYTES = 20000 };

static char text[TEXT_BYTES];
static struct slice model[MODEL_MAX];
static size_t model_count;

/* Few distinct elements, so that removal finds some. Their lengths take one to three bytes to write. */
static struct slice random_element(bool with_long_ones)
{
    static const size_t lengths[] = {0, 1, 3, 12, 40, 127, 128, 700, 17000};
    size_t kinds = with_long_ones ? COUNT_OF(lengths) : 4;
    return (struct slice){text + random_below(3), lengths[random_below(kinds)]};
}

static void model_insert(size_t index, struct slice element)
{
    memmove(&model[index + 1], &model[index], (model_count++ - index) * sizeof *model);
    model[index] = element;
}

static void model_delete(size_t index, size_t count)
{
    model_count -= count;
    memmove(&model[index], &model[index + count], (model_count - index) * sizeof *model);
}

static size_t model_remove(enum list_end from, struct slice element, size_t most)
{
    size_t removed = 0;
    for (size_t passed = 0; passed < model_count && removed < most;) {
        size_t index = from == LIST_HEAD ? passed : model_count - 1 - passed;
        if (slice_equal(model[index], element)) {
            model_delete(index, 1);
            removed++;
        } else {
            passed++;
        }
    }
    return removed;
}

static bool matches_model(const struct entry *list)
{
    if (list_count(list) != model_count)
        return false;
    if (model_count == 0)
        return true;
    struct list_walk forward = list_walk_all(list, LIST_HEAD);
    struct list_walk backward = list_walk_all(list, LIST_TAIL);
    for (size_t i = 0; i < model_count; i++) {
        if (!slice_equal(list_walk_next(&forward), model[i]) || !slice_equal(list_at(list, i), model[i]) ||
            !slice_equal(list_walk_next(&backward), model[model_count - 1 - i]))
            return false;
    }
    return slice_equal(list_peek(list, LIST_HEAD), model[0]) &&
           slice_equal(list_peek(list, LIST_TAIL), model[model_count - 1]);
}

static void add_one(struct entry *list, enum list_end end, struct slice element)
{
    list_expect(list, &element, 1);
    if (model_count > 0 && random_below(2)) {
        size_t index = random_below(model_count);
        list_insert(list, index, end, element);
        model_insert(index + (end == LIST_TAIL), element);
    } else {
        list_push(list, end, element);
        model_insert(end == LIST_HEAD ? 0 : model_count, element);
    }
}

static void change_or_remove(struct entry *list, enum list_end end, struct slice element)
{
    size_t index = random_below(model_count);
    size_t choice = random_below(3);
    if (choice == 0) {
        list_expect(list, &element, 1);
        list_set(list, index, element);
        model[index] = element;
    } else if (choice == 1) {
        size_t count = random_below(10) ? 1 : index + 1;
        list_drop(list, end, count);
        model_delete(end == LIST_HEAD ? 0 : model_count - count, count);
    } else {
        size_t most = random_below(4) ? 1 + random_below(3) : SIZE_MAX;
        cr_assert_eq(list_remove(list, end, element, most), model_remove(end, element, most));
    }
    list_settle(list);
}

static void run_against_model(int64_t block_size, bool with_long_ones)
{
    type_limits.list_max_listpack_size = block_size;
    model_count = 0;
    struct entry list;
    entry_init_detached(&list, TYPE_LIST);
    for (int step = 0; step < 1200; step++) {
        enum list_end end = random_below(2) ? LIST_HEAD : LIST_TAIL;
        struct slice element = random_element(with_long_ones);
        size_t percent_adding = step / 200 % 2 ? 40 : 85;
        if (model_count == 0 || (model_count < MODEL_MAX && random_below(100) < percent_adding))
            add_one(&list, end, element);
        else
            change_or_remove(&list, end, element);
        if (step % 4 == 0 && !matches_model(&list))
            cr_assert_fail("block size %d, step %d", (int)block_size, step);
    }

    struct entry copy;
    entry_init_copy(&copy, &list);
    entry_discard(&list);
    cr_assert(matches_model(&copy));
    entry_discard(&copy);
}

Test(list, behaves_as_an_array_does)
{
    random_seed(1);
    for (size_t i = 0; i < TEXT_BYTES; i++)
        text[i] = (char)(i < 8 ? '1' + i : random_next());
    const int64_t block_sizes[] = {1, 3, 16, -1, -2};
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++) {
        run_against_model(block_sizes[i], false);
        run_against_model(block_sizes[i], true);
    }
}

Test(list, long_queue_wastes_little_memory)
{
    enum { COUNT = 100000 };
    type_limits.list_max_listpack_size = -2;
    struct slice element = SLICE("twenty bytes of data");
    struct entry list;
    entry_init_detached(&list, TYPE_LIST);
    for (int i = 0; i < 2 * COUNT; i++) {
        list_expect(&list, &element, 1);
        list_push(&list, LIST_HEAD, element);
        if (i >= COUNT)
            list_drop(&list, LIST_TAIL, 1);
    }
    cr_assert_lt(entry_bytes(&list), COUNT * (element.len + 4));

    list_drop(&list, LIST_HEAD, COUNT - 2);
    list_settle(&list);
    cr_assert_eq(entry_form(&list), LIST_INLINE);
    entry_discard(&list);
}
