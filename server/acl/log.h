/* ACL LOG: the latest refusals. Any thread may use it. */
#pragma once

#include "server/acl/selector.h"
#include "server/call.h"

/* The first two are checked by the client's own thread; the others, by any thread. */
enum acl_context { ACL_AT_TOP_LEVEL, ACL_WHILE_QUEUING, ACL_ON_WAKING, ACL_IN_EXEC, ACL_IN_SCRIPT };

/* `object` is the command, key or channel that was refused. */
void acl_log_add(const struct client *client, enum denial_reason reason, enum acl_context context,
                 struct slice object, struct slice username);

/* Replies with up to `count` entries, newest first. */
void acl_log_reply(struct reply *reply, size_t count);

void acl_log_clear(void);

/* For INFO. */
uint64_t acl_denials(enum denial_reason reason);
void acl_denials_reset(void);
