/* A row of the command table as COMMAND INFO shows it. */
#pragma once

#include "net/reply.h"
#include "server/command.h"

void command_reply_info(struct reply *reply, const struct command *command);

/* A set of enum key_flag, by their names. */
void command_reply_key_flags(struct reply *reply, unsigned key_flags);

size_t command_subcommand_count(const struct command *command);
size_t command_key_spec_count(const struct command *command);
