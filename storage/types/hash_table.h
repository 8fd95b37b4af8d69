/* The large form of a hash, for hash.c. Each field is a record of a table:
 *
 *     | timed:1 | field length (varint) | field | value | position in the heap:4, if timed |
 *
 * Deadlines live in a heap, so the earliest is known at once and expiry never searches the fields.
 * A place is a record id. */
#pragma once

#include "storage/types/hash.h"

struct hash_table {
    struct table fields;
    struct hash_deadline *heap;
    size_t heap_count;
    size_t heap_capacity;
};

/* With room for `count` fields. */
struct hash_table *hash_table_new(size_t count);

void hash_table_read(const struct hash_table *table, struct record record, struct hash_item *item);

/* `hash` is keyed_hash(field). */
void hash_table_add(struct hash_table *table, struct slice field, uint64_t hash, struct slice value,
                    int64_t deadline_ms);
void hash_table_set_value(struct hash_table *table, const struct hash_item *item, struct slice value);
void hash_table_set_deadline(struct hash_table *table, const struct hash_item *item, int64_t deadline_ms);
void hash_table_remove(struct hash_table *table, const struct hash_item *item);

bool hash_table_earliest(const struct hash_table *table, struct hash_item *item);
int64_t hash_table_next_deadline(const struct hash_table *table);
size_t hash_table_count_due(const struct hash_table *table, int64_t now_ms);

/* For value_ops. */
void *hash_table_copy(const void *box, unsigned form);
bool hash_table_release(void *box, unsigned form, size_t *budget);
size_t hash_table_bytes(const void *box, unsigned form);
bool hash_table_defragment(struct entry *hash, struct defrag *defrag, struct defrag_cursor *cursor);
