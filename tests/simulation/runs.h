/* The runs of a seed. Each starts a server, so each needs a process of its own. They print what is wrong
 * and return false on a failure. */
#pragma once

#include "tests/simulation/history.h"

/* Plays the workload on its many shards, and fills in the history. It fails if the server stalls. */
bool run_sharded(const struct workload *workload, struct history *history);

/* Plays the history one event at a time on one shard, and fails if anything comes out differently. */
bool run_serial(const struct workload *workload, const struct history *history);

/* Loads the snapshot, if one was taken, replays the journal after it, and fails if the data differs. */
bool run_recovery(const struct workload *workload, const struct history *history);

/* For all of them. The second returns once the clients are connected and the server is idle. */
void run_make_databases(const struct workload *workload, unsigned shards);
void run_start_server(unsigned peer_count);

/* Prints the first difference, if there is one. */
bool run_matches(const char *subject, struct slice sharded, struct slice serial, bool may_end_early);
