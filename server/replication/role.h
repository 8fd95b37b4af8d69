/* Changing between primary and replica.
 *
 * The setting changes at once, even inside a transaction. The history follows in an errand, when the work
 * that was admitted under the old role is done. A promoted server holds its clients back until then. */
#pragma once

#include "server/call.h"

#define ERR_UNBLOCKED \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

/* For frozen calls. */
void role_become_replica(struct slice host, int port);
void role_become_primary(void);

/* Brings the history into line with the role if that is possible yet, and then serves the replicas that wait
 * for an answer or a snapshot. For a frozen call outside a transaction. */
void role_settle(struct call *call);

/* Posts an errand for that, unless one is on its way. Any thread may call it. */
void role_settle_soon(void);
