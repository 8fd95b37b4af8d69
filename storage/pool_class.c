/* Every class has a page that is partly empty, and every page has a header. So an exact slot is cheapest only
 * if many records have its size. With fewer, short records share mixed pages. Long ones of neighbouring sizes
 * share padded slots, and with fewer still each has a heap block. A size climbs these steps as it becomes
 * common; older records stay as they are. */
#include "storage/pool_class.h"

#include <sys/param.h>

#include "storage/base/alloc.h"
#include "storage/pool_mixed.h"

enum {
    /* A short size gets exact slots if it comes so often among the latest records that found none. */
    EXACT_REPEATS = 5,
    /* Or in a pool with so many records for each square of the size: a longer record needs more of its like
     * to fill pages, and has more other sizes beside it. */
    RECORDS_PER_SQUARED_BYTE = 16,
    MIXED_POOL_RECORDS_MIN = 8192,

    /* A smaller pool has no pages for long sizes; or, unless it mixes sizes, for any but very short ones. */
    SMALL_POOL_RECORDS = 1024,
    VERY_SHORT_BYTES = 64,

    /* A padded size that is far more common than those a few steps away gets pages once it has a record for
     * so many bytes of its length. */
    NEIGHBOUR_STEPS = 4,
    BYTES_PER_PEAK_RECORD = 4,

    /* Where lengths vary, so does the count of each size, and its pages keep the slots of its highest count.
     * So such a size needs a record for each byte, and a long one so many that its count hardly varies. */
    VARIED_SIZE_MAX = 512,
    STEADY_RECORDS = UINT16_MAX,

    /* From about here on, padding costs more than a class for each exact size would. */
    PADDED_SLOTS_MAX = 8192,

    FIRST_CLASS_PLACES = 2,
};

/* The table of classes: open addressing, and never full. */

static struct pool_class *place_of(const struct pool *pool, unsigned number)
{
    size_t place = (size_t)(uint16_t)(number * 40503U) * pool->class_places >> 16;
    while (pool->classes[place].number != number && pool->classes[place].number != 0)
        place = (place + 1) & (pool->class_places - 1U);
    return &pool->classes[place];
}

/* A class that the pool lacks reads as one without pages. */
static const struct pool_class *peek(const struct pool *pool, unsigned number)
{
    static const struct pool_class none;
    return pool->classes ? place_of(pool, number) : &none;
}

static void grow_classes(struct pool *pool)
{
    struct pool_class *old = pool->classes;
    size_t old_places = old ? pool->class_places : 0;
    pool->class_places = MAX(2 * old_places, FIRST_CLASS_PLACES);
    pool->classes = mem_zalloc_movable(pool->class_places * sizeof *old);
    for (size_t place = 0; place < old_places; place++) {
        if (old[place].number)
            *place_of(pool, old[place].number) = old[place];
    }
    mem_free(old);
}

[[gnu::noinline]] static struct pool_class *add_class(struct pool *pool, unsigned number)
{
    pool->class_count++;
    if (!pool->classes || pool->class_count * 4 > pool->class_places * 3)
        grow_classes(pool);
    struct pool_class *class = place_of(pool, number);
    class->number = (uint16_t)number;
    return class;
}

struct pool_class *class_numbered(struct pool *pool, unsigned number)
{
    struct pool_class *class = pool->classes ? place_of(pool, number) : nullptr;
    return likely(class && class->number) ? class : add_class(pool, number);
}

/* The choice. */

/* A small pool keeps no counts, so one may lack the block that is now taken from it. */
void class_count_block(struct pool *pool, size_t size, int change)
{
    if (size <= MIXED_SIZE_MAX || size >= POOL_SLOT_MAX)
        return;
    if (!pool->block_counts) {
        if (pool->count < SMALL_POOL_RECORDS)
            return;
        pool->block_counts = mem_zalloc_movable(PADDED_CLASSES * sizeof *pool->block_counts);
    }
    uint16_t *count = &pool->block_counts[size / PADDED_STEP];
    if (*count != (change > 0 ? UINT16_MAX : 0))
        *count = (uint16_t)(*count + change);
}

/* About how many records have that padded size, in pages or blocks. */
static size_t padded_count(const struct pool *pool, unsigned step)
{
    if (step >= PADDED_CLASSES)
        return 0;
    return peek(pool, CLASS_FIRST_PADDED + step)->slots + pool->block_counts[step];
}

static bool is_worth_a_page(const struct pool *pool, size_t size, size_t padded_slots)
{
    if (pool->count < SMALL_POOL_RECORDS || !pool->block_counts)
        return false;
    unsigned step = (unsigned)size / PADDED_STEP;
    size_t count = padded_slots + pool->block_counts[step];
    if (count * BYTES_PER_PEAK_RECORD < size)
        return false;
    if (count >= (size <= VARIED_SIZE_MAX ? size : STEADY_RECORDS))
        return true;
    size_t beside = padded_count(pool, step - NEIGHBOUR_STEPS) + padded_count(pool, step + NEIGHBOUR_STEPS);
    return count >= 2 * beside;
}

/* Notes the size, and returns how often it came just before. */
static unsigned note_repeats(struct pool *pool, size_t size)
{
    unsigned repeats = 0;
    for (size_t i = 0; i < sizeof pool->recent_sizes; i++)
        repeats += pool->recent_sizes[i] == size;
    memmove(pool->recent_sizes + 1, pool->recent_sizes, sizeof pool->recent_sizes - 1);
    pool->recent_sizes[0] = (uint8_t)size;
    return repeats;
}

static unsigned choose_for_short(struct pool *pool, size_t size)
{
    unsigned exact = CLASS_FIRST_EXACT + (unsigned)size;
    /* A pool's first record is taken to be typical. */
    if (!pool->classes && size <= VERY_SHORT_BYTES)
        memset(pool->recent_sizes, (int)size, EXACT_REPEATS);
    if (note_repeats(pool, size) >= EXACT_REPEATS)
        return exact;
    if (!pool->mixes_sizes)
        return size <= VERY_SHORT_BYTES || pool->count >= SMALL_POOL_RECORDS ? exact : CLASS_HEAP;
    size_t most_mixed = MAX(RECORDS_PER_SQUARED_BYTE * size * size, MIXED_POOL_RECORDS_MIN);
    return pool->count > most_mixed ? exact : CLASS_MIXED;
}

static unsigned choose_for_long(const struct pool *pool, size_t size)
{
    unsigned number = CLASS_FIRST_PADDED + (unsigned)size / PADDED_STEP;
    const struct pool_class *padded = peek(pool, number);
    if (padded->open_page)
        return number;
    if (padded->slots >= PADDED_SLOTS_MAX)
        return CLASS_FIRST_EXACT + (unsigned)size;
    return is_worth_a_page(pool, size, padded->slots) ? number : CLASS_HEAP;
}

struct pool_class *class_for(struct pool *pool, size_t size)
{
    if (unlikely(size >= POOL_SLOT_MAX))
        return class_numbered(pool, heap_class_for(size));
    const struct pool_class *exact = peek(pool, CLASS_FIRST_EXACT + (unsigned)size);
    if (likely(exact->open_page))
        return (struct pool_class *)exact;
    unsigned number = size <= MIXED_SIZE_MAX ? choose_for_short(pool, size) : choose_for_long(pool, size);
    return class_numbered(pool, number);
}
