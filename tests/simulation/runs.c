#include "tests/simulation/runs.h"

#include "server/config.h"
#include "server/pipeline/home.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/peers.h"

void run_start_server(const struct workload *workload, unsigned shards, unsigned peer_count)
{
    config.shards = shards;
    if (!workload->notifies)
        config.notify_keyspace_events = 0;
    config.busy_reply_threshold = workload->is_rough ? 1 : 0;
    keyed_hash_seed(workload->seed);
    journal_is_on = true;
    databases_setup(shards, (int)config.databases);
    CHECK(homes_start());
    peers_connect(peer_count, shards > 1 && chance_one_in(2));
    while (fibers_step() || fibers_end_a_stall())
        continue;
    /* Otherwise a PING could rightly be answered ahead of the first redirection to it, and of its pushes. */
    client_start_receiving_pushes((struct client *)peers[0].connection);
}
