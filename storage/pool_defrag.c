/* Packing a pool's sparse pages, and relocating its blocks. */
#include "storage/base/alloc.h"
#include "storage/pool_mixed.h"

enum {
    /* A pool is packed if more than this fraction of it is spare, and so is each such page in it. */
    SPARSE_POOL_DIVISOR = 32,
    SPARSE_PAGE_DIVISOR = 8,
};

static bool is_worth_emptying(struct pool *pool, uint32_t page)
{
    const struct page_header *header = header_of(pool, page);
    const struct pool_class *class = class_numbered(pool, header->class);
    unsigned free_slots = header->capacity - header->used, room = 0;
    if (free_slots * SPARSE_PAGE_DIVISOR <= header->capacity)
        return false;
    for (uint32_t other = class->open_page; other && room < header->used;) {
        const struct page_header *open = header_of(pool, other);
        room += other == page ? 0 : (unsigned)(open->capacity - open->used);
        other = open->next_open;
    }
    /* Without such room the records need new pages, which pays if the class has shrunk a lot. */
    return room >= header->used ||
           free_slots > 2 * page_best_capacity(pool->pages[page].slot_size, class->slots - room - free_slots);
}

static void empty_page(struct pool *pool, uint32_t page, struct defrag *defrag, record_moved *moved,
                       void *context)
{
    const struct page_header *header = header_of(pool, page);
    defrag->moves += header->used;
    defrag->freed_bytes += mem_size(page_block(header));
    defrag_spend(defrag, header->used * defrag_move_cost(pool->pages[page].slot_size));
    page_retire(pool, page);
    for (struct record from = {.id = (page << POOL_SLOT_BITS) - 1}; header->used > 0;) {
        from = pool_next(pool, from.id);
        record_id to = slot_take(pool, class_numbered(pool, header->class));
        if (pool->pages[page].kind == SLOT_MIXED)
            memcpy(mixed_place(pool, to, from.size).data, from.data, from.size);
        else
            memcpy(pool_slot(pool, to), pool_slot(pool, from.id), pool->pages[page].slot_size);
        moved(context, from, pool_get(pool, to));
        slot_vacate(pool, from.id);
    }
    page_drop(pool, page);
}

static void drop_dead_records(struct pool *pool, uint32_t page, struct defrag *defrag)
{
    const struct mixed_counts *counts = mixed_counts_of(pool, page);
    if (counts->dead_bytes * SPARSE_PAGE_DIVISOR <= counts->end)
        return;
    defrag->freed_bytes += counts->dead_bytes;
    defrag_spend(defrag, header_of(pool, page)->used + defrag_move_cost(counts->end));
    mixed_rebuild(pool, page, 0);
}

static void *relocate_block(struct pool *pool, void *block, struct defrag *defrag)
{
    pool->bytes -= mem_size(block);
    block = defrag_relocate(defrag, block);
    pool->bytes += mem_size(block);
    return block;
}

static void relocate_page(struct pool *pool, uint32_t page, struct defrag *defrag)
{
    char *block = page_block(header_of(pool, page));
    ptrdiff_t offset = pool->pages[page].slots - block;
    pool->pages[page].slots = (char *)relocate_block(pool, block, defrag) + offset;
    if (pool->pages[page].kind != SLOT_HEAP)
        return;
    struct record record = {.id = (page << POOL_SLOT_BITS) - 1};
    for (unsigned left = header_of(pool, page)->used; left > 0; left--) {
        record = pool_next(pool, record.id);
        struct heap_slot *slot = (struct heap_slot *)pool_slot(pool, record.id);
        address_write(&slot->block, relocate_block(pool, record.data, defrag));
    }
}

bool pool_defragment(struct pool *pool, struct defrag *defrag, size_t *page, record_moved *moved,
                     void *context)
{
    if (defrag->packs && pool->spare_bytes * SPARSE_POOL_DIVISOR <= pool->bytes)
        return true;
    if (*page == 0 && pool->page_count > 0) {
        pool->pages = defrag_relocate(defrag, pool->pages);
        pool->classes = defrag_relocate(defrag, pool->classes);
        if (pool->block_counts)
            pool->block_counts = defrag_relocate(defrag, pool->block_counts);
        *page = 1;
    }
    for (; *page < pool->page_count; ++*page) {
        if (defrag->budget == 0)
            return false;
        defrag_spend(defrag, 1);
        if (!pool->pages[*page].slots)
            continue;
        if (!defrag->packs)
            relocate_page(pool, (uint32_t)*page, defrag);
        else if (is_worth_emptying(pool, (uint32_t)*page))
            empty_page(pool, (uint32_t)*page, defrag, moved, context);
        else if (pool->pages[*page].kind == SLOT_MIXED)
            drop_dead_records(pool, (uint32_t)*page, defrag);
    }
    return true;
}
