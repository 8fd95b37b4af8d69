/* Decides whether a home, when input wakes it, takes its core from whatever else is running there.
 *
 * Normally it should. But under a heavy pipelined load from a client on the same core, it would interrupt that
 * client after each write and run a tiny batch. Waiting for its turn then costs a tenth less CPU time. Where a
 * core is free this makes no difference. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct preemption {
    int64_t period_end_us;
    uint64_t inputs;
    uint64_t tasks;
    bool given_up;
};

/* Call on the home's thread at the end of each turn. */
void preemption_note_turn(struct preemption *preemption, unsigned inputs, uint64_t tasks, int64_t now_us);
