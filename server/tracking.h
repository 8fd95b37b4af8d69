/* Client-side caching: remembers which clients have read which keys, and tells them of changes. */
#pragma once

#include "server/call.h"

/* Clients with tracking on. Changes only while frozen; the hooks below are skipped while it is zero. */
extern size_t tracking_clients;

/* On the home thread, for each command of a client that has a tracker, as it is parsed: whether what it
 * reads is to be remembered (CALL_TRACKS_READS). Inside MULTI it is asked for EXEC only. */
bool tracking_next_command(struct client *client, const struct command *command);

/* After a read-only command with CALL_TRACKS_READS, also one inside a transaction or script. */
void tracking_remember(struct call *call);

/* The call holds the key's shard. */
void tracking_invalidate(struct call *call, struct slice key);

/* For a flush. The call is solo. */
void tracking_invalidate_all(struct call *call);

/* A slice of background work on a held shard, which keeps to tracking-table-max-keys. */
void tracking_step(struct call *call, unsigned shard);

/* For RESET and closing: the client stops tracking, and stops being a redirection's target. While frozen. */
void tracking_forget_client(struct call *call, struct client *client);
