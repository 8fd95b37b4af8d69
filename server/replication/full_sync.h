/* Sends one snapshot to all replicas that are waiting for one. A thread writes it into a log from which their
 * homes feed them, and waits for the slowest. There is one such transfer at a time. */
#pragma once

#include "server/call.h"

enum transfer_state { TRANSFER_RUNNING, TRANSFER_COMPLETE, TRANSFER_FAILED };

/* Of the latest transfer. Once it is complete, its log has all the bytes. Any thread may ask. */
enum transfer_state full_sync_state(void);

/* Starts a transfer if one is due and possible. For a frozen call outside a transaction. */
void full_sync_try(struct call *call);

/* Whether replicas were left waiting, so that it is worth trying again. Any thread may ask. */
bool full_sync_is_wanted(void);

/* For a shutdown: no transfer begins after the first, which is for a frozen call. The second waits for the
 * thread, after all replicas have been dropped. */
void full_sync_forbid(void);
void full_sync_stop(void);
