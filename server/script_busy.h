/* Keeps the server answering while a script runs for longer than busy-reply-threshold. */
#pragma once

#include "server/call.h"

/* Call every millisecond or so, from the script's thread, once the threshold has passed. Until
 * script_busy_end(), clients get `error`, except for CMD_ALLOW_BUSY commands; those that need no shard, such
 * as SCRIPT KILL, run on their connection's thread as usual, and that may be this one, inside this call. */
void script_busy_serve(struct call *call, const char *error);

/* Call when a script that called script_busy_serve() ends. */
void script_busy_end(struct call *call);
