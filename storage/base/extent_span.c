#include "storage/base/extent_span.h"

#include <sys/param.h>

/* A search costs far less than the page fault for a new chunk, which follows if it fails. */
enum { SEARCHED_CHUNKS_MAX = 512 };

static thread_local size_t next_searched;

/* Never empty, even if the block ends within the edge. */
static uint32_t second_part_length(const struct chunk *second, const char *block, struct wish wish)
{
    ptrdiff_t length = block + wish.most - start_of(second);
    return length > 0 ? (uint32_t)length : EXTENT_GRAIN;
}

/* The bytes that would stay free beside a block that spans into `second`; negative if there is no room.
 * Without both locks it is only a hint. */
static ptrdiff_t room_left(const struct chunk *second, struct wish wish)
{
    const struct chunk *first = second - 1;
    uint32_t free_at_end = PEEK(first->free_at_end);
    if (free_at_end < CACHE_LINE || PEEK(first->bytes) < CHUNK_BYTES || PEEK(first->draining) ||
        PEEK(second->draining))
        return -1;
    const char *hole = memory_of(second) - free_at_end, *block = hole + skipped_in(hole, wish);
    if (block + wish.most <= memory_of(second))
        return -1;
    return (ptrdiff_t)PEEK(second->free_at_start) - second_part_length(second, block, wish);
}

/* Needs both locks. */
static char *make_span(struct chunk *second, struct wish wish)
{
    if (room_left(second, wish) < 0)
        return nullptr;
    struct chunk *first = second - 1;
    char *block = chunk_carve(hole_before(end_of(first)), wish);
    set_length(block, wish.most);
    POKE(first->spanning, block);
    second->covered = second_part_length(second, block, wish);
    chunk_carve(start_of(second), (struct wish){second->covered, second->covered});
    return block;
}

/* In the order of their addresses. The two may be the same. */
static void lock_both(struct lane *a, struct lane *b)
{
    pthread_mutex_lock(&MIN(a, b)->lock);
    if (a != b)
        pthread_mutex_lock(&MAX(a, b)->lock);
}

static void unlock_both(struct lane *a, struct lane *b)
{
    pthread_mutex_unlock(&a->lock);
    if (a != b)
        pthread_mutex_unlock(&b->lock);
}

/* The second chunk of the pair that fits best, among those searched. Each search goes on from the last. */
static struct chunk *find_pair(struct wish wish)
{
    size_t count = supply_counts().ever_used;
    struct chunk *best = nullptr;
    ptrdiff_t least_left = PTRDIFF_MAX;
    for (size_t searched = 1; searched < MIN(count, SEARCHED_CHUNKS_MAX); searched++) {
        next_searched = next_searched + 1 < count ? next_searched + 1 : 1;
        ptrdiff_t left = room_left(&heap_chunks[next_searched], wish);
        if (left >= 0 && left < least_left) {
            best = &heap_chunks[next_searched];
            least_left = left;
        }
    }
    return best;
}

char *span_alloc(struct wish wish)
{
    struct chunk *second = find_pair(wish);
    if (!second)
        return nullptr;
    struct lane *first_lane = PEEK(second[-1].lane), *second_lane = PEEK(second->lane);
    if (!first_lane || !second_lane)
        return nullptr;
    lock_both(first_lane, second_lane);
    bool holds_both = PEEK(second[-1].lane) == first_lane && PEEK(second->lane) == second_lane;
    char *block = holds_both ? make_span(second, wish) : nullptr;
    unlock_both(first_lane, second_lane);
    return block;
}

char *span_alloc_in_new_chunk(struct supply_chunk taken, struct lane *lane, struct wish wish)
{
    struct chunk *chunk = chunk_of(taken.memory);
    struct lane *first_lane = chunk > heap_chunks ? PEEK(chunk[-1].lane) : nullptr;
    struct lane *other_lane = first_lane ? first_lane : lane;
    lock_both(lane, other_lane);
    chunk_open(chunk, lane, taken.bytes);
    char *block = first_lane && PEEK(chunk[-1].lane) == first_lane ? make_span(chunk, wish) : nullptr;
    if (!block)
        block = chunk_carve(start_of(chunk), wish);
    unlock_both(lane, other_lane);
    return block;
}

char *span_first_part(struct chunk *chunk)
{
    char *block = PEEK(chunk->spanning);
    set_length(block, (uint32_t)(end_of(chunk) - block));
    set_tag(end_of(chunk), 0);
    POKE(chunk->spanning, nullptr);
    return block;
}

char *span_second_part(struct chunk *chunk)
{
    set_tag(start_of(chunk), chunk->covered);
    chunk->covered = 0;
    return start_of(chunk);
}
