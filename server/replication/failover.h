/* FAILOVER: holds writes back until a replica has them all, and then swaps roles with it.
 * The state changes only while frozen. */
#pragma once

#include "server/call.h"

enum failover_state { FAILOVER_NONE, FAILOVER_AWAITING_REPLICA, FAILOVER_HANDING_OVER };

enum failover_state failover_state(void);

/* Hands over if a replica has caught up, or gives up if the time is over. For a frozen call outside a
 * transaction. */
void failover_advance(struct call *call);

/* For the link, while frozen: the target has taken over, or there was a `problem`. Does nothing unless a
 * failover is handing over. */
void failover_conclude(const char *problem);
