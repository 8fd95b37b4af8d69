/* The heap for stored data whose owners can move it: pages of records, buckets, tree nodes and long values.
 * Blocks come and go through alloc.h.
 *
 * Random lookups need huge pages, and a huge page can go back to the system only as a whole. A general
 * allocator cannot say which blocks keep one alive, and does not let blocks of one size reuse what another
 * size has left. So this heap is cut into chunks, mostly of one huge page, which are cut into extents of
 * almost any length. Neighbouring free extents merge. To give memory back, the emptiest chunks are set to
 * "drain": they take no new blocks, owners move the ones that are there, and each is returned when its last
 * block goes.
 *
 * Any thread may call any of these. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "storage/base/chunk_supply.h"

enum {
    /* Blocks are aligned to the grain, and each takes its size and a tag, rounded up to that. */
    EXTENT_GRAIN = 8,
    EXTENT_TAG_BYTES = 4,
    EXTENT_BYTES_MIN = 20,
    EXTENT_BYTES_MAX = CHUNK_BYTES - CHUNK_EDGE_BYTES - EXTENT_TAG_BYTES,
};

/* Reserves address space. Call once, before any thread starts. If it fails, so does every allocation. */
void extents_setup(size_t most_bytes);

/* Sizes are from EXTENT_BYTES_MIN to EXTENT_BYTES_MAX. It takes about the shortest free extent that has
 * `least`, or `most` of that. nullptr if the address space is used up. */
void *extent_alloc(size_t least, size_t most);

/* The same, at the start of a cache line. */
void *extent_alloc_lines(size_t size);
bool extent_starts_line(const void *block);

/* Returns the block's size. */
size_t extent_free(void *block);
size_t extent_size(const void *block);

struct extents_usage {
    size_t chunk_bytes; /* Held from the system. */
    size_t block_bytes;
    size_t free_bytes;
    /* As long values of varied lengths come and go, they leave about this much free room between them.
     * Moving them would win it for only a moment. */
    size_t natural_free_bytes;
};

struct extents_usage extents_usage(void);

/* One thread at a time may use a plan, and there may be only one. */
struct drain_plan {
    size_t chosen; /* How many chunks have been set to drain. */
    size_t stuck;  /* How many of them still had blocks when draining stopped. */
    size_t chunk_count;
    size_t free_bytes;
    size_t next;
    unsigned level; /* Emptier chunks drain, and some that are just this full. */
    size_t bytes_below_level;
    size_t bytes_at_level;
    bool owes_one; /* No chunk is emptier, so one at that level drains however much it holds. */
};

/* Plans to drain as many chunks as the others have room for the blocks of. That room may be in pieces too
 * short for them, and then the heap grows before it shrinks; so it moves at most `most_moved_bytes`, or one
 * chunk. Returns false if that bound cut the plan short. */
bool extents_plan_draining(struct drain_plan *plan, size_t most_moved_bytes);

/* Each changes up to `most` chunks, and returns true when it has finished. */
bool extents_start_draining(struct drain_plan *plan, size_t most);
bool extents_stop_draining(struct drain_plan *plan, size_t most);

bool extent_is_draining(const void *block);

/* Returns the free ends of the heap's newest chunks, which then have ordinary pages until the heap grows.
 * That makes filling them slower, so it is for a server that has gone quiet. */
void extents_shed_tails(void);

extern struct extents_space {
    char *start;
    size_t bytes;
} extents_space;

static inline bool extents_hold(const void *block)
{
    return (uintptr_t)block - (uintptr_t)extents_space.start < extents_space.bytes;
}
