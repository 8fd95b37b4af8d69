#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "storage/base/alloc.h"
#include "storage/base/random.h"
#include "storage/table.h"

enum { KEYS = 30000, ABSENT = -1 };

struct model {
    struct table table;
    int tail[KEYS]; /* The size of each key's tail, which is filled with the key's number. */
    int visits[KEYS];
    size_t count;
};

static struct slice key_text(char text[16], int key)
{
    return (struct slice){text, (size_t)snprintf(text, 16, "%d", key)};
}

static struct model *model_new(bool mixes_sizes)
{
    keyed_hash_seed(1);
    random_seed(1);
    struct model *model = mem_zalloc(sizeof *model);
    table_init(&model->table, (struct table_layout){sizeof(int), .sized = true, .mixes_sizes = mixes_sizes});
    for (int key = 0; key < KEYS; key++)
        model->tail[key] = ABSENT;
    return model;
}

static void model_free(struct model *model)
{
    table_destroy(&model->table);
    mem_free(model);
}

/* Covers exact and mixed slots, padded slots of common sizes, edits of long records, and both kinds of heap
 * slot. */
static int random_tail(void)
{
    static const struct {
        int least, spread;
    } long_kinds[] = {{0, 9000}, {300, 20}, {2100, 20}, {0, 260}};
    if (random_below(2000) == 0)
        return UINT16_MAX - 20 + (int)random_below(40);
    size_t kind = random_below(20);
    if (kind >= COUNT_OF(long_kinds))
        return (int)random_below(40);
    return long_kinds[kind].least + (int)random_below((uint64_t)long_kinds[kind].spread);
}

static bool holds(struct record record, struct slice name, int key, int tail)
{
    size_t head = sizeof key + 1 + name.len;
    if (record.size != head + (size_t)tail || memcmp(record.data, &key, sizeof key) != 0)
        return false;
    return tail == 0 || (record.data[head] == (char)key && record.data[record.size - 1] == (char)key);
}

static void set_key(struct model *model, int key, int tail)
{
    char text[16];
    struct slice name = key_text(text, key);
    uint64_t hash = keyed_hash(name);
    struct record record = table_find(&model->table, name, hash);
    int old_tail = model->tail[key];
    if (record.id ? !holds(record, name, key, old_tail) : old_tail != ABSENT)
        cr_assert_fail("key %d differs from the model", key);

    model->count += (size_t)((tail != ABSENT) - (old_tail != ABSENT));
    model->tail[key] = tail;
    if (tail == ABSENT) {
        if (record.id)
            table_remove(&model->table, record.id, hash);
        return;
    }
    if (record.id) {
        size_t head = record.size - (size_t)old_tail;
        size_t kept = random_below(2) ? head : record.size;
        record = table_resize(&model->table, record, hash, head + (size_t)tail, kept);
        if (kept > head && old_tail > 0 && tail > 0 &&
            record.data[head + (size_t)MIN(old_tail, tail) - 1] != (char)key)
            cr_assert_fail("key %d lost its tail", key);
    } else {
        record = table_insert(&model->table, name, hash, (size_t)tail);
        memcpy(record.data, &key, sizeof key);
    }
    memset(record.data + record.size - tail, key, (size_t)tail);
}

static void count_visit(void *context, struct record record)
{
    ((struct model *)context)->visits[load_u32(record.data)]++;
}

static void check_scan(struct model *model)
{
    memset(model->visits, 0, sizeof model->visits);
    uint64_t cursor = 0;
    do
        cursor = table_scan(&model->table, cursor, random_below(2) ? random_below(300) : SIZE_MAX,
                            count_visit, model);
    while (cursor != 0);
    for (int key = 0; key < KEYS; key++) {
        if (model->visits[key] != (model->tail[key] != ABSENT))
            cr_assert_fail("key %d was scanned %d times", key, model->visits[key]);
    }
}

static void grow_and_shrink(bool mixes_sizes)
{
    struct model *model = model_new(mixes_sizes);
    size_t spare = mem_spare();
    const unsigned removal_percent[] = {5, 50, 97, 10, 100};
    for (size_t phase = 0; phase < COUNT_OF(removal_percent); phase++) {
        for (int step = 0; step < 2 * KEYS; step++)
            set_key(model, (int)random_below(KEYS),
                    random_below(100) < removal_percent[phase] ? ABSENT : random_tail());
        cr_assert_eq(table_count(&model->table), model->count);

        memset(model->visits, 0, sizeof model->visits);
        for (struct record record = {}; (record = table_next(&model->table, record.id)).id;)
            count_visit(model, record);
        for (int key = 0; key < KEYS; key++) {
            if (model->visits[key] != (model->tail[key] != ABSENT))
                cr_assert_fail("key %d was walked %d times", key, model->visits[key]);
        }
        check_scan(model);
        struct defrag defrag = {.packs = phase % 2 == 0, .budget = SIZE_MAX};
        cr_assert(table_defragment(&model->table, &defrag, &(struct defrag_cursor){}, nullptr, nullptr));
    }
    model_free(model);
    cr_assert_eq(mem_spare(), spare);
}

Test(table, matches_a_model_while_growing_and_shrinking)
{
    grow_and_shrink(false);
}

Test(table, matches_a_model_when_it_mixes_sizes)
{
    grow_and_shrink(true);
}

Test(table, a_scan_visits_lasting_keys_once_whatever_else_changes)
{
    const int lasting = 500;
    struct model *model = model_new(false);
    for (int key = 0; key < lasting; key++)
        set_key(model, key, 1);

    /* The other keys come and go in waves, which split and merge the segments under the cursor. */
    uint64_t cursor = 0;
    int changes = 0;
    do {
        cursor = table_scan(&model->table, cursor, random_below(60), count_visit, model);
        for (int i = 0; i < 400; i++, changes++)
            set_key(model, lasting + changes % (KEYS - lasting), changes / (KEYS - lasting) % 2 ? ABSENT : 1);
    } while (cursor != 0);

    cr_assert_gt(changes, 2 * KEYS);
    for (int key = 0; key < lasting; key++)
        cr_assert_eq(model->visits[key], 1, "key %d", key);
    model_free(model);
}

Test(table, costs_under_twelve_bytes_a_record_at_every_size)
{
    keyed_hash_seed(2);
    struct table table;
    table_init(&table, (struct table_layout){});
    for (size_t count = 1; count <= 100000; count++) {
        char text[17];
        struct slice name = {text, (size_t)snprintf(text, sizeof text, "%016zu", count)};
        table_insert(&table, name, keyed_hash(name), 0);
        if (count >= 10000 && table_bytes(&table) >= count * (name.len + 12))
            cr_assert_fail("%zu records take %zu bytes", count, table_bytes(&table));
    }
    table_destroy(&table);
}

static void add_numbered(struct table *table, size_t count, size_t tail)
{
    table_init(table, (struct table_layout){.sized = true});
    for (size_t number = 0; number < count; number++) {
        struct slice name = {(const char *)&number, sizeof number};
        memset(table_insert(table, name, keyed_hash(name), tail).data + 1 + name.len, (char)number, tail);
    }
}

Test(table, long_records_of_a_common_size_are_not_padded)
{
    const size_t count = 60000, size = 264; /* A padded slot would have 272 bytes. */
    struct table table;
    add_numbered(&table, count, size - 1 - sizeof(size_t));
    cr_assert_lt(table_bytes(&table), count * (size + 13));
    table_destroy(&table);
}

Test(table, records_of_several_kilobytes_share_pages_once_their_size_is_common)
{
    const size_t count = 20000, size = 2113;
    struct table table;
    add_numbered(&table, count, size - 1 - sizeof(size_t));
    cr_assert_lt(table_bytes(&table), count * (size + 22));
    table_destroy(&table);
}

Test(table, long_records_of_rare_sizes_get_no_pages)
{
    struct table table;
    add_numbered(&table, 2000, 0);
    size_t own_bytes = table_bytes(&table), count = 0;
    for (size_t tail = 300; tail < 8000; tail += 7, count++) {
        struct slice name = {(const char *)&tail, sizeof(uint32_t)};
        own_bytes += table_insert(&table, name, keyed_hash(name), tail).size;
    }
    cr_assert_lt(table_bytes(&table), own_bytes + count * 28);
    table_destroy(&table);
}

/* Bytes for each record beyond its own, with every record replaced `laps` times by one of another size. */
static size_t cost_of_varied_sizes(size_t count, size_t least, size_t most, size_t laps)
{
    struct table table;
    table_init(&table, (struct table_layout){.sized = true, .mixes_sizes = true});
    size_t own_bytes = 0;
    for (uint32_t step = 0; step < count * (1 + laps); step++) {
        uint32_t number = step < count ? step : (uint32_t)random_below(count);
        struct slice name = {(const char *)&number, sizeof number};
        size_t head = 1 + name.len, size = least + random_below(most - least + 1);
        struct record old = table_find(&table, name, keyed_hash(name));
        own_bytes += size - old.size;
        if (old.id)
            table_resize(&table, old, keyed_hash(name), size, head);
        else
            table_insert(&table, name, keyed_hash(name), size - head);
    }
    size_t cost = (table_bytes(&table) - own_bytes) / count;
    table_destroy(&table);
    return cost;
}

Test(table, records_of_varied_sizes_cost_little_at_any_count)
{
    keyed_hash_seed(4);
    random_seed(4);
    static const size_t counts[] = {150, 600, 3000, 20000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        cr_expect_leq(cost_of_varied_sizes(counts[i], 6, 40, 0), 19, "%zu short records", counts[i]);
        cr_expect_leq(cost_of_varied_sizes(counts[i], 10, 300, 0), 24, "%zu longer records", counts[i]);
        cr_expect_leq(cost_of_varied_sizes(counts[i], 6, 40, 9), 25, "%zu replaced short ones", counts[i]);
        cr_expect_leq(cost_of_varied_sizes(counts[i], 600, 2000, 3), 30, "%zu replaced long ones", counts[i]);
    }
}

Test(table, packing_moves_the_last_records_of_a_size_to_a_short_page)
{
    const size_t count = 20000, kept_step = 5000, tail = 500;
    struct table table;
    add_numbered(&table, count, tail);
    for (size_t number = 0; number < count; number++) {
        struct slice name = {(const char *)&number, sizeof number};
        if (number % kept_step != kept_step - 1)
            table_remove(&table, table_find(&table, name, keyed_hash(name)).id, keyed_hash(name));
    }
    struct defrag defrag = {.packs = true, .budget = SIZE_MAX};
    cr_assert(table_defragment(&table, &defrag, &(struct defrag_cursor){}, nullptr, nullptr));
    cr_assert_lt(table.pool.bytes, 20000);
    for (size_t number = kept_step - 1; number < count; number += kept_step) {
        struct slice name = {(const char *)&number, sizeof number};
        struct record record = table_find(&table, name, keyed_hash(name));
        cr_assert_eq(record.size, 1 + name.len + tail);
        cr_assert_eq(record.data[record.size - 1], (char)number);
    }
    table_destroy(&table);
}

Test(table, random_picks_reach_every_record)
{
    struct model *model = model_new(false);
    for (int key = 0; key < 100; key++)
        set_key(model, key, 0);
    for (int pick = 0; pick < 10000; pick++)
        count_visit(model, table_random(&model->table));
    for (int key = 0; key < 100; key++)
        cr_assert(model->visits[key] > 50 && model->visits[key] < 200, "key %d: %d", key, model->visits[key]);
    model_free(model);
}

Test(table, a_large_index_keeps_an_even_load_at_every_size)
{
    keyed_hash_seed(3);
    struct table table;
    table_init(&table, (struct table_layout){});
    for (uint32_t count = 1; count <= 200000; count++) {
        struct slice name = {(const char *)&count, sizeof count};
        table_insert(&table, name, keyed_hash(name), 0);
        if (count >= 50000 && table.index_bytes * 10 > (size_t)count * 78)
            cr_assert_fail("%u records have an index of %zu bytes", count, table.index_bytes);
    }
    table_destroy(&table);
}

Test(table, random_picks_favour_no_part_of_a_large_table)
{
    enum { PARTS = 8, PICKS = 80000 };
    struct model *model = model_new(false);
    for (int key = 0; key < KEYS; key++)
        set_key(model, key, 0);
    int picks[PARTS] = {};
    for (int pick = 0; pick < PICKS; pick++)
        picks[keyed_hash(table_key(&model->table, table_random(&model->table))) >> 61]++;
    for (int part = 0; part < PARTS; part++)
        cr_assert(abs(picks[part] - PICKS / PARTS) < PICKS / PARTS / 15, "part %d: %d", part, picks[part]);
    model_free(model);
}
