/* The free extents of one lane, listed by length. Private to the heap of extents. Zeroed, it is empty.
 * All but bins_first_filled() need the lane's lock. */
#pragma once

#include "storage/base/extent_layout.h"

enum {
    /* A shorter hole fits no block, and is in no list. It waits for a neighbour to be freed. */
    LISTED_LENGTH_BITS = 6,
    LISTED_LENGTH_MIN = 1 << LISTED_LENGTH_BITS,
    BIN_BITS = 3,
    BINS_PER_DOUBLING = 1 << BIN_BITS,
    BIN_WORDS = 2,
    BINS = 64 * BIN_WORDS,
};

_Static_assert((size_t)LISTED_LENGTH_MIN << BINS / BINS_PER_DOUBLING >= CHUNK_BYTES, "every hole has a bin");

struct hole {
    struct hole *next;
    struct hole **link; /* What points to it; NULL if it is in no list. */
};

struct hole_bins {
    _Atomic uint64_t filled[BIN_WORDS]; /* A bit for each. Relaxed: without the lock it is only a hint. */
    struct hole *heads[BINS];
};

static inline unsigned bin_of(uint32_t length)
{
    unsigned doublings = 31 - (unsigned)__builtin_clz(length) - LISTED_LENGTH_BITS;
    unsigned step = (length >> (doublings + LISTED_LENGTH_BITS - BIN_BITS)) % BINS_PER_DOUBLING;
    return doublings * BINS_PER_DOUBLING + step;
}

static inline uint64_t bins_word(const struct hole_bins *bins, unsigned bin)
{
    return atomic_load_explicit(&bins->filled[bin / 64], memory_order_relaxed);
}

static inline void bins_note(struct hole_bins *bins, unsigned bin)
{
    uint64_t bit = (uint64_t)1 << bin % 64, word = bins_word(bins, bin);
    atomic_store_explicit(&bins->filled[bin / 64], bins->heads[bin] ? word | bit : word & ~bit,
                          memory_order_relaxed);
}

/* BINS if there is none from `bin` on. */
static inline unsigned bins_first_filled(const struct hole_bins *bins, unsigned bin)
{
    for (; bin < BINS; bin += 64 - bin % 64) {
        uint64_t word = bins_word(bins, bin) >> bin % 64;
        if (word)
            return bin + (unsigned)__builtin_ctzll(word);
    }
    return BINS;
}

/* Every new hole comes here. If `is_offered` is false, no block will be put in it. */
static inline void bins_add(struct hole_bins *bins, char *start, bool is_offered)
{
    if (length_of(start) < LISTED_LENGTH_MIN)
        return;
    struct hole *hole = (struct hole *)start;
    if (!is_offered) {
        hole->link = NULL;
        return;
    }
    unsigned bin = bin_of(length_of(start));
    *hole = (struct hole){.next = bins->heads[bin], .link = &bins->heads[bin]};
    if (hole->next)
        hole->next->link = &hole->next;
    bins->heads[bin] = hole;
    bins_note(bins, bin);
}

static inline void bins_remove(struct hole_bins *bins, char *start)
{
    struct hole *hole = (struct hole *)start;
    if (length_of(start) < LISTED_LENGTH_MIN || !hole->link)
        return;
    *hole->link = hole->next;
    if (hole->next)
        hole->next->link = hole->link;
    hole->link = NULL;
    bins_note(bins, bin_of(length_of(start)));
}
