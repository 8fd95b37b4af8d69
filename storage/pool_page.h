/* A pool's pages and their slots. Private to the pool's own files.
 *
 *     | ... | live bits of slots 64 to 127 | live bits of slots 0 to 63 | header | slots |
 */
#pragma once

#include "storage/pool_class.h"

struct page_header {
    uint32_t previous_open;
    uint32_t next_open;
    uint16_t used;
    uint16_t reached; /* The slots from here on have never held a record. */
    uint16_t capacity;
    uint16_t class;
};

static inline struct page_header *header_of(const struct pool *pool, uint32_t page)
{
    return (struct page_header *)pool->pages[page].slots - 1;
}

static inline size_t live_words_for(size_t capacity)
{
    return (capacity + 63) / 64;
}

/* The word with the live bit of a slot that the page has. */
static inline uint64_t *live_word(const struct page_header *header, size_t slot)
{
    return (uint64_t *)header - 1 - slot / 64;
}

/* The heap block that the page lies in. */
static inline void *page_block(const struct page_header *header)
{
    return (uint64_t *)header - live_words_for(header->capacity);
}

/* Counts bytes that records have left, as mem_count_spare() does. */
void pool_count_spare(struct pool *pool, int64_t bytes);

/* Adds a page to the class if it has no free slot. */
record_id slot_take(struct pool *pool, struct pool_class *class);

/* Only marks the slot as free. */
void slot_vacate(struct pool *pool, record_id id);

/* Vacates the slot, and offers its page for new records or drops it. */
void slot_free(struct pool *pool, record_id id);

/* How many slots the next page of a class should have. */
size_t page_best_capacity(size_t slot_size, size_t class_slots);

/* Takes an open page out of its class, so that it gets no more records. */
void page_retire(struct pool *pool, uint32_t page);

/* The page must be empty and retired. Its number becomes free. */
void page_drop(struct pool *pool, uint32_t page);

/* Frees only the page's memory. */
void page_free(struct pool *pool, uint32_t page);
