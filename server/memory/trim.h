/* Has the allocators give back the free memory that they hold on to. Only a thread can trim its own heap, and
 * that costs time in proportion to the heap, so the homes do it when resident memory shows the need. */
#pragma once

#include <stdint.h>

/* Each home calls this ten times a second, on its own thread. */
void trim_tick(unsigned home);

/* Each home calls this between batches if there is a maxmemory, near which a tick is too long to wait. */
void trim_near_limit(unsigned home, int64_t now_us);

/* From any thread: has every home trim at its next tick. */
void trim_request(void);
