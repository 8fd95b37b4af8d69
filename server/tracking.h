/* Client-side caching: remembers which clients have read which keys, and tells them of changes. */
#pragma once

#include "server/call.h"

/* Clients with tracking on. Changes only while frozen; the hooks below are skipped while it is zero. */
extern size_t tracking_clients;

/* On the home thread, for each command of a client that has a tracker, as it is parsed: whether what it
 * reads is to be remembered (CALL_TRACKS_READS). Inside MULTI it is asked for EXEC only. */
bool tracking_next_command(struct client *client, const struct command *command);

/* The same answer again, for a transaction whose CLIENT commands may have changed it. */
bool tracking_wants_reads(const struct client *client);

/* After a read-only command with CALL_TRACKS_READS, also one inside a transaction or script. */
void tracking_remember(struct call *call);

/* The call holds the key's shard. */
void tracking_invalidate(struct call *call, struct slice key);

/* After a whole command, transaction, script or slice of background work, on the thread that ran it:
 * sends the keys that it changed to the clients in BCAST mode, one message per prefix. */
void tracking_broadcast(struct call *call);

/* For a flush. The call is solo. */
void tracking_invalidate_all(struct call *call);

/* A slice of background work on a held shard, which keeps to tracking-table-max-keys. */
void tracking_step(struct call *call, unsigned shard);

/* For RESET: the client stops tracking. While frozen. */
void tracking_stop(struct client *client);

/* For closing: the client stops tracking, and stops being a redirection's target. While frozen. */
void tracking_forget_client(struct call *call, struct client *client);

/* For CLIENT LIST. */
struct tracking_status {
    bool on;              /* Flag t. */
    bool broken_redirect; /* Flag R. */
    bool broadcast;       /* Flag B. */
    int64_t redirect;     /* -1 when off, and 0 without redirection. */
};

struct tracking_status tracking_status(const struct client *client);

/* For INFO. The caller must hold every shard. */
struct tracking_totals {
    size_t keys;
    size_t items;
    size_t prefixes;
};

struct tracking_totals tracking_totals(void);
