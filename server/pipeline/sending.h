/* A client's output on its way out, and the limits on it. Each function needs the lock of the client's home.
 */
#pragma once

#include "server/client.h"
#include "server/pipeline/home.h"

/* Applies the output limits, and queues what the client is owed. */
void client_output_added(struct client *client);

/* The only way that output leaves: after the writes that it tells of are in the append-only file. */
void home_send_output(struct home *home);

/* Closes the client, and logs the name of the setting that it passed. */
void client_drop_for_limit(struct client *client, const char *limit);
