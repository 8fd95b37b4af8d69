/* Where the heap of extents gets its chunks from the system, and gives them back. A chunk is one huge page of
 * a reserved range of addresses, or, if it is "short", the first ordinary pages of such a place. Any thread
 * may call any of these. */
#pragma once

#include <stddef.h>

/* The edge is the part of a chunk that holds no blocks. */
enum { CHUNK_BYTES = 2 << 20, CHUNK_EDGE_BYTES = 64 };

/* Zeroed address space that costs nothing until it is used. nullptr if it is refused. */
void *supply_reserve_zeros(size_t bytes);

/* Reserves room for so many chunks, and returns its start or nullptr. Call once, before any thread starts. */
char *supply_setup(size_t chunk_count);

struct supply_chunk {
    char *memory; /* nullptr if the range is used up. */
    size_t bytes;
};

/* The chunk has room for its edge and a block of that size. */
struct supply_chunk supply_take(size_t block_bytes);
void supply_give_back(char *memory);

/* While this is on, the chunks for very long blocks lie in unbroken runs instead of filling gaps. Such blocks
 * are dense only if they can span chunks. */
void supply_prefer_runs(bool prefers_runs);

/* Sets about how long new chunks are, up to CHUNK_BYTES. Short ones let memory come and go in small steps,
 * but lookups in them are slower. */
void supply_set_chunk_bytes(size_t bytes);
size_t supply_chunk_bytes(void);

/* Returns to the system the unused chunks that are kept for quick reuse. */
void supply_trim(void);

/* Making a huge page resident can take milliseconds, if the system must first compact its memory or get it
 * from a host. So `wake` is called when a large heap has taken a chunk, and should have another thread call
 * supply_prepare(). Set it before any thread starts. */
void supply_on_growth(void (*wake)(void));
void supply_prepare(void);

/* Returns the pages from `start` on but for the chunk's last, if the chunk is among the newest. It then has
 * ordinary pages until the heap grows. Nothing may use those pages meanwhile. */
void supply_shed_tail(char *start);

struct supply_counts {
    size_t bytes_in_use;
    size_t bytes_kept;
    size_t ever_used; /* Only the first so many chunks of the range. */
};

struct supply_counts supply_counts(void);
