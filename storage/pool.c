#include "storage/pool.h"

#include <math.h>

#include "storage/base/alloc.h"

enum {
    PAGE_BYTES_MIN = 256,
    PAGE_SLOTS_MIN = 4,
    PAGE_BYTES_MAX = 240 * 1024, /* A longer block would not be movable. */
    /* About what a page costs besides its slots: its header, its odd end, and what the pool and the heap know
       of it. */
    PAGE_COST_BYTES = 80,
    PAGES_MAX = 1 << (32 - POOL_SLOT_BITS),

    /* Long records of neighbouring sizes share pages until there are so many that the padding costs more than
     * part-filled pages for each size would. */
    PADDED_STEP = 8,
    PADDED_CLASS_SLOTS_MAX = 8192,
    PADDED_CLASSES = (POOL_SLOT_MAX - POOL_EXACT_MAX) / PADDED_STEP,
    /* Pages cost less than heap blocks once a padded size has a record for so many bytes of its length. */
    BYTES_PER_COMMON_RECORD = 4,

    /* A longer record that is edited goes to a heap block, where it can grow without moving each time. An
     * edit changes the size by less than a fraction. */
    EDITED_SLOT_MAX = 2048,
    EDIT_DIVISOR = 8,

    /* A page fills no gap below this, nor one for fewer slots: its header and odd end would cost more. */
    GAP_BYTES_MIN = 2048,
    GAP_SLOTS_MIN = 8,

    /* In a pool this small, a page for each size of long record would be mostly empty, unless the size
     * keeps coming. */
    COMMON_SIZE_REPEATS = 8,
    SMALL_POOL_RECORDS = 1024,
    SMALL_POOL_SLOT_MAX = 64,

    /* Returning a long page to the system costs as much as freeing several short blocks. */
    RELEASED_BYTES_PER_BLOCK = 32 * 1024,

    CLASS_HEAP = 0,
    CLASS_FIRST_EXACT = 1,
    CLASS_FIRST_PADDED = CLASS_FIRST_EXACT + POOL_EXACT_MAX + 1,
    CLASS_FIRST_LONG_EXACT = CLASS_FIRST_PADDED + PADDED_CLASSES,
};

/* The pages that share a slot size. */
struct pool_class {
    uint32_t open_page; /* Head of the list of those with a free slot. */
    uint32_t slots;     /* Of all of them. */
};

/* Stands in front of a page's slots. */
struct page_header {
    uint64_t live[POOL_PAGE_SLOTS / 64];
    uint32_t previous_open;
    uint32_t next_open;
    uint16_t used;
    uint16_t reached; /* The slots from here on have never held a record. */
    uint16_t capacity;
    uint16_t class;
};

struct __attribute__((packed)) heap_slot {
    char *data;
    uint32_t size;
};

static struct page_header *header_of(const struct pool *pool, uint32_t page)
{
    return (struct page_header *)pool->pages[page].slots - 1;
}

static bool is_padded(unsigned class)
{
    return class >= CLASS_FIRST_PADDED && class < CLASS_FIRST_LONG_EXACT;
}

static unsigned short_class_for(const struct pool *pool, size_t size)
{
    bool is_common = size <= SMALL_POOL_SLOT_MAX || pool->count >= SMALL_POOL_RECORDS ||
                     (size == pool->last_size && pool->repeats >= COMMON_SIZE_REPEATS);
    return is_common ? CLASS_FIRST_EXACT + (unsigned)size : CLASS_HEAP;
}

static unsigned long_class_for(const struct pool *pool, size_t size)
{
    if (size >= POOL_SLOT_MAX || pool->count < SMALL_POOL_RECORDS || !pool->block_counts)
        return CLASS_HEAP;
    unsigned excess = (unsigned)size - POOL_EXACT_MAX, padded = CLASS_FIRST_PADDED + excess / PADDED_STEP;
    struct pool_class pages = padded < pool->class_count ? pool->classes[padded] : (struct pool_class){0};
    if (pages.open_page)
        return padded;
    if (pages.slots >= PADDED_CLASS_SLOTS_MAX)
        return CLASS_FIRST_LONG_EXACT + excess;
    size_t records = pages.slots + pool->block_counts[excess / PADDED_STEP];
    return records * BYTES_PER_COMMON_RECORD >= size ? padded : CLASS_HEAP;
}

static unsigned class_for(const struct pool *pool, size_t size)
{
    return size <= POOL_EXACT_MAX ? short_class_for(pool, size) : long_class_for(pool, size);
}

static size_t slot_size_of(unsigned class)
{
    if (class == CLASS_HEAP)
        return sizeof(struct heap_slot);
    if (class < CLASS_FIRST_PADDED)
        return class - CLASS_FIRST_EXACT;
    if (is_padded(class))
        return POOL_EXACT_MAX + (size_t)(class - CLASS_FIRST_PADDED + 1) * PADDED_STEP;
    return POOL_EXACT_MAX + class - CLASS_FIRST_LONG_EXACT;
}

static bool holds_heap_slots(const struct pool_page *page)
{
    return !page->exact && page->slot_size == sizeof(struct heap_slot);
}

static void open_page(struct pool *pool, uint32_t page)
{
    struct page_header *header = header_of(pool, page);
    struct pool_class *class = &pool->classes[header->class];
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
        pool->classes[header->class].open_page = header->next_open;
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
    pool->pages[0] = (struct pool_page){0};
    pool->page_count = page + 1;
    return page;
}

static size_t slots_within(size_t page_bytes, size_t slot_size)
{
    size_t slots = slot_size ? (page_bytes - sizeof(struct page_header)) / slot_size : POOL_PAGE_SLOTS;
    return slots < POOL_PAGE_SLOTS ? slots : POOL_PAGE_SLOTS;
}

static size_t clamp(size_t value, size_t least, size_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Short pages cost more headers, and a long one leaves more room empty while it fills. Their sum is least if
 * pages grow with the square root of the class. */
static size_t best_capacity(size_t slot_size, size_t class_slots)
{
    size_t best = (size_t)sqrt(4.0 * PAGE_COST_BYTES * (double)class_slots / (double)(slot_size + 1));
    size_t least = clamp(slots_within(PAGE_BYTES_MIN, slot_size), PAGE_SLOTS_MIN, POOL_PAGE_SLOTS);
    return clamp(best, least, slots_within(PAGE_BYTES_MAX, slot_size));
}

/* A long page settles for less if that fills a gap in the heap, such as a growing table leaves. */
static struct page_header *allocate_page(size_t slot_size, size_t class_slots)
{
    size_t most = best_capacity(slot_size, class_slots);
    size_t least = clamp(slots_within(GAP_BYTES_MIN, slot_size), GAP_SLOTS_MIN, POOL_PAGE_SLOTS);
    least = least < most ? least : most;
    /* A page is known by its first slot, which must lie inside the block for a leak checker to find it. */
    size_t fixed_bytes = sizeof(struct page_header) + (slot_size == 0);
    return mem_alloc_movable_between(fixed_bytes + least * slot_size, fixed_bytes + most * slot_size);
}

/* Vacated slots do not count as used memory, or evicting scattered keys would seem to free nothing. Those
 * that were never filled do, like the room at the end of an array: defragmentation could not win them back.
 */
static void count_spare(struct pool *pool, int64_t bytes)
{
    pool->spare_bytes += (size_t)bytes;
    mem_count_spare(bytes);
}

static void free_page(struct pool *pool, uint32_t page)
{
    struct page_header *header = header_of(pool, page);
    count_spare(pool, -(int64_t)(header->reached - header->used) * pool->pages[page].slot_size);
    pool->bytes -= mem_size(header);
    mem_free(header);
}

__attribute__((noinline)) static void add_page(struct pool *pool, unsigned class)
{
    if (class >= pool->class_count) {
        pool->classes = mem_realloc_movable(pool->classes, (class + 1) * sizeof *pool->classes);
        memset(&pool->classes[pool->class_count], 0, (class + 1 - pool->class_count) * sizeof *pool->classes);
        pool->class_count = (uint16_t)(class + 1);
    }
    size_t slot_size = slot_size_of(class);
    struct page_header *header = allocate_page(slot_size, pool->classes[class].slots);
    size_t capacity = slots_within(mem_size(header), slot_size);
    *header = (struct page_header){
        .capacity = (uint16_t)capacity,
        .class = (uint16_t) class,
    };
    pool->classes[class].slots += (uint32_t)capacity;
    pool->bytes += mem_size(header);

    uint32_t page = take_page_number(pool);
    pool->pages[page] = (struct pool_page){
        .slots = (char *)(header + 1),
        .slot_size = (uint16_t)slot_size,
        .exact = class != CLASS_HEAP && !is_padded(class),
        .note = UINT32_MAX,
    };
    open_page(pool, page);
}

/* Takes an open page out of its class, so that it gets no more records. */
static void retire_page(struct pool *pool, uint32_t page)
{
    const struct page_header *header = header_of(pool, page);
    close_page(pool, page);
    pool->classes[header->class].slots -= header->capacity;
}

/* The page must be empty and retired. */
static void drop_page(struct pool *pool, uint32_t page)
{
    free_page(pool, page);
    pool->pages[page] = (struct pool_page){.note = pool->unused_page};
    pool->unused_page = page;
}

static record_id take_slot(struct pool *pool, unsigned class)
{
    if (unlikely(class >= pool->class_count || !pool->classes[class].open_page))
        add_page(pool, class);
    uint32_t page = pool->classes[class].open_page;
    struct page_header *header = header_of(pool, page);

    unsigned word = 0;
    while (header->live[word] == UINT64_MAX)
        word++;
    unsigned bit = (unsigned)__builtin_ctzll(~header->live[word]);
    header->live[word] |= (uint64_t)1 << bit;
    if (++header->used == header->capacity)
        close_page(pool, page);
    pool->count++;
    if (header->used > header->reached)
        header->reached++;
    else
        count_spare(pool, -(int64_t)pool->pages[page].slot_size);
    return page << POOL_SLOT_BITS | (word * 64 + bit);
}

/* A small pool keeps no counts, so one may lack the block that is now taken from it. */
static void count_block(struct pool *pool, size_t size, int change)
{
    if (size <= POOL_EXACT_MAX || size >= POOL_SLOT_MAX)
        return;
    if (!pool->block_counts) {
        if (pool->count < SMALL_POOL_RECORDS)
            return;
        pool->block_counts = mem_zalloc(PADDED_CLASSES * sizeof *pool->block_counts);
    }
    uint16_t *count = &pool->block_counts[(size - POOL_EXACT_MAX) / PADDED_STEP];
    if (*count != (change > 0 ? UINT16_MAX : 0))
        *count = (uint16_t)(*count + change);
}

static struct record set_heap_slot(struct pool *pool, record_id id, char *data, size_t size)
{
    CHECK(size <= UINT32_MAX);
    pool->bytes += mem_size(data);
    count_block(pool, size, 1);
    *(struct heap_slot *)pool_slot(pool, id) = (struct heap_slot){data, (uint32_t)size};
    return (struct record){data, (uint32_t)size, id};
}

/* Returns the record's block, which is then the caller's. */
static char *take_heap_block(struct pool *pool, struct record record)
{
    pool->bytes -= mem_size(record.data);
    count_block(pool, record.size, -1);
    return record.data;
}

static struct record set_padded_slot(struct pool *pool, record_id id, size_t size)
{
    char *slot = pool_slot(pool, id);
    size_t slot_size = pool_page_of(pool, id)->slot_size;
    slot[slot_size - 1] = (char)(slot_size - size);
    return (struct record){slot, (uint32_t)size, id};
}

static struct record alloc_in_class(struct pool *pool, unsigned class, size_t size)
{
    record_id id = take_slot(pool, class);
    if (class == CLASS_HEAP) {
        if (size <= POOL_EXACT_MAX) {
            pool->repeats = size == pool->last_size ? pool->repeats + 1 : 0;
            pool->last_size = (uint16_t)size;
        }
        return set_heap_slot(pool, id, mem_alloc_movable(size), size);
    }
    if (is_padded(class))
        return set_padded_slot(pool, id, size);
    return (struct record){pool_slot(pool, id), (uint32_t)size, id};
}

struct record pool_alloc(struct pool *pool, size_t size)
{
    return alloc_in_class(pool, class_for(pool, size), size);
}

struct record pool_get_inexact(const struct pool *pool, record_id id)
{
    const struct pool_page *page = pool_page_of(pool, id);
    char *slot = pool_slot(pool, id);
    if (holds_heap_slots(page)) {
        const struct heap_slot *heap = (const struct heap_slot *)slot;
        return (struct record){heap->data, heap->size, id};
    }
    return (struct record){slot, (uint32_t)page->slot_size - (uint8_t)slot[page->slot_size - 1], id};
}

static struct page_header *vacate_slot(struct pool *pool, record_id id)
{
    unsigned slot = id % POOL_PAGE_SLOTS;
    struct page_header *header = header_of(pool, id >> POOL_SLOT_BITS);
    header->live[slot / 64] &= ~((uint64_t)1 << slot % 64);
    header->used--;
    pool->count--;
    count_spare(pool, pool_page_of(pool, id)->slot_size);
    return header;
}

void pool_free(struct pool *pool, record_id id)
{
    if (holds_heap_slots(pool_page_of(pool, id)))
        mem_free(take_heap_block(pool, pool_get_inexact(pool, id)));
    uint32_t page = id >> POOL_SLOT_BITS;
    const struct page_header *header = vacate_slot(pool, id);
    if (header->used + 1 == header->capacity)
        open_page(pool, page);

    /* A class keeps its last open page, or a key that comes and goes would allocate a page each time. */
    if (header->used == 0 && (header->previous_open || header->next_open)) {
        retire_page(pool, page);
        drop_page(pool, page);
    }
}

static bool is_long_edit(size_t old_size, size_t size)
{
    size_t change = size > old_size ? size - old_size : old_size - size;
    return size > EDITED_SLOT_MAX && change * EDIT_DIVISOR < size;
}

struct record pool_resize(struct pool *pool, struct record record, size_t size)
{
    if (size == record.size)
        return record;
    const struct pool_page *page = pool_page_of(pool, record.id);
    unsigned class = is_long_edit(record.size, size) ? CLASS_HEAP : class_for(pool, size);
    if (holds_heap_slots(page)) {
        if (class == CLASS_HEAP)
            return set_heap_slot(pool, record.id, mem_realloc_movable(take_heap_block(pool, record), size),
                                 size);
    } else if (!page->exact && size < page->slot_size && size + PADDED_STEP >= page->slot_size) {
        return set_padded_slot(pool, record.id, size);
    }
    struct record moved = alloc_in_class(pool, class, size);
    slice_copy(moved.data, (struct slice){record.data, size < record.size ? size : record.size});
    pool_free(pool, record.id);
    return moved;
}

struct record pool_next(const struct pool *pool, record_id after)
{
    uint64_t end = (uint64_t)pool->page_count << POOL_SLOT_BITS;
    uint64_t id = (uint64_t)after + 1;
    while (id < end) {
        uint32_t page = (uint32_t)(id >> POOL_SLOT_BITS);
        if (!pool->pages[page].slots) {
            id = (uint64_t)(page + 1) << POOL_SLOT_BITS;
            continue;
        }
        uint64_t live = header_of(pool, page)->live[id % POOL_PAGE_SLOTS / 64] >> id % 64;
        /* A predicted branch, unlike counting bits, lets a walk over a full page run ahead. */
        if (likely(live & 1))
            return pool_get(pool, (record_id)id);
        id += live ? (unsigned)__builtin_ctzll(live) : 64 - id % 64;
    }
    return (struct record){0};
}

size_t pool_next_many(const struct pool *pool, record_id after, struct record *records, size_t most)
{
    size_t count = 0;
    for (record_id first; count < most && (first = pool_next(pool, after).id);
         after = records[count - 1].id) {
        uint64_t live = header_of(pool, first >> POOL_SLOT_BITS)->live[first % POOL_PAGE_SLOTS / 64];
        for (live >>= first % 64; live && count < most; live &= live - 1)
            records[count++] = pool_get(pool, first + (unsigned)__builtin_ctzll(live));
    }
    return count;
}

void pool_copy_live_bits(const struct pool *pool, uint64_t *bits)
{
    for (uint32_t page = 0; page < pool->page_count; page++, bits += POOL_PAGE_SLOTS / 64) {
        if (pool->pages[page].slots)
            memcpy(bits, header_of(pool, page)->live, POOL_PAGE_SLOTS / 8);
        else
            memset(bits, 0, POOL_PAGE_SLOTS / 8);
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
        size_t blocks = 1 + mem_size(header_of(pool, page)) / RELEASED_BYTES_PER_BLOCK;
        if (holds_heap_slots(&pool->pages[page])) {
            struct record record = {.id = (page << POOL_SLOT_BITS) - 1};
            for (; (record = pool_next(pool, record.id)).id; blocks++)
                mem_free(record.data);
        }
        free_page(pool, page);
        *budget -= blocks < *budget ? blocks : *budget;
    }
    mem_free(pool->pages);
    mem_free(pool->classes);
    mem_free(pool->block_counts);
    *pool = (struct pool){0};
    return true;
}

size_t pool_bytes(const struct pool *pool)
{
    return pool->bytes + mem_size(pool->pages) + mem_size(pool->classes) + mem_size(pool->block_counts);
}

/* Defragmentation. */

enum {
    /* A pool is packed if more than this fraction of it is spare, and so is each such page in it. */
    SPARSE_POOL_DIVISOR = 32,
    SPARSE_PAGE_DIVISOR = 8,
};

static bool is_worth_emptying(const struct pool *pool, uint32_t page)
{
    const struct page_header *header = header_of(pool, page);
    const struct pool_class *class = &pool->classes[header->class];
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
           free_slots > 2 * best_capacity(pool->pages[page].slot_size, class->slots - room - free_slots);
}

static void empty_page(struct pool *pool, uint32_t page, struct defrag *defrag, record_moved *moved,
                       void *context)
{
    const struct page_header *header = header_of(pool, page);
    defrag->moves += header->used;
    defrag->freed_bytes += mem_size(header);
    defrag_spend(defrag, header->used * defrag_move_cost(pool->pages[page].slot_size));
    retire_page(pool, page);
    for (struct record from = {.id = (page << POOL_SLOT_BITS) - 1}; header->used > 0;) {
        from = pool_next(pool, from.id);
        record_id to = take_slot(pool, header->class);
        memcpy(pool_slot(pool, to), pool_slot(pool, from.id), pool->pages[page].slot_size);
        moved(context, from, pool_get(pool, to));
        vacate_slot(pool, from.id);
    }
    drop_page(pool, page);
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
    struct page_header *header = relocate_block(pool, header_of(pool, page), defrag);
    pool->pages[page].slots = (char *)(header + 1);
    if (!holds_heap_slots(&pool->pages[page]))
        return;
    struct record record = {.id = (page << POOL_SLOT_BITS) - 1};
    for (unsigned left = header->used; left > 0; left--) {
        record = pool_next(pool, record.id);
        ((struct heap_slot *)pool_slot(pool, record.id))->data = relocate_block(pool, record.data, defrag);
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
    }
    return true;
}
