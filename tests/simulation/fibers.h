/* The server's threads as coroutines of one real thread, under a seeded scheduler.
 *
 * pthread_create() makes a fiber, with thread-local variables of its own. A fiber gives way when it must
 * wait, and after a random number of basic blocks of the files that are compiled with -fsanitize-coverage. */
#pragma once

/* Until this is called, threads and locks are the real ones. */
void fibers_enable(void);

/* A fiber runs for up to `blocks` basic blocks at a time, and one in `stall_odds` of those that are cut short
 * then stalls for a long while. Zero means never, for both. */
void fibers_set_preemption(unsigned blocks, unsigned stall_odds);

/* Runs one fiber for a while. Returns false if all are waiting or stalled. */
bool fibers_step(void);

/* Lets one stalled fiber go on. Returns false if there is none. */
bool fibers_end_a_stall(void);

/* Stalls the calling fiber for so many steps, or until fibers_end_a_stall() picks it. */
void fiber_stall(unsigned steps);

/* Lets other fibers run until the condition holds. It is tested outside any fiber, and must change nothing.
 */
void fiber_wait_until(bool (*condition)(void *subject), void *subject);
