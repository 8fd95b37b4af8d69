#include "storage/pool_mixed.h"

#include <sys/param.h>

#include "storage/base/alloc.h"

enum {
    /* A rebuilt page gets room in proportion to its records, so that rebuilding takes constant time for each
     * new record on average. */
    ROOM_DIVISOR = 8,
    ROOM_MIN = 64,
    /* A pool with so many mixed slots is likely to fill another page, which then grows in few steps. */
    GROWING_POOL_SLOTS = 256,
    QUICK_GROWTH_FACTOR = 3,
    /* A growing page leaves holes in the heap, so a small pool's pages are kept to about this length. */
    SHORT_PAGE_BYTES = 2048,
    SLOTS_MIN = 16,
};

size_t mixed_best_capacity(const struct pool *pool, size_t class_slots)
{
    size_t sum = 0;
    for (size_t i = 0; i < sizeof pool->recent_sizes; i++)
        sum += pool->recent_sizes[i];
    size_t mean = sum / sizeof pool->recent_sizes + 1;
    size_t best = MAX(SHORT_PAGE_BYTES / mean, page_best_capacity(mean, class_slots));
    return MIN(MAX(best, SLOTS_MIN), MIXED_SLOTS_MAX);
}

static char *records_of(const struct pool *pool, uint32_t page)
{
    return (char *)(mixed_counts_of(pool, page) + 1);
}

static void count_dead(struct pool *pool, uint32_t page, int bytes)
{
    mixed_counts_of(pool, page)->dead_bytes += bytes;
    pool_count_spare(pool, bytes);
}

static size_t room_in(const struct pool *pool, uint32_t page)
{
    const char *block = page_block(header_of(pool, page));
    return (size_t)(block + mem_size(block) - records_of(pool, page)) - mixed_counts_of(pool, page)->end;
}

/* There must be room. */
static char *append(struct pool *pool, uint32_t page, struct mixed_slot *slot, size_t size)
{
    struct mixed_counts *counts = mixed_counts_of(pool, page);
    char *record = records_of(pool, page) + counts->end;
    counts->end += size;
    *slot = (struct mixed_slot){(uint16_t)(record - pool->pages[page].slots), (uint8_t)size};
    return record;
}

/* The page is a copy, without the records, of the one that has `old_slots`. */
static void copy_live_records(struct pool *pool, uint32_t page, const char *old_slots)
{
    const struct page_header *header = header_of(pool, page);
    struct mixed_slot *slots = (struct mixed_slot *)pool->pages[page].slots;
    count_dead(pool, page, -mixed_counts_of(pool, page)->dead_bytes);
    mixed_counts_of(pool, page)->end = 0;
    for (size_t index = 0; index < header->reached; index++) {
        bool is_live = *live_word(header, 0) >> index & 1;
        struct slice record = {old_slots + slots[index].offset, is_live ? slots[index].size : 0};
        slice_copy(append(pool, page, &slots[index], record.len), record);
    }
}

void mixed_rebuild(struct pool *pool, uint32_t page, size_t room)
{
    struct mixed_counts counts = *mixed_counts_of(pool, page);
    char *old_block = page_block(header_of(pool, page)), *old_slots = pool->pages[page].slots;
    size_t fixed_bytes = (size_t)(records_of(pool, page) - old_block);
    char *block = mem_alloc_movable(fixed_bytes + counts.end - counts.dead_bytes + room);
    memcpy(block, old_block, fixed_bytes + (counts.dead_bytes ? 0 : counts.end));
    pool->pages[page].slots = block + (old_slots - old_block);
    if (counts.dead_bytes)
        copy_live_records(pool, page, old_slots);
    pool->bytes += mem_size(block) - mem_size(old_block);
    mem_free(old_block);
}

/* The room that a page should have left once it has taken a record of this size. One that is being filled for
 * the first time gets no more than its last slots are likely to need. */
static size_t room_to_leave(struct pool *pool, uint32_t page, size_t size)
{
    const struct page_header *header = header_of(pool, page);
    const struct mixed_counts *counts = mixed_counts_of(pool, page);
    size_t live_bytes = counts->end - counts->dead_bytes + size, room = live_bytes / ROOM_DIVISOR + ROOM_MIN;
    if (counts->dead_bytes > 0)
        return room;
    if (class_numbered(pool, CLASS_MIXED)->slots > GROWING_POOL_SLOTS && header->used < header->capacity / 2)
        room = live_bytes * QUICK_GROWTH_FACTOR;
    return MIN(room, live_bytes * (header->capacity - header->used) / header->used);
}

struct record mixed_place(struct pool *pool, record_id id, size_t size)
{
    uint32_t page = id >> POOL_SLOT_BITS;
    struct mixed_slot *slot = (struct mixed_slot *)pool_slot(pool, id);
    if (size <= slot->size) {
        count_dead(pool, page, -(int)size);
        slot->size = (uint8_t)size;
        return mixed_get(pool, id);
    }
    slot->size = 0;
    if (size > room_in(pool, page))
        mixed_rebuild(pool, page, size + room_to_leave(pool, page, size));
    return (struct record){append(pool, page, (struct mixed_slot *)pool_slot(pool, id), size), (uint32_t)size,
                           id};
}

void mixed_remove(struct pool *pool, record_id id)
{
    count_dead(pool, id >> POOL_SLOT_BITS, (int)mixed_get(pool, id).size);
}
