/* MONITOR: clients that are sent every command that runs. */
#pragma once

#include "server/call.h"

/* Changes only while frozen. */
extern size_t monitor_count;

static inline bool monitor_shows(const struct command *command)
{
    return monitor_count > 0 && !(command->flags & CMD_ADMIN);
}

/* What monitors see of a call. */
struct blob *monitor_line(const struct call *call);

/* Sends a line to every monitor, and releases it. The call must hold a shard. */
void monitor_send(struct call *call, struct blob *line);

/* For RESET and closing, while frozen. Does nothing unless the client is a monitor. */
void monitor_forget_client(struct client *client);
