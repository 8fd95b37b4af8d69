/* What the homes do while a script has run for too long; script_busy.h is the script's side.
 * They publish nothing, and answer what comes with an error unless it is allowed and needs no shard. */
#pragma once

#include "server/pipeline/home.h"

/* The error that clients get, or nullptr while no script is overdue. */
const char *busy_error(void);

/* One turn of the home in that state. Call it without the home's lock. */
void busy_turn(struct home *home, bool may_sleep);
