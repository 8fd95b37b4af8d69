/* Turns admitted commands into tasks, and works out which shards each needs. Runs on the home thread. */
#pragma once

#include "server/client.h"
#include "server/pipeline/batch.h"

/* A parsed command, whose arguments are in the batch. */
struct parsed {
    const struct command *command;
    uint32_t first_argument;
    int argc;
};

/* Runs the command now if it needs no shard, or else adds its tasks. Returns false if the client's next
 * command must wait for the batch. */
bool route_command(struct batch *batch, struct client *client, struct parsed parsed);

/* Whether route_command() would run it at once. */
bool route_is_local(const struct command *command, const struct slice *argv, int argc);

/* Appends the batch to the order. */
void route_publish(struct batch *batch);

/* For when a client's blocking command has ended. */
void route_untie(struct client *client);
