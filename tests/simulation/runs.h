/* The two runs of a seed. Each starts a server, so each needs a process of its own. Both print what is wrong
 * and return false on a failure. */
#pragma once

#include "tests/simulation/history.h"

/* Plays the workload on its many shards, and fills in the history. It fails if the server stalls. */
bool run_sharded(const struct workload *workload, struct history *history);

/* Plays the history one event at a time on one shard, and fails if anything comes out differently. */
bool run_serial(const struct workload *workload, const struct history *history);

/* For both. Returns once `peer_count` clients are connected and the server is idle. */
void run_start_server(const struct workload *workload, unsigned shards, unsigned peer_count);
