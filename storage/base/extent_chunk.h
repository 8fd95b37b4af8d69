/* What the heap of extents knows of its chunks. Private to that heap.
 *
 * A chunk's holes are listed in its "lane", which has the lock. Threads are spread over the lanes, but use
 * any lane's room before they take a new chunk. */
#pragma once

#include <pthread.h>

#include "storage/base/alloc.h"
#include "storage/base/hole_bins.h"

enum { LANES = 64 };

/* Kept apart from the chunk's memory, which may have been returned. Its lane's lock guards changes. */
struct chunk {
    alignas(CACHE_LINE) struct lane *_Atomic lane; /* nullptr while it is not in use. */
    char *_Atomic spanning;                        /* Its last block, if that goes on into the next chunk. */
    uint32_t covered; /* The length after the edge that belongs to a block from the chunk before. */
    _Atomic uint32_t bytes;
    _Atomic uint32_t used_bytes;
    _Atomic uint32_t free_at_start; /* The lengths of the holes there, or 0. */
    _Atomic uint32_t free_at_end;
    atomic_bool draining;
};

struct lane {
    alignas(CACHE_LINE) pthread_mutex_t lock;
    atomic_size_t used_bytes;
    struct hole_bins bins;
};

/* A block to be made. It takes a hole of the `least` length, and no more than the `most` of it. */
struct wish {
    uint32_t least;
    uint32_t most;
    bool starts_line;
    bool takes_end; /* Of its hole, and not the start. */
};

extern struct chunk *heap_chunks;
extern struct lane heap_lanes[LANES];

/* Only the first so many have been given to a thread. */
size_t lanes_in_use(void);

/* Locks order everything here; the atomics are for readers that can do without the latest value. */
#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), (value), memory_order_relaxed)

static inline struct chunk *chunk_of(const void *block)
{
    return &heap_chunks[(size_t)((const char *)block - extents_space.start) / CHUNK_BYTES];
}

static inline char *memory_of(const struct chunk *chunk)
{
    return extents_space.start + (size_t)(chunk - heap_chunks) * CHUNK_BYTES;
}

static inline char *start_of(const struct chunk *chunk)
{
    return memory_of(chunk) + CHUNK_EDGE_BYTES;
}

static inline char *end_of(const struct chunk *chunk)
{
    return memory_of(chunk) + PEEK(chunk->bytes);
}

static inline uint32_t skipped_in(const char *hole, struct wish wish)
{
    return wish.starts_line ? -(uintptr_t)hole % CACHE_LINE : 0;
}

/* These need the lane's lock. A chunk is one hole when it is opened, and must be so when it is closed. */
void chunk_open(struct chunk *chunk, struct lane *lane, size_t bytes);
void chunk_close(struct chunk *chunk);

/* Returns a block from the start of the hole. */
char *chunk_carve(char *hole, struct wish wish);

/* Merges a block with the holes beside it. */
void chunk_dissolve(char *block);
