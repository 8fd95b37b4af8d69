/* The BCAST mode of tracking: clients name prefixes, and hear of every changed key that starts with one. */
#pragma once

#include "server/tracking/tracker.h"

/* While frozen. Joining a prefix twice does nothing. */
void broadcast_join(struct tracker *tracker, struct slice name);
void broadcast_leave_all(struct tracker *tracker);

/* Keeps the key for this thread's next tracking_broadcast(). */
void broadcast_note_change(struct call *call, struct slice key);

size_t broadcast_prefix_count(void);
