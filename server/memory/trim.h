/* Has the allocators give back the free memory that they hold on to. Only a thread can trim its own heap, and
 * that costs time in proportion to the heap, so the homes do it when resident memory shows the need. */
#pragma once

/* Each home calls this ten times a second, on its own thread. */
void trim_tick(unsigned home);

/* From any thread: has every home trim at its next tick. */
void trim_request(void);
