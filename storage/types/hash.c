#include "storage/types/hash.h"

#include "storage/types/hash_packed.h"
#include "storage/types/hash_table.h"
#include "storage/types/limits.h"
#include "storage/types/table_prefetch.h"

/* Fewer fields are found sooner by a search for each, as any number are where there are tags. */
enum { ONE_PASS_FIELDS_MIN = 8 };

/* nullptr for the small forms. */
static struct hash_table *large_form(const struct entry *hash)
{
    return entry_form(hash) == HASH_TABLE ? entry_box(hash) : nullptr;
}

const struct table *hash_table_of(const struct entry *hash)
{
    const struct hash_table *table = large_form(hash);
    return table ? &table->fields : nullptr;
}

/* Reading. */

size_t hash_count(const struct entry *hash)
{
    const struct hash_table *table = large_form(hash);
    return table ? table_count(&table->fields) : block_count(hash);
}

static bool read_if_found(const struct hash_table *table, struct record record, struct hash_item *item)
{
    if (!record.id)
        return false;
    hash_table_read(table, record, item);
    return true;
}

bool hash_find(const struct entry *hash, struct slice field, struct hash_item *item)
{
    const struct hash_table *table = large_form(hash);
    if (!table)
        return hash_packed_find(hash, field, item);
    return read_if_found(table, table_find(&table->fields, field, keyed_hash(field)), item);
}

bool hash_next(const struct entry *hash, struct hash_item *item)
{
    const struct hash_table *table = large_form(hash);
    if (table)
        return read_if_found(table, table_next(&table->fields, (record_id)item->next_place), item);

    struct packed_hash packed = hash_packed_open(hash);
    if (place_index(item->next_place) == packed.count)
        return false;
    hash_packed_read(packed, item->next_place, item);
    return true;
}

size_t hash_next_group(const struct entry *hash, size_t *place, struct hash_item items[HASH_PREFETCH_GROUP])
{
    size_t count = 0, next = *place;
    const struct hash_table *table = large_form(hash);
    if (table) {
        struct record records[HASH_PREFETCH_GROUP];
        count = table_next_fetched(&table->fields, (record_id)next, records, HASH_PREFETCH_GROUP);
        for (size_t i = 0; i < count; i++) {
            hash_table_read(table, records[i], &items[i]);
            next = records[i].id;
        }
    } else {
        struct packed_hash packed = hash_packed_open(hash);
        for (; count < HASH_PREFETCH_GROUP && place_index(next) < packed.count;
             next = items[count++].next_place)
            hash_packed_read(packed, next, &items[count]);
    }
    *place = next;
    return count;
}

void hash_item_at(const struct entry *hash, size_t place, struct hash_item *item)
{
    const struct hash_table *table = large_form(hash);
    if (table)
        hash_table_read(table, table_get(&table->fields, (record_id)place), item);
    else
        hash_packed_read(hash_packed_open(hash), place, item);
}

struct sample_source hash_sample_source(const struct entry *hash)
{
    struct sample_source source = {hash, hash_count(hash), hash_table_of(hash)};
    if (!source.table)
        source.skip = hash_packed_skip;
    return source;
}

/* Hashes the fields, and fetches their buckets and records. */
static void fetch_fields(const struct table *table, const struct slice *fields, size_t count, size_t step,
                         uint64_t *hashes)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = keyed_hash(fields[i * step]);
        table_prefetch_bucket(table, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        table_prefetch_contents(table, hashes[i]);
}

void hash_prefetch(const struct entry *hash, const struct slice *fields, size_t count, size_t step)
{
    const struct table *table = hash_table_of(hash);
    uint64_t hashes[HASH_PREFETCH_GROUP];
    if (table && count > 1 && table_count(table) >= TABLE_PREFETCH_COUNT_MIN)
        fetch_fields(table, fields, count < HASH_PREFETCH_GROUP ? count : HASH_PREFETCH_GROUP, step, hashes);
}

name_mask hash_find_group(const struct entry *hash, const struct slice *fields, size_t count,
                          struct hash_item *items)
{
    name_mask found = 0;
    const struct hash_table *table = large_form(hash);
    if (entry_form(hash) == HASH_PACKED && count >= ONE_PASS_FIELDS_MIN)
        return hash_packed_find_group(hash, fields, count, items);
    if (!table || count == 1) {
        for (size_t i = 0; i < count; i++)
            found |= (name_mask)hash_find(hash, fields[i], &items[i]) << i;
        return found;
    }

    uint64_t hashes[NAME_INDEX_MAX];
    fetch_fields(&table->fields, fields, count, 1, hashes);
    for (size_t i = 0; i < count; i++)
        found |= (name_mask)read_if_found(table, table_find(&table->fields, fields[i], hashes[i]), &items[i])
                 << i;
    return found;
}

/* Deadlines. */

bool hash_earliest(const struct entry *hash, struct hash_item *item)
{
    const struct hash_table *table = large_form(hash);
    if (table)
        return hash_table_earliest(table, item);
    item->next_place = 0;
    return entry_form(hash) == HASH_TIMED && hash_next(hash, item) && item->deadline_ms != NO_DEADLINE;
}

int64_t hash_next_deadline(const struct entry *hash)
{
    if (likely(entry_form(hash) == HASH_PACKED))
        return NO_DEADLINE;
    if (entry_form(hash) == HASH_TABLE)
        return hash_table_next_deadline(entry_box(hash));
    struct hash_item item;
    return hash_earliest(hash, &item) ? item.deadline_ms : NO_DEADLINE;
}

size_t hash_count_due(const struct entry *hash, int64_t now_ms)
{
    if (entry_form(hash) == HASH_PACKED)
        return 0;
    if (entry_form(hash) == HASH_TABLE)
        return hash_table_count_due(entry_box(hash), now_ms);

    size_t due = 0;
    for (struct hash_item item = {}; hash_next(hash, &item) && item.deadline_ms < now_ms;)
        due++;
    return due;
}

void hash_allow_deadlines(struct entry *hash)
{
    if (entry_form(hash) == HASH_PACKED)
        hash_packed_make_timed(hash);
}

/* Writing. */

static struct hash_table *table_from_block(const struct entry *hash, size_t count)
{
    struct hash_table *table = hash_table_new(count > block_count(hash) ? count : block_count(hash));
    for (struct hash_item item = {}; hash_next(hash, &item);)
        hash_table_add(table, item.field, keyed_hash(item.field), item.value, item.deadline_ms);
    return table;
}

static void adopt_table(struct entry *hash, struct hash_table *table)
{
    entry_set_box(hash, table);
    entry_set_form(hash, HASH_TABLE);
}

void hash_expect(struct entry *hash, size_t count)
{
    if (!large_form(hash) && (int64_t)count > type_limits.hash_max_listpack_entries)
        adopt_table(hash, table_from_block(hash, count));
}

bool hash_load(struct entry *hash, const struct slice *pairs, size_t count)
{
    if (hash->size > 0 || entry_form(hash) != HASH_PACKED)
        return false;
    unsigned header = block_admit_all(pairs, count, 2, type_limits.hash_max_listpack_entries,
                                      type_limits.hash_max_listpack_value);
    if (!header)
        return false;
    hash_packed_load(hash, pairs, count);
    block_set_header(hash, header);
    return true;
}

static bool is_long(struct slice text)
{
    return (int64_t)text.len > type_limits.hash_max_listpack_value;
}

void hash_add(struct entry *hash, struct slice field, struct slice value, int64_t deadline_ms)
{
    if (!large_form(hash) && !block_admit(hash, block_count(hash) + 1, type_limits.hash_max_listpack_entries,
                                          field.len + value.len, is_long(field) || is_long(value)))
        adopt_table(hash, table_from_block(hash, 0));

    if (deadline_ms != NO_DEADLINE)
        hash_allow_deadlines(hash);
    if (large_form(hash))
        hash_table_add(entry_box(hash), field, keyed_hash(field), value, deadline_ms);
    else
        hash_packed_add(hash, field, value, deadline_ms);
    if (deadline_ms != NO_DEADLINE)
        entry_note_deadline(hash);
}

void hash_set_value(struct entry *hash, const struct hash_item *item, struct slice value)
{
    if (large_form(hash)) {
        hash_table_set_value(entry_box(hash), item, value);
        return;
    }

    size_t growth = value.len > item->value.len ? value.len - item->value.len : 0;
    if (likely(block_admit(hash, block_count(hash), type_limits.hash_max_listpack_entries, growth,
                           is_long(item->field) || is_long(value)))) {
        hash_packed_set_value(hash, item, value);
        return;
    }

    /* The field's name is in the payload that the table replaces, so the table gets the change first. */
    struct hash_table *table = table_from_block(hash, 0);
    struct hash_item moved;
    hash_table_read(table, table_find(&table->fields, item->field, keyed_hash(item->field)), &moved);
    hash_table_set_value(table, &moved, value);
    adopt_table(hash, table);
}

void hash_set_deadline(struct entry *hash, const struct hash_item *item, int64_t deadline_ms)
{
    if (large_form(hash)) {
        hash_table_set_deadline(entry_box(hash), item, deadline_ms);
    } else {
        CHECK(entry_form(hash) == HASH_TIMED);
        hash_packed_set_deadline(hash, item, deadline_ms);
    }
    if (deadline_ms < item->deadline_ms)
        entry_note_deadline(hash);
}

bool hash_put(struct entry *hash, struct slice field, struct slice value)
{
    struct hash_item item;
    struct hash_table *table = large_form(hash);
    if (table) {
        uint64_t field_hash = keyed_hash(field);
        if (!read_if_found(table, table_find(&table->fields, field, field_hash), &item)) {
            hash_table_add(table, field, field_hash, value, NO_DEADLINE);
            return true;
        }
    } else if (!hash_packed_find(hash, field, &item)) {
        hash_add(hash, field, value, NO_DEADLINE);
        return true;
    }
    hash_set_value(hash, &item, value);
    if (unlikely(item.deadline_ms != NO_DEADLINE) && hash_find(hash, field, &item))
        hash_set_deadline(hash, &item, NO_DEADLINE);
    return false;
}

void hash_remove(struct entry *hash, const struct hash_item *item)
{
    if (large_form(hash))
        hash_table_remove(entry_box(hash), item);
    else
        hash_packed_remove(hash, item);
}

/* The keyspace's view. */

static const char *hash_encoding(const struct entry *hash)
{
    if (large_form(hash) || block_is_oversized(hash))
        return "hashtable";
    return entry_form(hash) == HASH_TIMED ? "listpackex" : "listpack";
}

static const struct value_ops hash_ops = {
    .name = "hash",
    .encoding = hash_encoding,
    .copy = hash_table_copy,
    .release = hash_table_release,
    .bytes = hash_table_bytes,
    .defragment = hash_table_defragment,
    .prefetch = table_prefetch_member,
    .next_deadline = hash_next_deadline,
    .guard_offset = offsetof(struct hash_table, fields.guard),
};

VALUE_TYPE(TYPE_HASH, hash_ops)
