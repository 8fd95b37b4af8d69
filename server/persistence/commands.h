/* The subcommands of DEBUG that use the files. */
#pragma once

#include "server/call.h"

void debug_reload(struct call *call);
void debug_loadaof(struct call *call);
