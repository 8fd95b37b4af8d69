/* What the keyspace needs to know of each value type, and freeing values without a pause. */
#pragma once

#include "storage/entry.h"
#include "storage/guard.h"

/* Prefetching goes one cache miss deeper with each stage. The record and the first line of its box have been
 * fetched before the first. */
enum prefetch_stage { PREFETCH_INDEX, PREFETCH_ITEM, PREFETCH_STAGES };

struct value_ops {
    const char *name; /* TYPE's answer. */

    /* OBJECT ENCODING's answer. */
    const char *(*encoding)(const struct entry *entry);

    /* These three are for boxed values only. `release` frees about one heap block per unit of *budget,
     * lowers it by that, and returns true once the box is gone; otherwise it is called again later. */
    void *(*copy)(const void *box, unsigned form);
    bool (*release)(void *box, unsigned form, size_t *budget);
    size_t (*bytes)(const void *box, unsigned form);

    /* Optional, for boxed values. `member` is what a command is about to look up, or has nullptr data. */
    void (*prefetch)(const void *box, unsigned form, struct slice member, enum prefetch_stage stage);

    /* Optional, for boxed values, whose box it may replace. Returns false if the budget ran out first. */
    bool (*defragment)(struct entry *entry, struct defrag *defrag, struct defrag_cursor *cursor);

    /* Optional: no later than the earliest deadline inside the value, or NO_DEADLINE. Must be quick. */
    int64_t (*next_deadline)(const struct entry *entry);

    /* Optional: where a box keeps its pointer to a guard. */
    size_t guard_offset;
};

extern const struct value_ops *value_ops[TYPE_COUNT];

/* Registers a type's operations before main() runs. */
#define VALUE_TYPE(type, ops)                             \
    [[gnu::constructor]] static void register_##ops(void) \
    {                                                     \
        value_ops[type] = &(ops);                         \
    }

/* Of a boxed value; nullptr if its type takes no guard. */
static inline struct guard **value_guard_place(enum value_type type, void *box)
{
    size_t offset = value_ops[type]->guard_offset;
    return offset ? (struct guard **)((char *)box + offset) : nullptr;
}

/* Frees a box through reclaim(). One that has a guard counts as pending until value_end_guard(). */
void value_release(enum value_type type, void *box, unsigned form);
void value_end_guard(enum value_type type, void *box, unsigned form);

/* Frees a little at once, and queues the rest on this thread for reclaim_step(). */
void reclaim(bool (*release)(void *box, unsigned form, size_t *budget), void *box, unsigned form);

/* Frees a slice of this thread's queue. Returns true while more is left. */
bool reclaim_step(void);

/* Objects queued on all threads, and how many have ever been freed from the queues. */
size_t reclaim_pending(void);
size_t reclaim_finished(void);
