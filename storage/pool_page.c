#include "storage/pool_page.h"

#include <math.h>
#include <sys/param.h>

#include "storage/base/alloc.h"
#include "storage/pool_mixed.h"

enum {
    PAGE_BYTES_MIN = 160,
    PAGE_SLOTS_MIN = 4,
    PAGE_BYTES_MAX = 240 * 1024,
    /* About what a page costs besides its slots: its header, its odd end, and what the pool and the heap know
       of it. */
    PAGE_COST_BYTES = 56,
    /* Besides a bit for each slot: the header, and what may round those bits up to a word. */
    PAGE_FIXED_BYTES = sizeof(struct page_header) + sizeof(uint64_t),
    PAGES_MAX = 1 << (32 - POOL_SLOT_BITS),

    /* A page fills no gap below this, nor one for fewer slots: its header and odd end would cost more. */
    GAP_BYTES_MIN = 2048,
    GAP_SLOTS_MIN = 8,
};

static void open_page(struct pool *pool, uint32_t page)
{
    struct page_header *header = header_of(pool, page);
    struct pool_class *class = class_numbered(pool, header->class);
    header->previous_open = 0;
    header->next_open = class->open_page;
    if (class->open_page)
        header_of(pool, class->open_page)->previous_open = page;
    class->open_page = page;
}

static void close_page(struct pool *pool, uint32_t page)
{
    struct page_header *header = header_of(pool, page);
    if (header->next_open)
        header_of(pool, header->next_open)->previous_open = header->previous_open;
    if (header->previous_open)
        header_of(pool, header->previous_open)->next_open = header->next_open;
    else
        class_numbered(pool, header->class)->open_page = header->next_open;
}

static uint32_t take_page_number(struct pool *pool)
{
    uint32_t page = pool->unused_page;
    if (page) {
        pool->unused_page = pool->pages[page].note;
        return page;
    }
    page = pool->page_count ? pool->page_count : 1;
    CHECK(page < PAGES_MAX);
    if (page >= pool->page_capacity) {
        pool->pages = mem_realloc_movable(pool->pages, (page + page / 2 + 3) * sizeof *pool->pages);
        pool->page_capacity = (uint32_t)(mem_size(pool->pages) / sizeof *pool->pages);
    }
    pool->pages[0] = (struct pool_page){};
    pool->page_count = page + 1;
    return page;
}

static size_t page_bytes_for(size_t slots, size_t slot_size)
{
    return PAGE_FIXED_BYTES + slots * slot_size + (slots + 7) / 8;
}

static size_t slots_within(size_t page_bytes, size_t slot_size)
{
    return MIN((page_bytes - PAGE_FIXED_BYTES) * 8 / (8 * slot_size + 1), POOL_PAGE_SLOTS);
}

static size_t clamp(size_t value, size_t least, size_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Short pages cost more headers, and a long one leaves more room empty while it fills. Their sum is least if
 * pages grow with the square root of the class. */
size_t page_best_capacity(size_t slot_size, size_t class_slots)
{
    size_t best = (size_t)sqrt(4.0 * PAGE_COST_BYTES * (double)class_slots / (double)(slot_size + 1));
    size_t least = clamp(slots_within(PAGE_BYTES_MIN, slot_size), PAGE_SLOTS_MIN, POOL_PAGE_SLOTS);
    return clamp(best, least, slots_within(PAGE_BYTES_MAX, slot_size));
}

/* A long page settles for less if that fills a gap in the heap, such as a growing table leaves. */
static uint64_t *allocate_page(size_t slot_size, size_t class_slots)
{
    size_t most = page_best_capacity(slot_size, class_slots);
    size_t least = clamp(slots_within(GAP_BYTES_MIN, slot_size), GAP_SLOTS_MIN, POOL_PAGE_SLOTS);
    return mem_alloc_movable_between(page_bytes_for(MIN(least, most), slot_size),
                                     page_bytes_for(most, slot_size));
}

/* Vacated slots do not count as used memory, or evicting scattered keys would seem to free nothing. Those
 * that were never filled do, like the room at the end of an array: defragmentation could not win them back.
 */
void pool_count_spare(struct pool *pool, int64_t bytes)
{
    pool->spare_bytes += (size_t)bytes;
    mem_count_spare(bytes);
}

void page_free(struct pool *pool, uint32_t page)
{
    struct page_header *header = header_of(pool, page);
    pool_count_spare(pool, -(int64_t)(header->reached - header->used) * pool->pages[page].slot_size);
    if (pool->pages[page].kind == SLOT_MIXED)
        pool_count_spare(pool, -mixed_counts_of(pool, page)->dead_bytes);
    pool->bytes -= mem_size(page_block(header));
    mem_free(page_block(header));
}

[[gnu::noinline]] static void add_page(struct pool *pool, struct pool_class *class)
{
    size_t slot_size = class_slot_size(class->number);
    size_t capacity;
    uint64_t *block;
    if (class->number == CLASS_MIXED) {
        capacity = mixed_best_capacity(pool, class->slots);
        block = mem_zalloc_movable(PAGE_FIXED_BYTES + capacity * slot_size + sizeof(struct mixed_counts));
    } else {
        block = allocate_page(slot_size, class->slots);
        capacity = slots_within(mem_size(block), slot_size);
    }
    size_t words = live_words_for(capacity);
    memset(block, 0, words * sizeof *block);
    struct page_header *header = (struct page_header *)(block + words);
    *header = (struct page_header){
        .capacity = (uint16_t)capacity,
        .class = class->number,
    };
    class->slots += (uint32_t)capacity;
    pool->bytes += mem_size(block);

    uint32_t page = take_page_number(pool);
    pool->pages[page] = (struct pool_page){
        .slots = (char *)(header + 1),
        .slot_size = (uint16_t)slot_size,
        .kind = class_slot_kind(class->number),
        .note = UINT32_MAX,
    };
    open_page(pool, page);
}

void page_retire(struct pool *pool, uint32_t page)
{
    const struct page_header *header = header_of(pool, page);
    close_page(pool, page);
    class_numbered(pool, header->class)->slots -= header->capacity;
}

void page_drop(struct pool *pool, uint32_t page)
{
    page_free(pool, page);
    pool->pages[page] = (struct pool_page){.note = pool->unused_page};
    pool->unused_page = page;
}

record_id slot_take(struct pool *pool, struct pool_class *class)
{
    if (unlikely(!class->open_page))
        add_page(pool, class);
    uint32_t page = class->open_page;
    struct page_header *header = header_of(pool, page);

    unsigned slot = 0;
    while (*live_word(header, slot) == UINT64_MAX)
        slot += 64;
    slot += (unsigned)__builtin_ctzll(~*live_word(header, slot));
    *live_word(header, slot) |= (uint64_t)1 << slot % 64;
    if (++header->used == header->capacity)
        close_page(pool, page);
    pool->count++;
    if (header->used > header->reached)
        header->reached++;
    else
        pool_count_spare(pool, -(int64_t)pool->pages[page].slot_size);
    return page << POOL_SLOT_BITS | slot;
}

void slot_vacate(struct pool *pool, record_id id)
{
    unsigned slot = id % POOL_PAGE_SLOTS;
    struct page_header *header = header_of(pool, id >> POOL_SLOT_BITS);
    *live_word(header, slot) &= ~((uint64_t)1 << slot % 64);
    header->used--;
    pool->count--;
    pool_count_spare(pool, pool_page_of(pool, id)->slot_size);
}

void slot_free(struct pool *pool, record_id id)
{
    slot_vacate(pool, id);
    uint32_t page = id >> POOL_SLOT_BITS;
    const struct page_header *header = header_of(pool, page);
    if (header->used + 1 == header->capacity)
        open_page(pool, page);

    /* A class keeps its last open page, or a key that comes and goes would allocate a page each time. */
    if (header->used == 0 && (header->previous_open || header->next_open)) {
        page_retire(pool, page);
        page_drop(pool, page);
    }
}
