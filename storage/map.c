#include "storage/map.h"

#include "storage/base/alloc.h"
#include "storage/base/random.h"

struct map_lone {
    void *value;
    size_t len;
    char name[];
};

static struct slice lone_name(const struct map *map)
{
    return (struct slice){map->lone->name, map->lone->len};
}

static bool is_lone(const struct map *map, struct slice name)
{
    return map->lone && slice_equal(lone_name(map), name);
}

static bool has_table(const struct map *map)
{
    return table_count(&map->table) > 0;
}

static void *value_of(struct record record)
{
    void *value;
    memcpy(&value, record.data, sizeof value);
    return value;
}

void *map_get(const struct map *map, struct slice name)
{
    if (is_lone(map, name))
        return map->lone->value;
    if (!has_table(map))
        return NULL;
    struct record record = table_find(&map->table, name, keyed_hash(name));
    return record.id ? value_of(record) : NULL;
}

struct slice map_put(struct map *map, struct slice name, void *value)
{
    if (map->count == 0) {
        map->lone = mem_alloc(sizeof *map->lone + name.len);
        map->lone->len = name.len;
        slice_copy(map->lone->name, name);
        map->count = 1;
    }
    if (is_lone(map, name)) {
        map->lone->value = value;
        return lone_name(map);
    }
    map->table.layout.prefix = sizeof value;
    uint64_t hash = keyed_hash(name);
    struct record record = table_find(&map->table, name, hash);
    if (!record.id) {
        record = table_insert(&map->table, name, hash, 0);
        map->count++;
    }
    memcpy(record.data, &value, sizeof value);
    return table_key(&map->table, record);
}

static void *remove_lone(struct map *map)
{
    void *value = map->lone->value;
    mem_free(map->lone);
    map->lone = NULL;
    map->count--;
    return value;
}

void *map_remove(struct map *map, struct slice name)
{
    if (is_lone(map, name))
        return remove_lone(map);
    uint64_t hash = keyed_hash(name);
    struct record record = table_find(&map->table, name, hash);
    if (!record.id)
        return NULL;
    void *value = value_of(record);
    if (table_count(&map->table) == 1)
        table_destroy(&map->table);
    else
        table_remove(&map->table, record.id, hash);
    map->count--;
    return value;
}

struct slice map_random_name(const struct map *map)
{
    if (map->lone && random_below(map->count) == 0)
        return lone_name(map);
    return table_key(&map->table, table_random(&map->table));
}

void map_clear(struct map *map)
{
    mem_free(map->lone);
    table_destroy(&map->table);
    *map = (struct map){0};
}

bool map_next(const struct map *map, struct map_item *item)
{
    if (map->lone && !item->is_past_lone) {
        *item = (struct map_item){lone_name(map), map->lone->value, .is_past_lone = true};
        return true;
    }
    struct record record = table_next(&map->table, item->id);
    if (!record.id)
        return false;
    *item = (struct map_item){table_key(&map->table, record), value_of(record), true, record.id};
    return true;
}
