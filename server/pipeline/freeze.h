/* Stops all homes' work on their clients, for a command that holds every shard. See CMD_FREEZE. */
#pragma once

#include "server/call.h"

void freeze_and_run(struct call *call, void (*run)(struct call *call));

/* For a frozen script that runs long enough to have to let the homes answer their clients. */
void freeze_begin(void);
void freeze_end(void);
