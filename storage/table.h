/* The hash table behind the keyspace and every large hash, set and sorted set. It owns its records:
 *
 *     sized layout     | prefix | key length (varint) | key | tail |
 *     unsized layout   | prefix | key |
 *
 * The prefix and tail are the caller's. The top bits of a key's keyed_hash() pick a segment in the
 * directory, the next bits a bucket in it, and the lowest byte is the key's tag. A bucket is one cache line
 * of 12 tags and record ids. Each segment grows, splits, shrinks and merges by itself, so no change
 * rehashes more than a few thousand records, and a record costs 6 to 9 bytes.
 *
 * Records keep their ids while others come and go. One thread at a time may use a table. */
#pragma once

#include "storage/base/keyed_hash.h"
#include "storage/base/number.h"
#include "storage/guard.h"
#include "storage/pool.h"

struct table_layout {
    uint8_t prefix;
    bool sized;
    bool mixes_sizes; /* Denser, but adding or resizing a record may move the others: see pool.h. */
};

struct table {
    struct table_segment *directory;
    struct pool pool;
    size_t index_bytes;
    uint32_t deepest_segments; /* How many segments need the directory's full depth. */
    uint8_t depth;             /* The directory has 2^depth places. */
    struct table_layout layout;
    struct guard *guard;
};

/* SCAN cursors are positions in hash space, below 2^TABLE_CURSOR_BITS. */
enum { TABLE_CURSOR_BITS = 40 };

/* Allocates nothing. The struct may be moved with a plain copy. */
void table_init(struct table *table, struct table_layout layout);
void table_destroy(struct table *table);

/* Destroys the table in slices: frees a block per unit of *budget, and returns true when nothing is left.
 * Once this is called, the table is fit only for further calls to it. */
bool table_release(struct table *table, size_t *budget);

/* Sizes an empty table for `count` records, so that filling it rehashes little. */
void table_reserve(struct table *table, size_t count);

/* `hash` is always keyed_hash(key). A missing key gives a record with id 0. */
struct record table_find(const struct table *table, struct slice key, uint64_t hash);

/* The key must be absent. It is copied in; the prefix and the last `tail` bytes are left to the caller. */
struct record table_insert(struct table *table, struct slice key, uint64_t hash, size_t tail);

/* Changes the size of a record's tail, by giving the whole record's size. As in pool_resize(), only the first
 * `kept` bytes stay, which must include the key. Its id and address may change. */
struct record table_resize(struct table *table, struct record record, uint64_t hash, size_t size,
                           size_t kept);

void table_remove(struct table *table, record_id id, uint64_t hash);

/* The table must not be empty. */
struct record table_random(const struct table *table);

/* Visits the records of a few random buckets: about `wanted` of them, but perhaps none, and no more than a
 * hundred or two. Their cache misses overlap. The table must not be empty, and `visit` must not change it. */
void table_sample(const struct table *table, size_t wanted, void (*visit)(void *context, struct record),
                  void *context);

/* Visits the records of a stretch of hash space from `cursor` on: one bucket's share, or that of as many as
 * can hold `wanted` records. Returns the next cursor,
 * or 0 at the end. A record present throughout a scan is visited exactly once, however the table changes
 * between calls. `visit` must not change the table. */
uint64_t table_scan(const struct table *table, uint64_t cursor, size_t wanted,
                    void (*visit)(void *context, struct record), void *context);

/* To overlap cache misses, call the first for many keys, then the second, and then look them up.
 * The second returns the id of the likely record, or 0. */
void table_prefetch_bucket(const struct table *table, uint64_t hash);
record_id table_prefetch_record(const struct table *table, uint64_t hash);

/* False if the key is surely absent, which one bucket shows for most absent keys. It takes no branch on the
 * answer, so it can sift many keys without mispredictions. */
bool table_may_contain(const struct table *table, uint64_t hash);

struct table_guess {
    const struct table *table;
    uint64_t hash;
    record_id id; /* The answer: the likely record, or 0. */
};

enum { TABLE_GUESSES_MAX = 64 };

/* Guesses the records of many keys, in any tables, with the cache misses overlapped. It reads no record. */
void table_guess_records(struct table_guess *guesses, size_t count);

/* The cursor's stage once table_defragment() has finished. Later ones are for the table's owner. */
enum { DEFRAG_TABLE_DONE = 2 };

/* Returns false if the budget ran out first. `moved` may be nullptr, if nobody else keeps the records' ids.
 */
bool table_defragment(struct table *table, struct defrag *defrag, struct defrag_cursor *cursor,
                      record_moved *moved, void *context);

/* Heap bytes held, not counting the struct itself. */
size_t table_bytes(const struct table *table);

/* Call before writing into a record of a value's table. Resizing and removing do it themselves. */
static inline void table_before_change(const struct table *table, record_id id)
{
    if (unlikely(table->guard))
        guard_before_change(table->guard, &(record_id){id});
}

static inline size_t table_count(const struct table *table)
{
    return table->pool.count;
}

[[gnu::always_inline]] static inline struct record table_get(const struct table *table, record_id id)
{
    return pool_get(&table->pool, id);
}

/* Walks the records in memory order, which is the fastest. Start with 0, and stop at id 0.
 * Records may be removed on the way. */
static inline struct record table_next(const struct table *table, record_id after)
{
    return pool_next(&table->pool, after);
}

[[gnu::always_inline]] static inline struct slice table_key(const struct table *table, struct record record)
{
    const char *key = record.data + table->layout.prefix;
    uint64_t len = record.size - table->layout.prefix;
    if (table->layout.sized)
        key = varint_read(key, &len);
    return (struct slice){key, len};
}
