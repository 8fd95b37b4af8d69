/* Where the heap of extents gets its chunks from the system, and gives them back. A chunk is one huge page of
 * a reserved range of addresses. Any thread may call any of these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { CHUNK_BYTES = 2 << 20 };

/* Zeroed address space that costs nothing until it is used. NULL if it is refused. */
void *supply_reserve_zeros(size_t bytes);

/* Reserves room for so many chunks, and returns its start or NULL. Call once, before any thread starts. */
char *supply_setup(size_t chunk_count);

/* The chunk is resident, unless it is one of the first few. NULL if the range is used up. */
char *supply_take(void);
void supply_give_back(char *chunk);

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
    size_t in_use;
    size_t kept;
    size_t ever_used; /* Only the first so many chunks of the range. */
};

struct supply_counts supply_counts(void);
