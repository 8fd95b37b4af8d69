/* Background expiry. */
#pragma once

#include "server/call.h"

/* Removes what is due inside a value whose value_ops.next_deadline has passed. It runs as a call with no
 * client and no arguments, and reports its changes with call_side_effect(). It may stop after a slice of
 * work, and is then called again soon. `key` outlives the entry. */
typedef void inner_expiry(struct call *call, struct slice key, struct entry *entry);

/* Call before the server starts. */
void expiry_register_inner(enum value_type type, inner_expiry *expire);

/* Does a slice of expiry on a held shard. Returns true if more is due. */
bool expiry_step(struct call *call, unsigned shard);

/* Cleared by DEBUG SET-ACTIVE-EXPIRE 0. Changes only while frozen. */
extern bool expiry_in_background;

/* On a replica, and while writes are paused, what is due is only hidden. A write that runs all the same must
 * still remove it, to make way for its own value. */
bool expiry_may_remove(const struct call *call);

/* Removes a key whose deadline has passed, if the call may, and reports that. */
[[gnu::noinline]] void expiry_remove(struct call *call, struct slice key, struct entry *entry);
