#include "storage/types/stream/names.h"

#include <stdlib.h>

#include "storage/base/alloc.h"

static int compare_names(const void *a, const void *b)
{
    return slice_compare(((const struct map_item *)a)->name, ((const struct map_item *)b)->name);
}

struct map_item *stream_names_in_order(const struct map *map)
{
    struct map_item *items = mem_alloc((map_count(map) + 1) * sizeof *items);
    size_t count = 0;
    for (struct map_item item = {0}; map_next(map, &item);)
        items[count++] = item;
    qsort(items, count, sizeof *items, compare_names);
    return items;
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
