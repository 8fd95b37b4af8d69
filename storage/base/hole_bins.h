/* The free extents of one lane, listed by length. Private to the heap of extents. Zeroed, it is empty.
 * All but bins_first_filled() need the lane's lock. */
#pragma once

#include "storage/base/extent_layout.h"

enum {
    /* A shorter hole fits no block, and is in no list. It waits for a neighbour to be freed. */
    LISTED_LENGTH_MIN = EXTENT_BYTES_MIN + EXTENT_TAG_BYTES,
    /* The finer the bins, the better a block fits its hole. Past this, little is won. */
    BIN_BITS = 6,
    BINS_PER_DOUBLING = 1 << BIN_BITS,
    BIN_WORDS = 13,
    BINS = 64 * BIN_WORDS,
};

static_assert((size_t)EXTENT_GRAIN * BINS_PER_DOUBLING << (BINS / BINS_PER_DOUBLING - 1) >= CHUNK_BYTES,
              "every hole has a bin");

struct hole {
    struct hole *next;
    struct hole **link; /* What points to it; nullptr if it is in no list. */
};

struct hole_bins {
    /* A bit for each word of `filled` that is not zero, and there a bit for each bin that is not empty.
     * Relaxed: without the lock they are only hints. */
    _Atomic uint64_t filled_words;
    _Atomic uint64_t filled[BIN_WORDS];
    struct hole *heads[BINS];
};

/* Each short length has a bin, and each further doubling of the length has the same number of them. */
static inline unsigned bin_of(uint32_t length)
{
    uint32_t grains = length / EXTENT_GRAIN;
    unsigned shift = 31 - (unsigned)__builtin_clz(grains | BINS_PER_DOUBLING) - BIN_BITS;
    return shift * BINS_PER_DOUBLING + (grains >> shift);
}

static inline uint64_t bits_from(const _Atomic uint64_t *bits, unsigned first)
{
    return atomic_load_explicit(bits, memory_order_relaxed) >> first << first;
}

/* Returns the new bits. */
static inline uint64_t set_bit(_Atomic uint64_t *bits, unsigned index, bool value)
{
    uint64_t changed = (bits_from(bits, 0) & ~((uint64_t)1 << index)) | (uint64_t)value << index;
    atomic_store_explicit(bits, changed, memory_order_relaxed);
    return changed;
}

static inline void bins_note(struct hole_bins *bins, unsigned bin)
{
    set_bit(&bins->filled_words, bin / 64, set_bit(&bins->filled[bin / 64], bin % 64, bins->heads[bin]));
}

/* BINS if there is none from `bin` on. */
static inline unsigned bins_first_filled(const struct hole_bins *bins, unsigned bin)
{
    unsigned word = bin / 64;
    uint64_t bits = bin < BINS ? bits_from(&bins->filled[word], bin % 64) : 0;
    uint64_t later_words = bits_from(&bins->filled_words, word + 1);
    if (!bits && later_words) {
        word = (unsigned)__builtin_ctzll(later_words);
        bits = bits_from(&bins->filled[word], 0);
    }
    return bits ? word * 64 + (unsigned)__builtin_ctzll(bits) : BINS;
}

/* Every new hole comes here. If `is_offered` is false, no block will be put in it. */
static inline void bins_add(struct hole_bins *bins, char *start, bool is_offered)
{
    if (length_of(start) < LISTED_LENGTH_MIN)
        return;
    struct hole *hole = (struct hole *)start;
    if (!is_offered) {
        hole->link = nullptr;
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
    hole->link = nullptr;
    bins_note(bins, bin_of(length_of(start)));
}
