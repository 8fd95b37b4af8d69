/* MONITOR: clients that are sent every command that runs. */
#pragma once

#include "server/call.h"

/* Changes only while frozen. */
extern size_t monitor_count;

/* Sends the call to every monitor. */
void monitor_feed(struct call *call);

/* For RESET and closing, while frozen. Does nothing unless the client is a monitor. */
void monitor_forget_client(struct client *client);
