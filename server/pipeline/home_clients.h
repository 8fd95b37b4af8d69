/* The life of a home's clients: queueing for their turn, blocking and closing. Unless it says
 * otherwise, each function needs the lock of the client's home. */
#pragma once

#include "server/client.h"
#include "server/pipeline/home.h"

extern const struct loop_events home_loop_events;

/* Has the client looked at again: at once, or when it is out of its batch. */
void home_wake_client(struct client *client);
struct client *home_next_ready(struct home *home);

/* For a client whose turn found nothing to run: closes it if its time has come. */
void home_settle_client(struct client *client);

/* After the replies to the client's tasks have been written. */
void home_leave_batch(struct client *client);

/* Pushes from now on take the form that those replies have led it to expect. */
static inline void home_update_expectations(struct client *client)
{
    client->expects_resp3 = client->protocol == 3;
    client->expects_messages = client->subscriber != nullptr;
}

/* After the reply to the client's blocked command has been written. */
void home_end_wait(struct client *client);

/* Closing is an entry in the order, so that nothing can still be on its way to the client when it is freed.
 */
void home_kill_client(struct client *client);
void home_release_leavers(struct home *home);

/* Applies `timeout` and the soft output limits. */
void home_check_clients(struct home *home);

void home_drop_watcher(struct home *home, struct watcher *watcher);
