/* A client that has tracking on, and sending it invalidations.
 *
 * Trackers come, go and change their options only while the server is frozen, so any call may read them. */
#pragma once

#include <stdatomic.h>

#include "server/tracking.h"

struct tracker_options {
    bool broadcast;
    bool opt_in;
    bool opt_out;
    bool no_loop;
    struct client *redirect; /* nullptr without redirection, or once that client has closed. */
};

struct tracker {
    struct client *client;
    struct tracker_options options;
    uint64_t redirect_id; /* Zero without redirection. */

    /* For the client's own commands only: CLIENT CACHING has made an exception of the next command, or of
     * the current command or transaction. */
    bool excepts_next;
    bool excepts_current;
    /* An invalidation found the redirection's target gone. Only reported, so it orders nothing. */
    atomic_bool broken_redirect;

    /* In BCAST mode, in byte order. The bytes belong to the registry of prefixes. */
    struct slice *prefixes;
    size_t prefix_count;
    size_t prefix_capacity;
};

/* Turns tracking on, or changes its options. While frozen. */
void tracker_start(struct client *client, struct tracker_options options);

/* nullptr if that client is gone or no longer tracks. */
struct tracker *tracker_of_client_id(uint64_t id);

/* `keys` is a RESP array of keys, or empty to invalidate everything. */
void tracker_send(struct call *call, struct tracker *tracker, struct blob *keys);
