/* Access control as the rest of the server sees it.
 *
 * A client's user changes only while none of its commands is in the order, or while the server is frozen, so
 * a command may read call->client->user on any thread. */
#pragma once

#include "server/acl/log.h"
#include "server/acl/users.h"
#include "server/client.h"

/* If this is false, the client may run anything, and the checks below can be skipped. */
static inline bool acl_restricts(const struct client *client)
{
    return !client->user->unrestricted && !client->applier;
}

/* Whether the client may run a command of the right arity. If not, it logs that and replies with the error
 * that Redis gives in that context. */
bool acl_admit(const struct client *client, const struct command *command, const struct slice *argv, int argc,
               enum acl_context context, struct reply *reply);

/* The same for a call that was admitted earlier, under rules that may have changed. It counts a refusal. */
bool acl_admit_again(struct call *call, enum acl_context context);

/* Whether the call's user may read any key with this command, as SORT's patterns need. */
bool acl_reads_all_keys(const struct call *call);

/* Makes the client the default user's, as on a new connection. */
void acl_log_out(struct client *client);

/* Makes the call's client that user's. Returns false after replying with an error. */
bool acl_log_in(struct call *call, struct slice username, struct slice password);

/* Makes a new client that of the user whom its certificate names, if that user exists and is enabled. */
void acl_log_in_by_certificate(struct client *client, struct slice username);

static inline bool acl_default_user_is_open(void)
{
    return default_user.needs_no_password && default_user.enabled;
}
