/* Cutting blocks out of a chunk's holes, and merging them back. */
#include "storage/base/extent_chunk.h"

struct chunk *heap_chunks;
struct lane heap_lanes[LANES];

static void count_used(struct chunk *chunk, int32_t change)
{
    struct lane *lane = PEEK(chunk->lane);
    POKE(chunk->used_bytes, PEEK(chunk->used_bytes) + (uint32_t)change);
    POKE(lane->used_bytes, PEEK(lane->used_bytes) + (size_t)(ptrdiff_t)change);
}

static void note_free_ends(struct chunk *chunk, const char *hole, uint32_t free_length)
{
    if (hole == start_of(chunk))
        POKE(chunk->free_at_start, free_length);
    if (hole + length_of(hole) == end_of(chunk))
        POKE(chunk->free_at_end, free_length);
}

static void make_hole(struct chunk *chunk, char *start, uint32_t length)
{
    write_hole(start, length);
    bins_add(&PEEK(chunk->lane)->bins, start, !PEEK(chunk->draining));
    note_free_ends(chunk, start, length);
}

static void take_hole(struct chunk *chunk, char *hole)
{
    bins_remove(&PEEK(chunk->lane)->bins, hole);
    note_free_ends(chunk, hole, 0);
}

void chunk_open(struct chunk *chunk, struct lane *lane, size_t bytes)
{
    chunk->covered = 0;
    POKE(chunk->bytes, (uint32_t)bytes);
    POKE(chunk->lane, lane);
    make_hole(chunk, start_of(chunk), (uint32_t)bytes - CHUNK_EDGE_BYTES);
    set_tag(end_of(chunk), TAG_AFTER_HOLE);
}

void chunk_close(struct chunk *chunk)
{
    take_hole(chunk, start_of(chunk));
    POKE(chunk->lane, nullptr);
    POKE(chunk->draining, false);
}

char *chunk_carve(char *hole, struct wish wish)
{
    struct chunk *chunk = chunk_of(hole);
    take_hole(chunk, hole);
    uint32_t skipped = skipped_in(hole, wish);
    uint32_t room = length_of(hole) - skipped, length = room < wish.most ? room : wish.most;
    if (wish.takes_end) {
        uint32_t further = room - length - (wish.starts_line ? (room - length) % CACHE_LINE : 0);
        skipped += further;
        room -= further;
    }
    char *block = hole + skipped;
    if (skipped > 0)
        make_hole(chunk, hole, skipped);
    set_tag(block, length | (skipped > 0 ? TAG_AFTER_HOLE : 0) | (wish.starts_line ? TAG_LINES : 0));
    if (length < room)
        make_hole(chunk, block + length, room - length);
    else
        set_after_hole(block + length, false);
    count_used(chunk, (int32_t)length);
    return block;
}

void chunk_dissolve(char *block)
{
    struct chunk *chunk = chunk_of(block);
    count_used(chunk, -(int32_t)length_of(block));
    char *start = block, *end = block + length_of(block);
    if (tag_of(end) & TAG_HOLE) {
        take_hole(chunk, end);
        end += length_of(end);
    } else {
        set_after_hole(end, true);
    }
    if (tag_of(block) & TAG_AFTER_HOLE) {
        start = hole_before(block);
        take_hole(chunk, start);
    }
    make_hole(chunk, start, (uint32_t)(end - start));
}
