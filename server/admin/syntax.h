/* Turns a row's `syntax` into the tree of arguments that COMMAND DOCS gives, and redis-cli shows as hints.
 *
 *     WORD        a token; with a name after it, that name's token
 *     name        a value
 *     [a | b]     optional, one of
 *     <a | b>     required, one of
 *     a [a ...]   repeated; so is "a b [a b ...]"
 */
#pragma once

#include "net/reply.h"
#include "server/command.h"

/* Replies with the array of the command's arguments. */
void syntax_reply_arguments(struct reply *reply, const struct command *command);
