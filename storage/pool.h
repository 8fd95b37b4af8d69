/* Packs a table's records tightly and names each by a 32-bit id.
 *
 * A general allocator rounds small sizes up to 16 bytes, and a pointer takes 8 more. Here a page holds slots
 * of one size, so a record of a very common size costs no header, no length and no rounding.
 *
 *     id = page number << 8 | slot number
 *
 *     exact slot    is the record
 *     padded slot   is up to 8 bytes longer, and its last byte counts them
 *     mixed slot    holds the offset and size of a short record, which lies further on in the page
 *     heap slot     holds the address and size of a heap block
 *
 * A record keeps its id and address unless it is resized or defragmented. But in a pool that mixes sizes, any
 * address may change when a record is made or resized. Records are not aligned. A zeroed pool is empty. One
 * thread at a time may use a pool. */
#pragma once

#include "storage/base/check.h"
#include "storage/base/prefetch.h"
#include "storage/base/slice.h"
#include "storage/defrag.h"

enum { POOL_SLOT_BITS = 8, POOL_PAGE_SLOTS = 1 << POOL_SLOT_BITS, POOL_SLOT_MAX = 8192 + 256 };

/* Zero means no record. */
typedef uint32_t record_id;

struct record {
    char *data;
    uint32_t size;
    record_id id;
};

enum slot_kind { SLOT_UNUSED, SLOT_EXACT, SLOT_PADDED, SLOT_MIXED, SLOT_HEAP };

struct pool_page {
    char *slots; /* nullptr when the page number is unused. */
    uint16_t slot_size;
    uint8_t kind; /* enum slot_kind */
    /* For the pool's owner: the keyspace keeps the page's earliest deadline here. Starts as UINT32_MAX. */
    uint32_t note;
};

struct pool {
    struct pool_page *pages; /* Page 0 is never used. */
    struct pool_class *classes;
    uint16_t
        *block_counts;  /* About how many records of each padded size are in heap blocks. May be nullptr. */
    size_t bytes;       /* Of pages and heap blocks. */
    size_t spare_bytes; /* Of vacated slots and dead records. */
    uint32_t count;
    uint32_t page_count;
    uint32_t page_capacity;
    uint32_t unused_page; /* Head of the list of unused page numbers, linked through `note`. */
    uint16_t class_count;
    uint16_t class_places;
    bool mixes_sizes;        /* Whether its owner allows mixed slots. */
    uint8_t recent_sizes[8]; /* Of short records that found no exact slot. */
};

/* The bytes of a new record are unset. */
struct record pool_alloc(struct pool *pool, size_t size);
void pool_free(struct pool *pool, record_id id);

/* Keeps the first `kept` bytes, as far as they fit. The id may change. */
struct record pool_resize(struct pool *pool, struct record record, size_t size, size_t kept);

/* The live record with the lowest id above `after`, or one with id 0. */
struct record pool_next(const struct pool *pool, record_id after);

/* The same for up to `most` records in a row, which is several times quicker. Returns how many there are. */
size_t pool_next_many(const struct pool *pool, record_id after, struct record *records, size_t most);

/* Sets a bit for each live record, at its id. `bits` has POOL_PAGE_SLOTS of them for each of `page_count`. */
void pool_copy_live_bits(const struct pool *pool, uint64_t *bits);

/* Frees pages until *budget runs out. Returns true when the pool is empty and zeroed. */
bool pool_release(struct pool *pool, size_t *budget);

/* Tells a pool's owner of a record's new id. Both copies can be read during the call. */
typedef void record_moved(void *context, struct record from, struct record to);

/* Packs or relocates the pages from number *page on. Returns false if the budget ran out first. */
bool pool_defragment(struct pool *pool, struct defrag *defrag, size_t *page, record_moved *moved,
                     void *context);

size_t pool_bytes(const struct pool *pool);

struct record pool_get_inexact(const struct pool *pool, record_id id);

static inline struct pool_page *pool_page_of(const struct pool *pool, record_id id)
{
    return &pool->pages[id >> POOL_SLOT_BITS];
}

static inline char *pool_slot(const struct pool *pool, record_id id)
{
    const struct pool_page *page = pool_page_of(pool, id);
    return page->slots + (size_t)(id % POOL_PAGE_SLOTS) * page->slot_size;
}

[[gnu::always_inline]] static inline struct record pool_get(const struct pool *pool, record_id id)
{
    const struct pool_page *page = pool_page_of(pool, id);
    if (unlikely(page->kind != SLOT_EXACT))
        return pool_get_inexact(pool, id);
    return (struct record){pool_slot(pool, id), page->slot_size, id};
}

/* Fetches the slot's start, and its end or its second cache line. */
static inline void pool_prefetch(const struct pool *pool, record_id id)
{
    size_t size = pool_page_of(pool, id)->slot_size;
    prefetch_line(pool_slot(pool, id));
    prefetch_line(pool_slot(pool, id) + (size > 64 ? 64 : size - (size > 0)));
}
