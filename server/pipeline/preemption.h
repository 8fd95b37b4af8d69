/* Decides whether a home, when input wakes it, takes its core from whatever else is running there.
 *
 * Normally it should. But under a heavy load it would interrupt a client or another home on the same core for
 * every request, and run a tiny batch. Waiting for its turn then costs up to a quarter less CPU time. On a
 * core that is mostly free, waiting would only put its replies behind whatever does run there now and then.
 */
#pragma once

#include <stdint.h>

struct preemption {
    int64_t period_end_us;
    uint64_t inputs;
    bool given_up;
    int64_t looked_us; /* When `waited_us` was last read. */
    int64_t waited_us;
    int statistics_fd;
};

/* Call on the home's thread before its first turn. */
void preemption_start(struct preemption *preemption);

/* Call on the home's thread at the end of each turn. */
void preemption_note_turn(struct preemption *preemption, unsigned inputs, int64_t now_us);
