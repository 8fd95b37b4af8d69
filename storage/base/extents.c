/* Finding room for blocks, and freeing them. */
#include "storage/base/extents.h"

#include <sys/param.h>

#include "storage/base/check.h"
#include "storage/base/extent_span.h"

/* The share of free room beside a long block grows with its length, up to a twelfth. */
enum { LONG_LENGTH_MIN = 64 * 1024, LOOSEST_LENGTH = 512 * 1024, LOOSEST_DIVISOR = 12 };

struct extents_space extents_space;

static atomic_size_t natural_free_bytes;
static atomic_uint threads_seen;
static thread_local struct lane *own_lane;

void extents_setup(size_t most_bytes)
{
    for (struct lane *lane = heap_lanes; lane < heap_lanes + LANES; lane++)
        pthread_mutex_init(&lane->lock, nullptr);
    size_t count = most_bytes / CHUNK_BYTES;
    heap_chunks = supply_reserve_zeros(count * sizeof *heap_chunks);
    char *start = heap_chunks ? supply_setup(count) : nullptr;
    if (start)
        extents_space = (struct extents_space){start, count * CHUNK_BYTES};
}

size_t lanes_in_use(void)
{
    size_t count = threads_seen;
    return MIN(count, LANES);
}

size_t extent_size(const void *block)
{
    return length_of(block) - EXTENT_TAG_BYTES;
}

bool extent_starts_line(const void *block)
{
    return tag_of(block) & TAG_LINES;
}

struct extents_usage extents_usage(void)
{
    struct supply_counts supply = supply_counts();
    size_t block_bytes = 0;
    for (size_t i = lanes_in_use(); i-- > 0;)
        block_bytes += PEEK(heap_lanes[i].used_bytes);
    size_t free_bytes = supply.bytes_in_use > block_bytes ? supply.bytes_in_use - block_bytes : 0;
    return (struct extents_usage){supply.bytes_in_use + supply.bytes_kept, block_bytes, free_bytes,
                                  natural_free_bytes};
}

/* About the shortest that will do. Only the head of each bin is looked at. */
static char *find_hole(const struct hole_bins *bins, struct wish wish)
{
    for (unsigned bin = bin_of(wish.least); (bin = bins_first_filled(bins, bin)) < BINS; bin++) {
        char *hole = (char *)bins->heads[bin];
        if (length_of(hole) >= skipped_in(hole, wish) + wish.least)
            return hole;
    }
    return nullptr;
}

static void *alloc_in_lane(struct lane *lane, struct wish wish)
{
    if (bins_first_filled(&lane->bins, bin_of(wish.least)) == BINS)
        return nullptr;
    pthread_mutex_lock(&lane->lock);
    char *hole = find_hole(&lane->bins, wish);
    /* What stays free at a chunk's start can join the end of the one before, for a block that spans them. */
    wish.takes_end = hole && wish.least >= LONG_LENGTH_MIN && hole == start_of(chunk_of(hole));
    void *block = hole ? chunk_carve(hole, wish) : nullptr;
    pthread_mutex_unlock(&lane->lock);
    return block;
}

static void *alloc_in_free_room(struct wish wish)
{
    char *block = alloc_in_lane(own_lane, wish);
    for (size_t i = 1, count = lanes_in_use(); !block && i < count; i++)
        block = alloc_in_lane(&heap_lanes[((size_t)(own_lane - heap_lanes) + i) % count], wish);
    return block ? block : span_alloc(wish);
}

static void *alloc_in_new_chunk(struct wish wish)
{
    struct supply_chunk taken = supply_take(wish.most);
    return taken.memory ? span_alloc_in_new_chunk(taken, own_lane, wish) : nullptr;
}

/* If threads opened neighbouring chunks at once, no block would span them, and the first one's end would be
 * wasted. */
static void *grow_in_turn(struct wish wish)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    void *block = alloc_in_free_room(wish);
    block = block ? block : alloc_in_new_chunk(wish);
    pthread_mutex_unlock(&lock);
    return block;
}

static void *grant(struct wish wish)
{
    if (unlikely(!extents_space.bytes))
        return nullptr;
    if (unlikely(!own_lane))
        own_lane = &heap_lanes[threads_seen++ % LANES];
    char *block = alloc_in_free_room(wish);
    if (block)
        return block;
    return wish.least >= LONG_LENGTH_MIN ? grow_in_turn(wish) : alloc_in_new_chunk(wish);
}

void *extent_alloc(size_t least, size_t most)
{
    return grant((struct wish){length_for(least), length_for(most)});
}

/* Long values start lines. Pages of records do not, and leave no such room, since they fill any gap. */
static void count_natural_room(const char *block, int sign)
{
    size_t length = length_of(block);
    if (length >= LONG_LENGTH_MIN && extent_starts_line(block))
        natural_free_bytes +=
            (size_t)sign * (length * MIN(length, LOOSEST_LENGTH) / LOOSEST_LENGTH / LOOSEST_DIVISOR);
}

void *extent_alloc_lines(size_t size)
{
    char *block = grant((struct wish){length_for(size), length_for(size), .starts_line = true});
    if (block)
        count_natural_room(block, 1);
    return block;
}

/* Frees what lies in this chunk of a block that may start in the one before, or end in the next. */
static void free_part(struct chunk *chunk, char *block)
{
    struct lane *lane = PEEK(chunk->lane);
    pthread_mutex_lock(&lane->lock);
    if (block < start_of(chunk))
        block = span_second_part(chunk);
    else if (block == PEEK(chunk->spanning))
        block = span_first_part(chunk);
    chunk_dissolve(block);
    bool is_empty = PEEK(chunk->used_bytes) == 0;
    if (is_empty)
        chunk_close(chunk);
    pthread_mutex_unlock(&lane->lock);
    if (is_empty)
        supply_give_back(memory_of(chunk));
}

size_t extent_free(void *block)
{
    size_t size = extent_size(block);
    count_natural_room(block, -1);
    struct chunk *chunk = chunk_of(block);
    bool spans = block == PEEK(chunk->spanning);
    free_part(chunk, block);
    if (spans)
        free_part(chunk + 1, block);
    return size;
}
