#include "server/args.h"

#include <ctype.h>
#include <inttypes.h>

#include "storage/base/real.h"

/* How much of a user's text an error quotes. */
enum { QUOTED_MAX = 128 };

bool arg_integer(struct call *call, struct slice text, int64_t *value, const char *error)
{
    return int_parse(text, value) || arg_refuse(call, error ? error : ERR_NOT_INTEGER);
}

bool arg_integer_between(struct call *call, struct slice text, int64_t min, int64_t max, int64_t *value,
                         const char *error)
{
    if (!arg_integer(call, text, value, error))
        return false;
    if (*value >= min && *value <= max)
        return true;
    if (error)
        reply_error(call->reply, error);
    else
        reply_errorf(call->reply, "ERR value is out of range, value must between %" PRId64 " and %" PRId64,
                     min, max);
    return false;
}

bool arg_count(struct call *call, struct slice text, int64_t *value, const char *error)
{
    return (int_parse(text, value) && *value >= 0) ||
           arg_refuse(call, error ? error : "ERR value is out of range, must be positive");
}

bool arg_double(struct call *call, struct slice text, double *value, const char *error)
{
    return double_parse(text, value) || arg_refuse(call, error ? error : ERR_NOT_FLOAT);
}

bool range_clamp(int64_t *start, int64_t *stop, size_t length)
{
    int64_t end = (int64_t)length;
    if (*start < 0)
        *start = *start + end < 0 ? 0 : *start + end;
    if (*stop < 0)
        *stop += end;
    if (*stop >= end)
        *stop = end - 1;
    return *start <= *stop;
}

void reply_wrong_arity(struct reply *reply, const struct command *command)
{
    reply_errorf(reply, "ERR wrong number of arguments for '%s' command", command->name);
}

static struct slice quoted(struct slice text, size_t most)
{
    return (struct slice){text.data, text.len < most ? text.len : most};
}

static void reply_about_subcommand(struct reply *reply, const char *problem, const struct slice *argv)
{
    char container[QUOTED_MAX + 1] = {};
    for (size_t i = 0; i < argv[0].len && i < QUOTED_MAX; i++)
        container[i] = (char)toupper((unsigned char)argv[0].data[i]);
    reply_errorf(reply, "ERR %s '%.*s'. Try %s HELP.", problem, SLICE_ARGS(quoted(argv[1], QUOTED_MAX)),
                 container);
}

void reply_unknown_command(struct reply *reply, const struct slice *argv, int argc)
{
    const struct command *container = command_lookup(argv, 1);
    if (container && container->has_subcommands && argc > 1) {
        reply_about_subcommand(reply, "unknown subcommand", argv);
        return;
    }
    struct buffer shown = {};
    for (int i = 1; i < argc && shown.len < QUOTED_MAX; i++)
        buffer_printf(&shown, "'%.*s' ", SLICE_ARGS(quoted(argv[i], QUOTED_MAX - shown.len)));
    reply_errorf(reply, "ERR unknown command '%.*s'%s%.*s", SLICE_ARGS(quoted(argv[0], QUOTED_MAX)),
                 argc > 1 ? ", with args beginning with: " : "", SLICE_ARGS(buffer_slice(&shown)));
    buffer_free(&shown);
}

void reply_subcommand_syntax(struct call *call)
{
    reply_about_subcommand(call->reply, "unknown subcommand or wrong number of arguments for", call->argv);
}
