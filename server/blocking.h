/* Commands that wait for a key.
 *
 * A blocked command is kept with a copy of its arguments. Whenever one of its keys has changed and holds the
 * type that it waits for, its handler runs again from the start, with CALL_WOKEN set, right after the command
 * or transaction that made the change. Waiters are tried oldest first. One that blocks again keeps its place
 * and its timeout. A timeout replies with the null array. */
#pragma once

#include "server/call.h"

struct wait_request {
    const struct slice *keys; /* Those to wait on: all or some of the command's keys. */
    int key_count;
    enum value_type type;
    int64_t timeout_ms; /* Zero waits for ever. */

    /* Also run again when a key is deleted or changes its type. */
    bool wake_on_loss;
    /* Running again may succeed for a later waiter although it failed for an earlier one. */
    bool try_every_waiter;
    /* If set, the call's `argc` arguments to run again with, in place of those sent. */
    const struct slice *argv;
};

/* Blocks the call, which then writes no reply. Returns false inside a transaction or script, where the
 * handler must reply as for a timeout. */
bool blocking_wait(struct call *call, const struct wait_request *request);

/* Reads a timeout in seconds with a fraction, or in whole milliseconds. False after an error reply. */
bool blocking_parse_seconds(struct call *call, struct slice text, int64_t *timeout_ms);
bool blocking_parse_milliseconds(struct call *call, struct slice text, int64_t *timeout_ms);

/* Clients blocked now, and the keys that they wait on. Only while frozen. */
size_t blocking_client_count(void);
size_t blocking_key_count(void);
size_t blocking_loss_key_count(void); /* Keys with a waiter that has `wake_on_loss`. */
