/* Mixed pages, whose short records of any sizes lie end to end. Private to the pool's own files.
 *
 *     | live bits | header | slots: offset and size | counts | record | dead record | record | room |
 *
 * A page that has no room for a new record is rebuilt in a new block, without its dead records. The others
 * keep their ids, but not their addresses. */
#pragma once

#include "storage/pool_page.h"

/* A page's live bits are one word. */
enum { MIXED_SLOTS_MAX = 64, MIXED_SIZE_MAX = UINT8_MAX };

/* Follows a page's slots. */
struct [[gnu::packed]] mixed_counts {
    uint16_t end; /* Of the records, from their start. */
    uint16_t dead_bytes;
};

static inline struct mixed_counts *mixed_counts_of(const struct pool *pool, uint32_t page)
{
    return (struct mixed_counts *)((struct mixed_slot *)pool->pages[page].slots +
                                   header_of(pool, page)->capacity);
}

static inline struct record mixed_get(const struct pool *pool, record_id id)
{
    char *slots = pool_page_of(pool, id)->slots;
    struct mixed_slot slot = ((const struct mixed_slot *)slots)[id % POOL_PAGE_SLOTS];
    return (struct record){slots + slot.offset, slot.size, id};
}

/* How many slots the pool's next mixed page should have. It starts zeroed, and without room. */
size_t mixed_best_capacity(const struct pool *pool, size_t class_slots);

/* Gives bytes to a slot that has just been taken. */
struct record mixed_place(struct pool *pool, record_id id, size_t size);

/* Call before the record's slot is freed. */
void mixed_remove(struct pool *pool, record_id id);

/* Rebuilds the page, with so much room after its records. */
void mixed_rebuild(struct pool *pool, uint32_t page, size_t room);
