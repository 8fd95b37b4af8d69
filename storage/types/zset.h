/* The sorted set: unique members, in order of score and then of their bytes. A member's rank is its place
 * in that order, from 0. Scores are never NaN.
 *
 * A small set is packed into its entry's payload (zset/packed.h). Past the zset-max-listpack limits it
 * becomes a table beside a counted B+tree (zset/tree.h), and stays one. As with sets and hashes (block.h), a
 * few members stay packed even if they are too long for those limits; the set is then "oversized".
 *
 * Members that these functions hand out point into the set, and last until it next changes. Members that
 * are passed in must not point into the set being changed. */
#pragma once

#include "storage/types/sample.h"

struct zset_item {
    struct slice member;
    double score;
};

/* Whether Redis would have the set in its large form, which clients can tell in a few ways. */
bool zset_is_skiplist(const struct entry *entry);

size_t zset_count(const struct entry *entry);

/* Both return false if the member is absent. */
bool zset_score(const struct entry *entry, struct slice member, double *score);
bool zset_rank(const struct entry *entry, struct slice member, size_t *rank, double *score);

/* Looks up many members with their cache misses overlapped. An absent member's score is set to NaN. */
void zset_score_many(const struct entry *entry, struct zset_item *items, size_t count);

/* How many members come before the given score or bytes; with `or_equal`, also those that match. The second
 * is meaningful only while all scores are equal. */
size_t zset_count_below_score(const struct entry *entry, double score, bool or_equal);
size_t zset_count_below_member(const struct entry *entry, struct slice member, bool or_equal);

/* Changing. */

/* Where a member is, so that deciding on its new score and setting it take one lookup. */
struct zset_slot {
    bool found;
    double score; /* If found. */

    struct slice member;
    uint64_t hash;
    size_t position; /* An offset in a packed set, or a record id. */
};

struct zset_slot zset_locate(const struct entry *entry, struct slice member);

/* Adds the slot's member or changes its score. The set must not have changed since zset_locate(). */
void zset_put(struct entry *entry, const struct zset_slot *slot, double score);

/* Leaves the packed form at once if `count` members are too many for it. */
void zset_expect(struct entry *entry, size_t count);

bool zset_remove(struct entry *entry, struct slice member);
void zset_remove_ranks(struct entry *entry, size_t first, size_t count);

/* Reading in bulk. */

/* Reads the members with ranks from `first` to `first + count - 1`, which must exist. */
void zset_read(const struct entry *entry, size_t first, size_t count, struct zset_item *items);

enum { ZSET_WALK_BATCH = 32 };

/* The fields are private. The set must not change during a walk. */
struct zset_walk {
    const struct entry *entry;
    size_t rank; /* The lowest that is still to be read. */
    size_t remaining;
    bool reverse;
    const char *next_packed; /* The item at `rank`, in an upward walk of a packed set. */
    unsigned batch_next, batch_count;
    unsigned batch_limit; /* Grows to ZSET_WALK_BATCH. */
    struct zset_item batch[ZSET_WALK_BATCH];
};

/* Walks the members with ranks from `first` to `first + count - 1`, which must exist: upwards, or from the
 * last of them downwards if `reverse`. */
void zset_walk_start(struct zset_walk *walk, const struct entry *entry, size_t first, size_t count,
                     bool reverse);

/* Walks upwards to the end, from the first member whose score is not below `score`, and starts small. */
void zset_walk_from_score(struct zset_walk *walk, const struct entry *entry, double score);

/* Has a walk that may well be left early read few items ahead at first. */
static inline void zset_walk_start_small(struct zset_walk *walk)
{
    walk->batch_limit = 2;
}

/* Reads the next items into `batch`, for a caller that takes them all at once. False at the end. */
bool zset_walk_refill(struct zset_walk *walk);

/* nullptr at the end. The item is overwritten by later calls, but its member's bytes are not. */
static inline const struct zset_item *zset_walk_next(struct zset_walk *walk)
{
    if (walk->batch_next == walk->batch_count && !zset_walk_refill(walk))
        return nullptr;
    return &walk->batch[walk->batch_next++];
}

/* Random picks. */
struct sample_source zset_sample_source(const struct entry *entry);
struct zset_item zset_sampled(const struct entry *entry, size_t place);

/* A large set's table, for scans, and the item in one of its records. nullptr if packed. */
const struct table *zset_table(const struct entry *entry);
struct zset_item zset_record_item(struct record record);

/* Building in bulk. */

/* Puts items into a sorted set's order. Quick if they are in order already. */
void zset_sort(struct zset_item *items, size_t count);

/* Fills an empty set with copies of `items`, which must be in order and have distinct members. */
void zset_load(struct entry *entry, const struct zset_item *items, size_t count);
