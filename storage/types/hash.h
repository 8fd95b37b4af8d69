/* The hash type: fields with values, and optionally deadlines. Its forms:
 *
 *     HASH_PACKED   in the payload, oldest first (see hash_packed.h)        "listpack"
 *     HASH_TIMED    the same with deadlines, earliest first                 "listpackex"
 *     HASH_TABLE    boxed, with a heap of deadlines (see hash_table.h)      "hashtable"
 *
 * It stores deadlines but does not enforce them: a field stays until the caller removes it.
 *
 * Every function takes the hash's entry, which may be detached. To build a hash, call hash_expect() and then
 * hash_add(). Slices that point into a hash are valid until it changes, and must not be stored in it. */
#pragma once

#include "storage/types/name_index.h"
#include "storage/types/sample.h"

enum hash_form { HASH_PACKED, HASH_TIMED, HASH_TABLE };

/* The latest deadline that Redis allows a field, in Unix milliseconds. */
constexpr int64_t HASH_DEADLINE_MAX = (INT64_C(1) << 46) - 1;

/* A handle on one field, valid until the hash changes. */
struct hash_item {
    struct slice field;
    struct slice value;
    int64_t deadline_ms; /* Or NO_DEADLINE. The field is alive up to and including that millisecond. */
    size_t place;
    size_t next_place;
};

size_t hash_count(const struct entry *hash);

bool hash_find(const struct entry *hash, struct slice field, struct hash_item *item);

/* Looks up at most NAME_INDEX_MAX fields together. Returns which were found, and fills in their items. */
name_mask hash_find_group(const struct entry *hash, const struct slice *fields, size_t count,
                          struct hash_item *items);

/* for (struct hash_item item = {}; hash_next(hash, &item);) visits every field. The hash must not change. */
bool hash_next(const struct entry *hash, struct hash_item *item);

/* The field with the earliest deadline. Returns false if none has one. */
bool hash_earliest(const struct entry *hash, struct hash_item *item);

/* That field's deadline, or NO_DEADLINE. */
int64_t hash_next_deadline(const struct entry *hash);

/* How many fields have a deadline before `now_ms`. Takes time in proportion to the answer. */
size_t hash_count_due(const struct entry *hash, int64_t now_ms);

/* Chooses the form for `count` more fields, as HSET does in Redis. */
void hash_expect(struct entry *hash, size_t count);

/* Fills a new hash with `count` pairs at once. Returns false, and changes nothing, unless it is new, the
 * fields are distinct and they suit a small hash. */
bool hash_load(struct entry *hash, const struct slice *pairs, size_t count);

/* Lets the hash hold deadlines, which changes a small one's encoding. It invalidates handles, and
 * must come before hash_set_deadline(). */
void hash_allow_deadlines(struct entry *hash);

/* The field must be absent, and a deadline above zero. */
void hash_add(struct entry *hash, struct slice field, struct slice value, int64_t deadline_ms);

/* Adds the field, or replaces its value and drops its deadline. Returns true if it was added. */
bool hash_put(struct entry *hash, struct slice field, struct slice value);

/* Each of these uses up the handle. */
void hash_set_value(struct entry *hash, const struct hash_item *item, struct slice value);
void hash_set_deadline(struct entry *hash, const struct hash_item *item, int64_t deadline_ms);
void hash_remove(struct entry *hash, const struct hash_item *item);

/* Random picks. */
struct sample_source hash_sample_source(const struct entry *hash);
void hash_item_at(const struct entry *hash, size_t place, struct hash_item *item);

/* nullptr unless the form is HASH_TABLE. Its record ids are places. */
const struct table *hash_table_of(const struct entry *hash);

enum { HASH_PREFETCH_GROUP = 16 };

/* As hash_next() for up to that many fields, whose cache misses overlap. *place starts at zero. Returns how
 * many it gave. */
size_t hash_next_group(const struct entry *hash, size_t *place, struct hash_item items[HASH_PREFETCH_GROUP]);

/* Fetches the first HASH_PREFETCH_GROUP of `count` fields, which lie `step` slices apart. */
void hash_prefetch(const struct entry *hash, const struct slice *fields, size_t count, size_t step);

/* The value of a field that is alive at `now_ms`. */
static inline bool hash_get(const struct entry *hash, struct slice field, int64_t now_ms, struct slice *value)
{
    struct hash_item item;
    if (!hash_find(hash, field, &item) || item.deadline_ms < now_ms)
        return false;
    *value = item.value;
    return true;
}
