#include <stdio.h>

#include "server/persistence/rdb_load.h"
#include "tests/simulation/clock.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/peers.h"
#include "tests/simulation/runs.h"

enum { INSPECTOR, REPLAYER, PEER_COUNT };

static ssize_t read_snapshot(void *context, char *to, size_t len)
{
    struct slice *rest = context;
    len = len < rest->len ? len : rest->len;
    memcpy(to, rest->data, len);
    *rest = (struct slice){rest->data + len, rest->len - len};
    return (ssize_t)len;
}

static bool load_snapshot(struct slice snapshot)
{
    struct rdb_dataset dataset;
    struct buffer error = {};
    if (rdb_load(&(struct rdb_source){.read = read_snapshot, .context = &snapshot}, &dataset, &error) &&
        rdb_dataset_install(&dataset, nullptr, &error))
        return true;
    printf("The snapshot does not load: %.*s\n", SLICE_ARGS(buffer_slice(&error)));
    return false;
}

static void send_all(struct peer *peer, struct slice commands)
{
    buffer_append(&peer->sent, commands);
    while (fibers_step())
        continue;
}

bool run_recovery(const struct workload *workload, const struct history *history)
{
    /* Before every deadline: the journal itself must say what has expired. */
    clock_set_unix_ms(1);
    run_make_databases(workload, 1);
    if (history->snapshot.len && !load_snapshot(history->snapshot))
        return false;
    run_start_server(PEER_COUNT);
    send_all(&peers[REPLAYER], history->stream);

    unsigned inspector = workload->client_count - 1;
    send_all(&peers[INSPECTOR], buffer_slice(&workload->scripts[inspector].text));
    return run_matches("The recovered data", history->received[inspector],
                       buffer_slice(&peers[INSPECTOR].received), false);
}
