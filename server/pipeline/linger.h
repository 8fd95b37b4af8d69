/* Holds pub/sub messages back for a moment while pipelined input keeps coming, because one send costs as much
 * as publishing a hundred messages. They leave as soon as the home has nothing else to do. Needs the home's
 * lock. */
#pragma once

#include "server/client.h"

struct lingering {
    struct client **clients; /* Those with output that has not been queued for sending. */
    size_t count;
    size_t capacity;
    int64_t since_us;
};

void linger_add(struct lingering *linger, struct client *client, int64_t now_us);

/* Queues all the held output. */
void linger_end(struct lingering *linger);

/* At the end of a turn: ends the lingering unless more is worthwhile, and returns whether it goes on. */
bool linger_goes_on(struct lingering *linger, bool input_was_pipelined, int64_t now_us);
