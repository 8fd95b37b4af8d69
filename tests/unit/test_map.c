/* The map against an array, with so few names that it is often empty or has just one. */
#include "storage/base/random.h"
#include "storage/map.h"

#include <criterion/criterion.h>

enum { NAMES = 4 };

/* Name n is n letters long. */
static struct slice name_of(size_t number)
{
    static const char letters[64] = "aaaa";
    return (struct slice){letters, number};
}

static void check_against(const struct map *map, void *const model[NAMES])
{
    size_t count = 0;
    for (size_t number = 0; number < NAMES; number++) {
        cr_assert_eq(map_get(map, name_of(number)), model[number]);
        count += model[number] != nullptr;
    }
    cr_assert_eq(map_count(map), count);
    for (struct map_item item = {}; map_next(map, &item); count--)
        cr_assert_eq(item.value, model[item.name.len]);
    cr_assert_eq(count, 0);
}

Test(map, agrees_with_an_array)
{
    static char values[100];
    struct map map = {};
    void *model[NAMES] = {};
    random_seed(1);
    for (int step = 0; step < 3000; step++) {
        size_t number = random_below(NAMES);
        if (random_below(2)) {
            model[number] = &values[random_below(sizeof values)];
            cr_assert(slice_equal(map_put(&map, name_of(number), model[number]), name_of(number)));
        } else {
            cr_assert_eq((random_below(2) ? map_remove : map_vacate)(&map, name_of(number)), model[number]);
            model[number] = nullptr;
        }
        check_against(&map, model);
    }
    map_clear(&map);
}

Test(map, a_walk_may_remove_every_item)
{
    struct map map = {};
    for (size_t number = 0; number < NAMES; number++)
        map_put(&map, name_of(number), &map);
    for (struct map_item item = {}; map_next(&map, &item);)
        cr_assert_eq(map_remove(&map, item.name), &map);
    cr_assert_eq(map_count(&map), 0);
}
