/* What the heap of extents knows of its chunks. Private to that heap.
 *
 * A chunk's holes are listed in its "lane", which has the lock. Threads are spread over the lanes, but use
 * any lane's room before they take a new chunk. */
#pragma once

#include <pthread.h>

#include "storage/base/alloc.h"
#include "storage/base/hole_bins.h"

enum { LANES = 8 };

/* Kept apart from the chunk's memory, which may have been returned. Its lane's lock guards changes. */
struct chunk {
    _Alignas(CACHE_LINE) struct lane *_Atomic lane; /* NULL while it is not in use. */
    char *_Atomic spanning;                         /* Its last block, if that goes on into the next chunk. */
    uint32_t first; /* The offset of its first extent: past the edge, and any block that spans into it. */
    _Atomic uint32_t bytes;
    _Atomic uint32_t used_bytes;
    atomic_bool draining;
};

struct lane {
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    atomic_size_t used_bytes;
    struct hole_bins bins;
};

extern struct chunk *heap_chunks;
extern struct lane heap_lanes[LANES];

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

static inline char *end_of(const struct chunk *chunk)
{
    return memory_of(chunk) + PEEK(chunk->bytes);
}
