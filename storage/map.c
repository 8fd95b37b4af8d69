#include "storage/map.h"

static void *value_of(struct record record)
{
    void *value;
    memcpy(&value, record.data, sizeof value);
    return value;
}

void *map_get(const struct map *map, struct slice name)
{
    if (map_count(map) == 0)
        return nullptr;
    struct record record = table_find(&map->table, name, keyed_hash(name));
    return record.id ? value_of(record) : nullptr;
}

struct slice map_put(struct map *map, struct slice name, void *value)
{
    map->table.layout.prefix = sizeof value;
    uint64_t hash = keyed_hash(name);
    struct record record = table_find(&map->table, name, hash);
    if (!record.id)
        record = table_insert(&map->table, name, hash, 0);
    memcpy(record.data, &value, sizeof value);
    return table_key(&map->table, record);
}

void *map_vacate(struct map *map, struct slice name)
{
    uint64_t hash = keyed_hash(name);
    struct record record = table_find(&map->table, name, hash);
    if (!record.id)
        return nullptr;
    void *value = value_of(record);
    table_remove(&map->table, record.id, hash);
    return value;
}

void *map_remove(struct map *map, struct slice name)
{
    void *value = map_vacate(map, name);
    if (value && map_count(map) == 0)
        map_clear(map);
    return value;
}

void map_clear(struct map *map)
{
    table_destroy(&map->table);
}

bool map_next(const struct map *map, struct map_item *item)
{
    struct record record = table_next(&map->table, item->id);
    if (!record.id)
        return false;
    *item = (struct map_item){table_key(&map->table, record), value_of(record), record.id};
    return true;
}
