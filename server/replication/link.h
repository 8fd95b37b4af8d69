/* A replica's link to its primary: a thread that connects, syncs and applies the stream, again and again.
 * Whatever it changes in the server, it changes in errands. */
#pragma once

#include "server/replication/download.h"

enum link_phase { LINK_DOWN, LINK_CONNECTING, LINK_HANDSHAKE, LINK_SYNCING, LINK_UP };

/* Changes only while frozen. Times are on the steady clock. */
struct link_status {
    enum link_phase phase;
    uint64_t attempts, total_attempts; /* The first counts for the present primary only. */
    int64_t up_since_us;
    int64_t down_since_us; /* Zero if it has never been up. */
    int64_t total_down_us;
    struct snapshot_progress snapshot;
};

extern struct link_status link_status;

/* Call once, before the server serves. */
void link_setup(void);

/* For frozen calls. */

/* Gives up the present connection. The next goes to the primary that the settings name, if any. */
void link_retarget(void);

/* Whether commands of the primary may be on their way through the pipeline. If not, the data is exactly at
 * the history's offset. When they no longer are, the link calls role_settle(). */
bool link_is_applying(void);

/* Has the link stop applying for one errand, in which it calls role_settle(). */
void link_request_stillness(void);

void link_apply_settings(void);

/* Ends the thread, while the homes still run. */
void link_stop(void);
