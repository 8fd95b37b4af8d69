/* Data that has been deleted, flushed or evicted stays in memory until a running snapshot has saved it. Over
 * maxmemory, a home therefore hurries that saving instead of evicting or refusing writes: more victims would
 * only join those that wait, until no key was left. */
#pragma once

#include "server/pipeline/home.h"

/* A home's own. Its chore writes `steps` while the home waits for it. */
struct hurry {
    size_t steps; /* How many more it may take before the next commands. */
    unsigned shard;
};

/* Allows enough steps to outrun the `added_bytes` of the last batch. The `urgency` is from 0 to 1. */
void held_data_set_pace(struct hurry *hurry, size_t added_bytes, double urgency);

/* Returns false if there is none. */
bool held_data_find(struct hurry *hurry, const struct home *home);

/* For what has just been found. Returns false if the steps are used up. */
bool held_data_add_chore(struct hurry *hurry, struct batch *batch);
