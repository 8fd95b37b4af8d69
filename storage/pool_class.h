/* A pool's classes, each of which is the pages with one kind and size of slot, and the choice among them.
 * Private to the pool's own files. */
#pragma once

#include "storage/base/address.h"
#include "storage/pool.h"

enum {
    PADDED_STEP = 8,
    PADDED_CLASSES = POOL_SLOT_MAX / PADDED_STEP,

    /* The classes' numbers. Zero marks an empty place in the pool's table of them. */
    CLASS_HEAP = 1,
    CLASS_LONG_HEAP = 2,
    CLASS_MIXED = 3,
    CLASS_FIRST_PADDED = 4,
    CLASS_FIRST_EXACT = CLASS_FIRST_PADDED + PADDED_CLASSES,
};

struct pool_class {
    uint32_t open_page; /* Head of the list of its pages with a free slot. */
    uint32_t slots;     /* Of all its pages. */
    uint16_t number;
};

/* Only the slots of CLASS_LONG_HEAP have the last field. */
struct [[gnu::packed]] heap_slot {
    struct short_address block;
    uint16_t size_low;
    uint16_t size_high;
};

/* A free one has size 0, or tells of a dead record. */
struct [[gnu::packed]] mixed_slot {
    uint16_t offset; /* From the page's first slot. */
    uint8_t size;
};

static inline enum slot_kind class_slot_kind(unsigned number)
{
    if (number >= CLASS_FIRST_PADDED)
        return number >= CLASS_FIRST_EXACT ? SLOT_EXACT : SLOT_PADDED;
    return number == CLASS_MIXED ? SLOT_MIXED : SLOT_HEAP;
}

static inline unsigned heap_class_for(size_t size)
{
    return size <= UINT16_MAX ? CLASS_HEAP : CLASS_LONG_HEAP;
}

static inline size_t class_slot_size(unsigned number)
{
    if (number >= CLASS_FIRST_EXACT)
        return number - CLASS_FIRST_EXACT;
    if (number >= CLASS_FIRST_PADDED)
        return (size_t)(number - CLASS_FIRST_PADDED + 1) * PADDED_STEP;
    if (number == CLASS_MIXED)
        return sizeof(struct mixed_slot);
    return number == CLASS_HEAP ? offsetof(struct heap_slot, size_high) : sizeof(struct heap_slot);
}

/* Both add the class if the pool lacks it, which moves the others. */
struct pool_class *class_numbered(struct pool *pool, unsigned number);
struct pool_class *class_for(struct pool *pool, size_t size);

/* Tells the choice that a record of this size has gone into a heap block (1), or left one (-1). */
void class_count_block(struct pool *pool, size_t size, int change);
