/* The set type. Its forms:
 *
 *     SET_INTEGERS   sorted integers in the payload (see intset.h)          "intset"
 *     SET_PACKED     members in the payload, oldest first (see block.h)     "listpack"
 *     SET_TABLE      a boxed table whose records are the members            "hashtable"
 *
 * Every function takes the set's entry, which may be detached. To build a set, call set_expect() and then
 * set_add(). Slices that point into a set are valid until it changes, and must not be added to it. */
#pragma once

#include "storage/types/name_index.h"
#include "storage/types/sample.h"

enum set_form { SET_INTEGERS, SET_PACKED, SET_TABLE };

size_t set_count(const struct entry *set);
bool set_contains(const struct entry *set, struct slice member);

/* Both return whether the set changed. */
bool set_add(struct entry *set, struct slice member);
bool set_remove(struct entry *set, struct slice member);

/* Both return how many of the members changed the set. */
size_t set_add_many(struct entry *set, const struct slice *members, size_t count);
size_t set_remove_many(struct entry *set, const struct slice *members, size_t count);

/* Chooses the form for `count` more members that start with `first`, as SADD does in Redis. */
void set_expect(struct entry *set, struct slice first, size_t count);

/* Turns a small set into a table now, with room for `count` members. */
void set_make_table(struct entry *set, size_t count);

/* Fills an empty set with distinct, ascending integers. */
void set_fill_integers(struct entry *set, const int64_t *values, size_t count);

/* Gives a set that Redis would call a "hashtable" the packed form, if its members allow that. */
void set_repack(struct entry *set);

/* nullptr unless the form is SET_TABLE. */
static inline struct table *set_table(const struct entry *set)
{
    return entry_form(set) == SET_TABLE ? entry_box(set) : nullptr;
}

/* Random picks. `text` is where an integer member is spelt. */
struct sample_source set_sample_source(const struct entry *set);
struct slice set_member_at(const struct entry *set, size_t place, char text[INT_TEXT_MAX]);
void set_remove_at(struct entry *set, size_t place);

/* for (struct set_walk walk = {}; set_next(set, &walk);) visits every member. The set must not change. */
struct set_walk {
    struct slice member; /* Valid until the next step. */
    size_t place;
    char text[INT_TEXT_MAX];
};

bool set_next(const struct entry *set, struct set_walk *walk);

/* Bulk work goes in groups, so that the cache misses of many members overlap and each is hashed once.
 * A mask picks members of a group: bit i stands for members[i]. */
enum { SET_GROUP_MAX = NAME_INDEX_MAX };

struct set_group {
    struct slice members[SET_GROUP_MAX];
    uint64_t hashes[SET_GROUP_MAX]; /* Each member's keyed_hash(), once `hashed` is set. */
    unsigned count;
    bool hashed;
    size_t place;
    char texts[SET_GROUP_MAX][INT_TEXT_MAX];
};

/* Fills the group with the first SET_GROUP_MAX of `count` members. */
void set_group_fill(struct set_group *group, const struct slice *members, size_t count);

/* for (set_group_start(&group); set_next_group(set, &group);) visits every member. */
static inline void set_group_start(struct set_group *group)
{
    group->place = 0;
}

bool set_next_group(const struct entry *set, struct set_group *group);

static inline name_mask set_group_all(const struct set_group *group)
{
    return name_mask_first(group->count);
}

/* Which of the members in `mask` are in the set. */
name_mask set_contains_group(const struct entry *set, struct set_group *group, name_mask mask);

/* Add or remove the members in `mask`, and return those that changed the set. */
name_mask set_add_group(struct entry *set, struct set_group *group, name_mask mask);
name_mask set_remove_group(struct entry *set, struct set_group *group, name_mask mask);
