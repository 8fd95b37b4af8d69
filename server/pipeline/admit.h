/* Decides, as a command is parsed, whether it may run. */
#pragma once

#include "server/pipeline/route.h"

enum admission {
    ADMITTED,
    REFUSED,  /* The error is in the batch's local reply. */
    POSTPONED /* Ask again later; until then the client's next commands wait too. */
};

/* `parsed.command` is nullptr for an unknown command. */
enum admission admit(struct batch *batch, struct client *client, struct parsed parsed);

/* Writes the error with which EXEC gives up a transaction because of another error. */
void reply_exec_abort(struct reply *reply, struct slice cause);
