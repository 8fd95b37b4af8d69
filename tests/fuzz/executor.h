/* Runs commands on four shards, with no threads or sockets. */
#pragma once

#include "server/command.h"

void executor_setup(void);

/* Whether the command only works on data, and so can run here. */
bool executor_accepts(const struct command *command);

/* Runs a command while holding only the shards that it asks for, and checks that it gives exactly one
 * well-formed reply, which lasts until the next. */
struct slice executor_run(const struct slice *argv, int argc);

/* The same for each line of inline commands, leaving out those that executor_accepts() does not. */
void executor_run_lines(struct slice lines);

/* Empties the databases and puts the clock back. */
void executor_reset(void);
