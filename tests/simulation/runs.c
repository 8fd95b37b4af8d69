#include "tests/simulation/runs.h"

#include <ctype.h>
#include <stdio.h>

#include "server/config.h"
#include "server/pipeline/home.h"
#include "tests/simulation/backup.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/peers.h"

enum { SHOWN_BYTES = 200 };

void run_make_databases(const struct workload *workload, unsigned shards)
{
    config.shards = shards;
    if (!workload->notifies)
        config.notify_keyspace_events = 0;
    config.busy_reply_threshold = workload->is_rough ? 1 : 0;
    keyed_hash_seed(workload->seed);
    databases_setup(shards, (int)config.databases);
}

void run_start_server(unsigned peer_count)
{
    fibers_enable();
    CHECK(homes_start());
    backup_start_journal();
    peers_connect(peer_count, shard_count > 1 && chance_one_in(2));
    while (fibers_step() || fibers_end_a_stall())
        continue;
    /* Otherwise a PING could rightly be answered ahead of the first redirection to it, and of its pushes. */
    client_start_receiving_pushes((struct client *)peers[0].connection);
}

static void show_around(const char *label, struct slice text, size_t offset)
{
    printf("  %s: ", label);
    for (size_t i = offset > SHOWN_BYTES ? offset - SHOWN_BYTES : 0;
         i <= text.len && i < offset + SHOWN_BYTES; i++) {
        if (i == offset)
            printf(" >>> ");
        if (i < text.len && text.data[i] != '\r')
            putchar(isprint((unsigned char)text.data[i]) ? text.data[i] : '|');
    }
    putchar('\n');
}

bool run_matches(const char *subject, struct slice sharded, struct slice serial, bool may_end_early)
{
    size_t same = 0;
    while (same < sharded.len && same < serial.len && sharded.data[same] == serial.data[same])
        same++;
    if (same == sharded.len && (may_end_early || same == serial.len))
        return true;
    printf("%s differs at byte %zu:\n", subject, same);
    show_around("sharded", sharded, same);
    show_around("serial ", serial, same);
    return false;
}
