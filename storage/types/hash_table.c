#include "storage/types/hash_table.h"

#include "storage/base/alloc.h"

/* A wide heap is shallow, and every level that a node moves costs a write to some record. */
enum { HEAP_CHILDREN = 4, HEAP_CAPACITY_KEPT = 16, POSITION_BYTES = sizeof(uint32_t) };

struct [[gnu::packed]] hash_deadline {
    int64_t deadline_ms;
    record_id id;
};

static bool is_timed(struct record record)
{
    return record.data[0];
}

static size_t position_of(struct record record)
{
    return load_u32(record.data + record.size - POSITION_BYTES);
}

/* The heap. */

static void heap_put(struct hash_table *table, size_t position, struct hash_deadline node)
{
    struct record record = table_get(&table->fields, node.id);
    memcpy(record.data + record.size - POSITION_BYTES, &(uint32_t){(uint32_t)position}, POSITION_BYTES);
    table->heap[position] = node;
}

/* Puts `node` where it belongs, starting from the hole at `position`. */
static void heap_settle(struct hash_table *table, size_t position, struct hash_deadline node)
{
    const struct hash_deadline *heap = table->heap;
    while (position > 0) {
        size_t parent = (position - 1) / HEAP_CHILDREN;
        if (heap[parent].deadline_ms <= node.deadline_ms)
            break;
        heap_put(table, position, heap[parent]);
        position = parent;
    }
    for (size_t first; (first = position * HEAP_CHILDREN + 1) < table->heap_count;) {
        size_t earliest = first;
        for (size_t child = first + 1; child < first + HEAP_CHILDREN && child < table->heap_count; child++) {
            if (heap[child].deadline_ms < heap[earliest].deadline_ms)
                earliest = child;
        }
        if (heap[earliest].deadline_ms >= node.deadline_ms)
            break;
        heap_put(table, position, heap[earliest]);
        position = earliest;
    }
    heap_put(table, position, node);
}

static void heap_add(struct hash_table *table, record_id id, int64_t deadline_ms)
{
    ARRAY_RESERVE(table->heap, table->heap_capacity, table->heap_count + 1);
    heap_settle(table, table->heap_count++, (struct hash_deadline){deadline_ms, id});
}

static void heap_remove(struct hash_table *table, size_t position)
{
    if (position != --table->heap_count)
        heap_settle(table, position, table->heap[table->heap_count]);
    if (table->heap_capacity > HEAP_CAPACITY_KEPT && table->heap_count < table->heap_capacity / 4) {
        table->heap_capacity /= 3; /* The allocator would keep a block that is still half used. */
        table->heap = mem_realloc(table->heap, table->heap_capacity * sizeof *table->heap);
    }
}

/* Recurses no deeper than the heap. */
static size_t count_due_from(const struct hash_table *table, size_t position, int64_t now_ms)
{
    if (position >= table->heap_count || table->heap[position].deadline_ms >= now_ms)
        return 0;
    size_t due = 1;
    for (size_t child = 1; child <= HEAP_CHILDREN; child++)
        due += count_due_from(table, position * HEAP_CHILDREN + child, now_ms);
    return due;
}

size_t hash_table_count_due(const struct hash_table *table, int64_t now_ms)
{
    return count_due_from(table, 0, now_ms);
}

int64_t hash_table_next_deadline(const struct hash_table *table)
{
    return table->heap_count ? table->heap[0].deadline_ms : NO_DEADLINE;
}

bool hash_table_earliest(const struct hash_table *table, struct hash_item *item)
{
    if (table->heap_count)
        hash_table_read(table, table_get(&table->fields, table->heap[0].id), item);
    return table->heap_count;
}

/* The fields. */

struct hash_table *hash_table_new(size_t count)
{
    struct hash_table *table = mem_zalloc_movable(sizeof *table);
    table_init(&table->fields, (struct table_layout){.prefix = 1, .sized = true, .mixes_sizes = true});
    table_reserve(&table->fields, count);
    return table;
}

void hash_table_read(const struct hash_table *table, struct record record, struct hash_item *item)
{
    item->field = table_key(&table->fields, record);
    item->value.data = item->field.data + item->field.len;
    item->value.len = (size_t)(record.data + record.size - item->value.data);
    item->deadline_ms = NO_DEADLINE;
    item->place = item->next_place = record.id;
    if (is_timed(record)) {
        item->value.len -= POSITION_BYTES;
        item->deadline_ms = table->heap[position_of(record)].deadline_ms;
    }
}

void hash_table_add(struct hash_table *table, struct slice field, uint64_t hash, struct slice value,
                    int64_t deadline_ms)
{
    bool timed = deadline_ms != NO_DEADLINE;
    size_t tail = value.len + (timed ? POSITION_BYTES : 0);
    struct record record = table_insert(&table->fields, field, hash, tail);
    record.data[0] = (char)timed;
    slice_copy(record.data + record.size - tail, value);
    if (timed)
        heap_add(table, record.id, deadline_ms);
}

static struct record record_to_change(const struct hash_table *table, const struct hash_item *item)
{
    table_before_change(&table->fields, (record_id)item->place);
    return table_get(&table->fields, (record_id)item->place);
}

void hash_table_set_value(struct hash_table *table, const struct hash_item *item, struct slice value)
{
    struct record record = record_to_change(table, item);
    size_t offset = (size_t)(item->value.data - record.data);
    if (value.len != item->value.len) {
        size_t position = is_timed(record) ? position_of(record) : 0;
        size_t size = record.size - item->value.len + value.len;
        record = table_resize(&table->fields, record, keyed_hash(item->field), size, offset);
        if (is_timed(record))
            heap_put(table, position, (struct hash_deadline){item->deadline_ms, record.id});
    }
    slice_copy(record.data + offset, value);
}

void hash_table_set_deadline(struct hash_table *table, const struct hash_item *item, int64_t deadline_ms)
{
    struct record record = record_to_change(table, item);
    bool timed = deadline_ms != NO_DEADLINE;
    if (timed && is_timed(record)) {
        heap_settle(table, position_of(record), (struct hash_deadline){deadline_ms, record.id});
    } else if (timed) {
        record.data[0] = true;
        record = table_resize(&table->fields, record, keyed_hash(item->field), record.size + POSITION_BYTES,
                              record.size);
        heap_add(table, record.id, deadline_ms);
    } else if (is_timed(record)) {
        heap_remove(table, position_of(record));
        record.data[0] = false;
        table_resize(&table->fields, record, keyed_hash(item->field), record.size - POSITION_BYTES,
                     record.size);
    }
}

void hash_table_remove(struct hash_table *table, const struct hash_item *item)
{
    struct record record = record_to_change(table, item);
    if (is_timed(record))
        heap_remove(table, position_of(record));
    table_remove(&table->fields, record.id, keyed_hash(item->field));
}

/* The keyspace's view. */

void *hash_table_copy(const void *box, [[maybe_unused]] unsigned form)
{
    const struct hash_table *table = box;
    const struct table *fields = &table->fields;
    struct hash_table *copy = hash_table_new(table_count(fields));
    for (struct record record = table_next(fields, 0); record.id; record = table_next(fields, record.id)) {
        struct hash_item item;
        hash_table_read(table, record, &item);
        hash_table_add(copy, item.field, keyed_hash(item.field), item.value, item.deadline_ms);
    }
    return copy;
}

bool hash_table_release(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct hash_table *table = box;
    if (!table_release(&table->fields, budget))
        return false;
    mem_free(table->heap);
    mem_free(table);
    return true;
}

size_t hash_table_bytes(const void *box, [[maybe_unused]] unsigned form)
{
    const struct hash_table *table = box;
    return mem_size(table) + table_bytes(&table->fields) + table->heap_capacity * sizeof *table->heap;
}

static void follow_field(void *context, struct record, struct record to)
{
    struct hash_table *table = context;
    if (is_timed(to))
        table->heap[position_of(to)].id = to.id;
}

bool hash_table_defragment(struct entry *hash, struct defrag *defrag, struct defrag_cursor *cursor)
{
    struct hash_table *table = entry_relocate_box(hash, defrag);
    return table_defragment(&table->fields, defrag, cursor, follow_field, table);
}
