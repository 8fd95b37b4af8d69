/* The server's own entries in the order: timeouts, closings, dropped watches and each shard's upkeep. */
#pragma once

#include "server/pipeline/home.h"

/* Once a turn: adds what the clock has made due. */
void chores_add_timed(struct batch *batch);

/* Adds what the home's clients have left to be done. */
void chores_add_pending(struct batch *batch);
bool chores_are_pending(const struct home *home);

/* Has the home woken when the next timed chore is due. */
void chores_set_alarm(struct home *home);
