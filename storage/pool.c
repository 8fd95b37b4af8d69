/* Making, resizing, freeing and walking records. */
#include "storage/pool.h"

#include <sys/param.h>

#include "storage/base/alloc.h"
#include "storage/pool_mixed.h"

enum {
    /* A longer record that is edited goes to a heap block, where it can grow without moving each time. An
     * edit changes the size by less than a fraction. */
    EDITED_SLOT_MAX = 2048,
    EDIT_DIVISOR = 8,

    /* Returning a long page to the system costs as much as freeing several short blocks. */
    RELEASED_BYTES_PER_BLOCK = 32 * 1024,
};

static struct record write_heap_slot(struct pool *pool, record_id id, char *data, size_t size)
{
    CHECK(size <= UINT32_MAX);
    struct heap_slot *slot = (struct heap_slot *)pool_slot(pool, id);
    address_write(&slot->block, data);
    slot->size_low = (uint16_t)size;
    if (heap_class_for(size) == CLASS_LONG_HEAP)
        slot->size_high = (uint16_t)(size >> 16);
    return (struct record){data, (uint32_t)size, id};
}

static struct record give_heap_block(struct pool *pool, record_id id, char *data, size_t size)
{
    pool->bytes += mem_size(data);
    class_count_block(pool, size, 1);
    return write_heap_slot(pool, id, data, size);
}

/* Returns the record's block, which is then the caller's. */
static char *take_heap_block(struct pool *pool, struct record record)
{
    pool->bytes -= mem_size(record.data);
    class_count_block(pool, record.size, -1);
    return record.data;
}

static struct record set_padded_slot(struct pool *pool, record_id id, size_t size)
{
    char *slot = pool_slot(pool, id);
    size_t slot_size = pool_page_of(pool, id)->slot_size;
    slot[slot_size - 1] = (char)(slot_size - size);
    return (struct record){slot, (uint32_t)size, id};
}

static struct record alloc_in_class(struct pool *pool, struct pool_class *class, size_t size)
{
    record_id id = slot_take(pool, class);
    enum slot_kind kind = class_slot_kind(class->number);
    if (likely(kind == SLOT_EXACT))
        return (struct record){pool_slot(pool, id), (uint32_t)size, id};
    if (kind == SLOT_HEAP)
        return give_heap_block(pool, id, mem_alloc_movable(size), size);
    return kind == SLOT_MIXED ? mixed_place(pool, id, size) : set_padded_slot(pool, id, size);
}

struct record pool_alloc(struct pool *pool, size_t size)
{
    return alloc_in_class(pool, class_for(pool, size), size);
}

struct record pool_get_inexact(const struct pool *pool, record_id id)
{
    const struct pool_page *page = pool_page_of(pool, id);
    char *slot = pool_slot(pool, id);
    if (page->kind == SLOT_MIXED)
        return mixed_get(pool, id);
    if (page->kind == SLOT_HEAP) {
        const struct heap_slot *heap = (const struct heap_slot *)slot;
        uint32_t size_high = page->slot_size == sizeof *heap ? heap->size_high : 0;
        return (struct record){address_read(&heap->block), size_high << 16 | heap->size_low, id};
    }
    return (struct record){slot, (uint32_t)page->slot_size - (uint8_t)slot[page->slot_size - 1], id};
}

void pool_free(struct pool *pool, record_id id)
{
    enum slot_kind kind = pool_page_of(pool, id)->kind;
    if (kind == SLOT_HEAP)
        mem_free(take_heap_block(pool, pool_get_inexact(pool, id)));
    else if (kind == SLOT_MIXED)
        mixed_remove(pool, id);
    slot_free(pool, id);
}

/* The same record is likely to change again, so its block may have room to spare. */
static bool is_edit(size_t old_size, size_t size, size_t kept)
{
    size_t change = size > old_size ? size - old_size : old_size - size;
    return kept > size / 2 && change * EDIT_DIVISOR < size;
}

static char *replace_block(char *old, size_t size, size_t kept)
{
    char *block = memcpy(mem_alloc_movable(size), old, kept);
    mem_free(old);
    return block;
}

struct record pool_resize(struct pool *pool, struct record record, size_t size, size_t kept)
{
    if (size == record.size)
        return record;
    enum slot_kind kind = pool_page_of(pool, record.id)->kind;
    bool is_near = size / PADDED_STEP == record.size / PADDED_STEP, edits = is_edit(record.size, size, kept);
    if (kind == SLOT_PADDED && is_near)
        return set_padded_slot(pool, record.id, size);
    bool fits_block = kind == SLOT_HEAP && edits && size <= mem_size(record.data);
    if (fits_block && is_near)
        return write_heap_slot(pool, record.id, record.data, size);

    bool wants_block = fits_block || (edits && size > EDITED_SLOT_MAX);
    struct pool_class *class =
        wants_block ? class_numbered(pool, heap_class_for(size)) : class_for(pool, size);
    if (kind == SLOT_HEAP && class->number == heap_class_for(record.size)) {
        char *old = take_heap_block(pool, record);
        char *block = edits ? mem_realloc_movable(old, size) : replace_block(old, size, MIN(kept, size));
        return give_heap_block(pool, record.id, block, size);
    }
    struct record moved = alloc_in_class(pool, class, size);
    if (kind == SLOT_MIXED)
        record = mixed_get(pool, record.id);
    slice_copy(moved.data, (struct slice){record.data, MIN(kept, size)});
    pool_free(pool, record.id);
    return moved;
}

struct record pool_next(const struct pool *pool, record_id after)
{
    uint64_t end = (uint64_t)pool->page_count << POOL_SLOT_BITS;
    uint64_t id = (uint64_t)after + 1;
    while (id < end) {
        uint32_t page = (uint32_t)(id >> POOL_SLOT_BITS);
        size_t slot = id % POOL_PAGE_SLOTS;
        if (!pool->pages[page].slots || slot >= header_of(pool, page)->reached) {
            id = (uint64_t)(page + 1) << POOL_SLOT_BITS;
            continue;
        }
        uint64_t live = *live_word(header_of(pool, page), slot) >> slot % 64;
        /* A predicted branch, unlike counting bits, lets a walk over a full page run ahead. */
        if (likely(live & 1))
            return pool_get(pool, (record_id)id);
        id += live ? (unsigned)__builtin_ctzll(live) : 64 - id % 64;
    }
    return (struct record){};
}

size_t pool_next_many(const struct pool *pool, record_id after, struct record *records, size_t most)
{
    size_t count = 0;
    for (record_id first; count < most && (first = pool_next(pool, after).id);
         after = records[count - 1].id) {
        uint64_t live = *live_word(header_of(pool, first >> POOL_SLOT_BITS), first % POOL_PAGE_SLOTS);
        for (live >>= first % 64; live && count < most; live &= live - 1)
            records[count++] = pool_get(pool, first + (unsigned)__builtin_ctzll(live));
    }
    return count;
}

void pool_copy_live_bits(const struct pool *pool, uint64_t *bits)
{
    for (uint32_t page = 0; page < pool->page_count; page++) {
        size_t reached = pool->pages[page].slots ? header_of(pool, page)->reached : 0;
        for (size_t slot = 0; slot < POOL_PAGE_SLOTS; slot += 64)
            *bits++ = slot < reached ? *live_word(header_of(pool, page), slot) : 0;
    }
}

bool pool_release(struct pool *pool, size_t *budget)
{
    for (; pool->page_count > 1; pool->page_count--) {
        uint32_t page = pool->page_count - 1;
        if (!pool->pages[page].slots)
            continue;
        if (*budget == 0)
            return false;
        size_t blocks = 1 + mem_size(page_block(header_of(pool, page))) / RELEASED_BYTES_PER_BLOCK;
        if (pool->pages[page].kind == SLOT_HEAP) {
            struct record record = {.id = (page << POOL_SLOT_BITS) - 1};
            for (; (record = pool_next(pool, record.id)).id; blocks++)
                mem_free(record.data);
        }
        page_free(pool, page);
        *budget -= blocks < *budget ? blocks : *budget;
    }
    mem_free(pool->pages);
    mem_free(pool->classes);
    mem_free(pool->block_counts);
    *pool = (struct pool){};
    return true;
}

size_t pool_bytes(const struct pool *pool)
{
    return pool->bytes + mem_size(pool->pages) + mem_size(pool->classes) + mem_size(pool->block_counts);
}
