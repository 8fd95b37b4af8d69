/* Names to pointers, for the server's own registries. The map copies the names and does not own the
 * pointers. A zeroed map is empty, and an emptied map holds no memory. One thread at a time may change it. */
#pragma once

#include "storage/table.h"

struct map {
    struct table table;
};

struct map_item {
    struct slice name; /* Valid until the name is removed. */
    void *value;
    record_id id;
};

void *map_get(const struct map *map, struct slice name);

/* Adds the name or replaces its value, which must not be nullptr. Returns the map's own copy of the name. */
struct slice map_put(struct map *map, struct slice name, void *value);

/* Returns the removed value, or nullptr. */
void *map_remove(struct map *map, struct slice name);

/* The same, but the map keeps a little memory when it becomes empty, until map_clear(). This is for a map
 * that lasts, and whose only name may come and go all the time. */
void *map_vacate(struct map *map, struct slice name);

void map_clear(struct map *map);

/* for (struct map_item item = {}; map_next(map, &item);) visits every item. It may remove any of them. */
bool map_next(const struct map *map, struct map_item *item);

static inline size_t map_count(const struct map *map)
{
    return table_count(&map->table);
}
