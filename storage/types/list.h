/* The list type. Its forms:
 *
 *     LIST_INLINE   | count:1 | items | in the payload (see list/items.h)     "listpack"
 *     LIST_BLOCK    boxed: a chain that keeps to one block                    "listpack"
 *     LIST_CHAIN    boxed: a chain of blocks (see list/chain.h)               "quicklist"
 *
 * As in Redis, a command calls list_expect() before it adds elements and list_settle() after it has removed
 * some; only those change the encoding. Every function takes the list's entry, which may be detached.
 * Slices that point into a list are valid until it changes, and must not be added to it. */
#pragma once

#include "storage/entry.h"
#include "storage/types/list/chain.h"

enum list_form { LIST_INLINE, LIST_BLOCK, LIST_CHAIN };

static inline size_t list_count(const struct entry *list)
{
    if (entry_is_boxed(list))
        return ((const struct chain *)entry_box(list))->count;
    return list->size ? (uint8_t)list->payload[0] : 0;
}

void list_expect(struct entry *list, const struct slice *elements, size_t count);
void list_settle(struct entry *list);

/* To build a list of any length in an empty entry, call list_push() between these two. */
void list_start_building(struct entry *list);
void list_finish_building(struct entry *list);

void list_push(struct entry *list, enum list_end end, struct slice element);
void list_push_many(struct entry *list, enum list_end end, const struct slice *elements, size_t count);

/* Indexes count from the head, and the elements that these name must exist. */
struct slice list_peek(const struct entry *list, enum list_end end);
struct slice list_at(const struct entry *list, size_t index);
void list_drop(struct entry *list, enum list_end end, size_t count);
void list_set(struct entry *list, size_t index, struct slice element);

/* Adds an element next to the one at `index`, on its `side`. */
void list_insert(struct entry *list, size_t index, enum list_end side, struct slice element);

/* Removes up to `most` equal elements, those nearest to `from` first. Returns how many. */
size_t list_remove(struct entry *list, enum list_end from, struct slice element, size_t most);

/* The fields are private. The list must not change during a walk. */
struct list_walk {
    const char *at;
    const char *stop; /* Where the current run of items ends, in the direction of the walk. */
    const struct list_block *block;
    bool backward;
};

/* Starts at the element at `index`. The caller counts its steps, and must stop at the list's end. */
struct list_walk list_walk_from(const struct entry *list, size_t index, enum list_end towards);

static inline struct slice list_walk_next(struct list_walk *walk)
{
    struct slice element;
    if (walk->backward) {
        if (unlikely(walk->at == walk->stop)) {
            walk->block--;
            walk->at = walk->block->end;
            walk->stop = walk->block->begin;
        }
        walk->at = item_read_before(walk->at, &element);
    } else {
        if (unlikely(walk->at == walk->stop)) {
            walk->block++;
            walk->at = walk->block->begin;
            walk->stop = walk->block->end;
        }
        walk->at = item_read(walk->at, &element);
    }
    return element;
}

/* Starts at one end of a list that is not empty. */
static inline struct list_walk list_walk_all(const struct entry *list, enum list_end from)
{
    return from == LIST_HEAD ? list_walk_from(list, 0, LIST_TAIL)
                             : list_walk_from(list, list_count(list) - 1, LIST_HEAD);
}
