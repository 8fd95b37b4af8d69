/* Reading arguments, and the errors that many commands share. Each arg_ function returns false after putting
 * Redis's error in the reply. Where `error` is a parameter it replaces that text, unless it is nullptr. */
#pragma once

#include "server/call.h"

#define ERR_SYNTAX "ERR syntax error"
#define ERR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERR_NOT_FLOAT "ERR value is not a valid float"
#define ERR_NO_SUCH_KEY "ERR no such key"
#define ERR_DB_INDEX "ERR DB index is out of range"
#define ERR_OUT_OF_MEMORY "OOM command not allowed when used memory > 'maxmemory'."

/* For an argument that the caller has found wrong. */
static inline bool arg_refuse(struct call *call, const char *error)
{
    reply_error(call->reply, error);
    return false;
}

bool arg_integer(struct call *call, struct slice text, int64_t *value, const char *error);
bool arg_integer_between(struct call *call, struct slice text, int64_t min, int64_t max, int64_t *value,
                         const char *error);
/* Zero or more. */
bool arg_count(struct call *call, struct slice text, int64_t *value, const char *error);
bool arg_double(struct call *call, struct slice text, double *value, const char *error);

/* Turns `start` and `stop`, which are inclusive and count from the end when negative, into indexes below
 * `length`. Returns false if the range is empty. */
bool range_clamp(int64_t *start, int64_t *stop, size_t length);

void reply_wrong_arity(struct reply *reply, const struct command *command);

/* For arguments that command_lookup() found no row for. */
void reply_unknown_command(struct reply *reply, const struct slice *argv, int argc);

/* For a known subcommand with arguments that make no sense. */
void reply_subcommand_syntax(struct call *call);
