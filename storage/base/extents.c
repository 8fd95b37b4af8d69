/* Making and freeing blocks.
 *
 * Long blocks of one size would leave the same useless end in every chunk, up to an eighth of it. So the
 * block for which a chunk is taken starts in the free end of the chunk before, if there is one, and "spans"
 * both. It covers the closing tag of one and the edge of the other, and is freed as two blocks. */
#include "storage/base/extents.h"

#include "storage/base/check.h"
#include "storage/base/extent_chunk.h"

/* A block to be made. It takes a hole of the `least` length, and no more than the `most` of it. */
struct wish {
    uint32_t least;
    uint32_t most;
    bool starts_line;
};

struct extents_space extents_space;
struct chunk *heap_chunks;
struct lane heap_lanes[LANES];

static atomic_uint threads_seen;
static _Thread_local struct lane *own_lane;

void extents_setup(size_t most_bytes)
{
    for (struct lane *lane = heap_lanes; lane < heap_lanes + LANES; lane++)
        pthread_mutex_init(&lane->lock, NULL);
    size_t count = most_bytes / CHUNK_BYTES;
    heap_chunks = supply_reserve_zeros(count * sizeof *heap_chunks);
    char *start = heap_chunks ? supply_setup(count) : NULL;
    if (start)
        extents_space = (struct extents_space){start, count * CHUNK_BYTES};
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
    for (const struct lane *lane = heap_lanes; lane < heap_lanes + LANES; lane++)
        block_bytes += PEEK(lane->used_bytes);
    size_t free_bytes = supply.bytes_in_use > block_bytes ? supply.bytes_in_use - block_bytes : 0;
    return (struct extents_usage){supply.bytes_in_use + supply.bytes_kept, block_bytes, free_bytes};
}

/* Holes and blocks. These need the lane's lock. */

static void count_used(struct lane *lane, struct chunk *chunk, int32_t change)
{
    POKE(chunk->used_bytes, PEEK(chunk->used_bytes) + (uint32_t)change);
    POKE(lane->used_bytes, PEEK(lane->used_bytes) + (size_t)(ptrdiff_t)change);
}

static void make_hole(struct lane *lane, char *start, uint32_t length)
{
    write_hole(start, length);
    bins_add(&lane->bins, start, !PEEK(chunk_of(start)->draining));
}

static uint32_t skipped_in(const char *hole, struct wish wish)
{
    return wish.starts_line ? -(uintptr_t)hole % CACHE_LINE : 0;
}

/* About the shortest that will do. Only the head of each bin is looked at. */
static char *find_hole(const struct hole_bins *bins, struct wish wish)
{
    for (unsigned bin = bin_of(wish.least); (bin = bins_first_filled(bins, bin)) < BINS; bin++) {
        char *hole = (char *)bins->heads[bin];
        if (length_of(hole) >= skipped_in(hole, wish) + wish.least)
            return hole;
    }
    return NULL;
}

static char *carve(struct lane *lane, char *hole, struct wish wish)
{
    bins_remove(&lane->bins, hole);
    uint32_t skipped = skipped_in(hole, wish);
    uint32_t room = length_of(hole) - skipped, length = room < wish.most ? room : wish.most;
    char *block = hole + skipped;
    if (skipped > 0)
        make_hole(lane, hole, skipped);
    set_tag(block, length | (skipped > 0 ? TAG_AFTER_HOLE : 0) | (wish.starts_line ? TAG_LINES : 0));
    if (length < room)
        make_hole(lane, block + length, room - length);
    else
        set_after_hole(block + length, false);
    count_used(lane, chunk_of(block), (int32_t)length);
    return block;
}

/* Merges a block with the holes beside it. */
static void dissolve(struct lane *lane, char *block)
{
    count_used(lane, chunk_of(block), -(int32_t)length_of(block));
    char *start = block, *end = block + length_of(block);
    if (tag_of(end) & TAG_HOLE) {
        bins_remove(&lane->bins, end);
        end += length_of(end);
    } else {
        set_after_hole(end, true);
    }
    if (tag_of(block) & TAG_AFTER_HOLE) {
        start = hole_before(block);
        bins_remove(&lane->bins, start);
    }
    make_hole(lane, start, (uint32_t)(end - start));
}

/* The hole at the end of a chunk, if a block could start in it and go on into the next. */
static char *open_end(const struct chunk *chunk, struct wish wish)
{
    if (PEEK(chunk->bytes) < CHUNK_BYTES || PEEK(chunk->draining) ||
        !(tag_of(end_of(chunk)) & TAG_AFTER_HOLE))
        return NULL;
    char *hole = hole_before(end_of(chunk));
    return length_of(hole) >= LISTED_LENGTH_MIN && length_of(hole) < wish.most ? hole : NULL;
}

/* Allocation. */

static void *alloc_in_lane(struct lane *lane, struct wish wish)
{
    if (bins_first_filled(&lane->bins, bin_of(wish.least)) == BINS)
        return NULL;
    pthread_mutex_lock(&lane->lock);
    char *hole = find_hole(&lane->bins, wish);
    void *block = hole ? carve(lane, hole, wish) : NULL;
    pthread_mutex_unlock(&lane->lock);
    return block;
}

/* The caller must have taken the next chunk. NULL if this one has no open end. */
static char *alloc_spanning(struct chunk *chunk, struct wish wish)
{
    struct lane *lane = PEEK(chunk->lane);
    if (!lane)
        return NULL;
    pthread_mutex_lock(&lane->lock);
    char *hole = PEEK(chunk->lane) == lane ? open_end(chunk, wish) : NULL;
    char *block = hole ? carve(lane, hole, wish) : NULL;
    if (block) {
        set_length(block, wish.most);
        POKE(chunk->spanning, block);
    }
    pthread_mutex_unlock(&lane->lock);
    return block;
}

/* A spanning block's second part is never empty, even if the block ends within the edge. */
static uint32_t second_part_length(const char *block, const struct chunk *chunk)
{
    ptrdiff_t length = block + length_of(block) - (memory_of(chunk) + CHUNK_EDGE_BYTES);
    return length > 0 ? (uint32_t)length : EXTENT_GRAIN;
}

static void *alloc_in_new_chunk(struct lane *lane, struct wish wish)
{
    struct supply_chunk taken = supply_take(wish.most);
    if (!taken.memory)
        return NULL;
    struct chunk *chunk = chunk_of(taken.memory);
    char *spanning = chunk > heap_chunks ? alloc_spanning(chunk - 1, wish) : NULL;
    uint32_t covered = spanning ? second_part_length(spanning, chunk) : 0;

    pthread_mutex_lock(&lane->lock);
    chunk->first = CHUNK_EDGE_BYTES + covered;
    POKE(chunk->bytes, (uint32_t)taken.bytes);
    POKE(chunk->lane, lane);
    count_used(lane, chunk, (int32_t)covered);
    char *hole = taken.memory + chunk->first;
    make_hole(lane, hole, (uint32_t)(end_of(chunk) - hole));
    set_tag(end_of(chunk), TAG_AFTER_HOLE);
    void *block = spanning ? spanning : carve(lane, hole, wish);
    pthread_mutex_unlock(&lane->lock);
    return block;
}

static void *grant(struct wish wish)
{
    if (unlikely(!extents_space.bytes))
        return NULL;
    if (unlikely(!own_lane))
        own_lane = &heap_lanes[threads_seen++ % LANES];
    for (size_t i = 0; i < LANES; i++) {
        void *block = alloc_in_lane(&heap_lanes[((size_t)(own_lane - heap_lanes) + i) % LANES], wish);
        if (block)
            return block;
    }
    return alloc_in_new_chunk(own_lane, wish);
}

void *extent_alloc(size_t least, size_t most)
{
    return grant((struct wish){length_for(least), length_for(most)});
}

void *extent_alloc_lines(size_t size)
{
    return grant((struct wish){length_for(size), length_for(size), .starts_line = true});
}

/* Freeing. */

/* Frees what lies in this chunk of a block that may start in the one before, or end in the next. */
static void free_part(struct chunk *chunk, char *block)
{
    struct lane *lane = PEEK(chunk->lane);
    char *after_edge = memory_of(chunk) + CHUNK_EDGE_BYTES;
    pthread_mutex_lock(&lane->lock);
    if (block < after_edge) {
        block = after_edge;
        set_tag(block, chunk->first - CHUNK_EDGE_BYTES);
        chunk->first = CHUNK_EDGE_BYTES;
    } else if (block == PEEK(chunk->spanning)) {
        set_length(block, (uint32_t)(end_of(chunk) - block));
        set_tag(end_of(chunk), 0);
        POKE(chunk->spanning, NULL);
    }
    dissolve(lane, block);
    bool is_empty = PEEK(chunk->used_bytes) == 0;
    if (is_empty) {
        bins_remove(&lane->bins, after_edge);
        POKE(chunk->lane, NULL);
        POKE(chunk->draining, false);
    }
    pthread_mutex_unlock(&lane->lock);
    if (is_empty)
        supply_give_back(memory_of(chunk));
}

size_t extent_free(void *block)
{
    size_t size = extent_size(block);
    struct chunk *chunk = chunk_of(block);
    bool spans = block == PEEK(chunk->spanning);
    /* In this order: whoever takes the second chunk next looks at the first one's closing tag. */
    free_part(chunk, block);
    if (spans)
        free_part(chunk + 1, block);
    return size;
}
