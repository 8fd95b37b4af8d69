#include "storage/types/stream/names.h"

#include "storage/base/alloc.h"
#include "storage/types/zset.h"

void stream_names_in_order(const struct map *map, bool (*selects)(const void *value),
                           void (*visit)(void *context, struct slice name, const void *value), void *context)
{
    /* A sorted set's order is that of the names when the scores are equal, and its sort is by radix. */
    struct zset_item few[16];
    struct zset_item *names =
        map_count(map) <= COUNT_OF(few) ? few : mem_alloc(map_count(map) * sizeof *names);
    size_t count = 0;
    for (struct map_item item = {}; map_next(map, &item);) {
        if (!selects || selects(item.value))
            names[count++] = (struct zset_item){item.name, 0};
    }
    zset_sort(names, count);
    for (size_t i = 0; i < count; i++)
        visit(context, names[i].member, map_get(map, names[i].member));
    if (names != few)
        mem_free(names);
}

bool stream_names_release(struct map *map, record_id *cursor,
                          bool (*release)(void *box, unsigned form, size_t *budget), size_t *budget)
{
    for (struct map_item item = {.id = *cursor}; map_next(map, &item); *cursor = item.id) {
        if (*budget == 0 || !release(item.value, 0, budget))
            return false;
        if (*budget > 0)
            --*budget;
    }
    map_clear(map);
    *cursor = 0;
    return true;
}
