#include <stdio.h>

#include "server/client.h"
#include "tests/simulation/clock.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/observer.h"
#include "tests/simulation/peers.h"
#include "tests/simulation/runs.h"

/* The steady clock stands still, so the server times nothing out and sweeps nothing by itself. `stand_in` is
 * a further client that does those things where the history has them. */
static void play_event(const struct event *event, struct peer *stand_in)
{
    struct peer *peer = &peers[event->client];
    if (event->kind != STEP_HANG_UP)
        clock_set_unix_ms(event->now_ms);
    switch (event->kind) {
    case STEP_COMMAND:
        buffer_append(&peer->sent, event->text);
        break;
    case STEP_TIMEOUT:
        buffer_printf(&stand_in->sent, "CLIENT UNBLOCK %u\n", event->client + 1);
        break;
    case STEP_CLOSING:
        peer->state = PEER_HALF_CLOSED;
        break;
    case STEP_SWEEP:
        buffer_printf(&stand_in->sent, "MULTI\n%.*sEXEC\n", SLICE_ARGS(event->text));
        break;
    case STEP_HANG_UP:
        if (peer->connection)
            ((struct client *)peer->connection)->hung_up = true;
        break;
    }
    while (fibers_step())
        continue;
}

bool run_serial(const struct workload *workload, const struct history *history)
{
    run_make_databases(workload, 1);
    run_start_server(workload->client_count + 1);
    for (size_t i = 0; i < history->event_count; i++)
        play_event(&history->events[i], &peers[workload->client_count]);

    bool same = run_matches("The journal", history->journal, buffer_slice(&observer.journal), false);
    for (unsigned number = 0; same && number < workload->client_count; number++) {
        char subject[64];
        snprintf(subject, sizeof subject, "What client %u received", number + 1);
        same = run_matches(subject, history->received[number], buffer_slice(&peers[number].received),
                           history->was_cut_off[number]);
    }
    return same;
}
