/* Decides whether a home that has run out of work polls for a moment before it sleeps.
 *
 * A client pays for waking a sleeping server, and waits for it too. Polling spares both, and is worth its CPU
 * time when requests come one at a time and closely after one another. It stops when polls come up empty, and
 * is tried again ever more rarely. */
#pragma once

#include <stdint.h>

struct polling {
    int64_t until_us;    /* Zero when no poll is under way. */
    unsigned rest_turns; /* Turns with work still to pass before the next poll. */
    unsigned next_rest;
};

/* Call at the end of each turn. `in_bulk` says that it had pipelined commands or moved many bytes, beside
 * which a wake-up is cheap. Returns whether to look for events again without sleeping. */
bool polling_goes_on(struct polling *polling, bool had_input, bool in_bulk, int64_t now_us);
