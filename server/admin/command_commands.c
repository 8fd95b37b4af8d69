/* The COMMAND command. */
#include "server/acl/categories.h"
#include "server/admin/command_info.h"
#include "server/admin/help.h"
#include "server/admin/syntax.h"
#include "server/args.h"
#include "storage/base/glob.h"

static size_t top_level_count(void)
{
    size_t count = 0;
    for (size_t id = 0; id < command_count(); id++)
        count += !command_at(id)->parent;
    return count;
}

static void cmd_command_count(struct call *call)
{
    reply_integer(call->reply, (int64_t)top_level_count());
}

static void cmd_command(struct call *call)
{
    reply_array(call->reply, top_level_count());
    for (size_t id = 0; id < command_count(); id++) {
        if (!command_at(id)->parent)
            command_reply_info(call->reply, command_at(id));
    }
}

static void cmd_command_info(struct call *call)
{
    if (call->argc == 2) {
        cmd_command(call);
        return;
    }
    reply_array(call->reply, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc && call_reply_fits(call, 0); i++) {
        const struct command *command = command_named(call->argv[i]);
        if (command)
            command_reply_info(call->reply, command);
        else
            reply_null(call->reply);
    }
}

static size_t reply_text_field(struct reply *reply, const char *name, const char *text)
{
    if (!text || !*text)
        return 0;
    reply_text(reply, name);
    reply_text(reply, text);
    return 1;
}

/* One pair of a map. "syntax" and "differs" are sherd's own; clients skip fields that they do not know. */
static void reply_docs(struct reply *reply, const struct command *command)
{
    reply_text(reply, command->name);
    struct output_mark opened = reply_open(reply);
    size_t pairs = reply_text_field(reply, "summary", command->summary);
    pairs += reply_text_field(reply, "since", command->since);
    pairs += reply_text_field(reply, "group", command->group);
    pairs += reply_text_field(reply, "differs", command->differs);
    if (reply_text_field(reply, "syntax", command->syntax)) {
        reply_text(reply, "arguments");
        syntax_reply_arguments(reply, command);
        pairs += 2;
    }
    if (command->has_subcommands) {
        reply_text(reply, "subcommands");
        reply_map(reply, command_subcommand_count(command));
        for (size_t id = 0; id < command_count(); id++) {
            if (command_at(id)->parent == command)
                reply_docs(reply, command_at(id));
        }
        pairs++;
    }
    reply_close_map(reply, opened, pairs);
}

static void cmd_command_docs(struct call *call)
{
    struct output_mark opened = reply_open(call->reply);
    size_t pairs = 0;
    for (size_t id = 0; call->argc == 2 && id < command_count(); id++) {
        if (!command_at(id)->parent) {
            reply_docs(call->reply, command_at(id));
            pairs++;
        }
    }
    for (int i = 2; i < call->argc; i++) {
        const struct command *command = command_named(call->argv[i]);
        if (!command)
            continue;
        if (!call_reply_fits(call, 0))
            return;
        reply_docs(call->reply, command);
        pairs++;
    }
    reply_close_map(call->reply, opened, pairs);
}

static bool passes_filter(const struct command *command, struct slice filter, struct slice argument)
{
    if (slice_is(filter, "pattern"))
        return glob_match_nocase(argument, slice_of(command->name));
    const struct category_name *category = slice_is(filter, "aclcat") ? category_named(argument) : nullptr;
    return category && (command->acl & category->bit);
}

static void cmd_command_list(struct call *call)
{
    const struct slice *argv = call->argv;
    bool filtered =
        call->argc == 5 && slice_is(argv[2], "filterby") &&
        (slice_is(argv[3], "pattern") || slice_is(argv[3], "aclcat") || slice_is(argv[3], "module"));
    if (call->argc > 2 && !filtered) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    struct output_mark opened = reply_open(call->reply);
    size_t count = 0;
    for (size_t id = 0; id < command_count(); id++) {
        if (!filtered || passes_filter(command_at(id), argv[3], argv[4])) {
            reply_text(call->reply, command_at(id)->name);
            count++;
        }
    }
    reply_close_array(call->reply, opened, count);
}

struct key_listing {
    struct reply *reply;
    const struct slice *argv;
    bool with_flags;
    size_t count;
};

static void list_key(void *context, int index, unsigned key_flags)
{
    struct key_listing *listing = context;
    if (listing->with_flags)
        reply_array(listing->reply, 2);
    reply_bulk(listing->reply, listing->argv[index]);
    if (listing->with_flags)
        command_reply_key_flags(listing->reply, key_flags);
    listing->count++;
}

static void reply_keys(struct call *call, bool with_flags)
{
    struct key_listing listing = {call->reply, call->argv + 2, with_flags};
    int argc = call->argc - 2;
    const struct command *command = command_lookup(listing.argv, argc);
    const char *error = nullptr;
    if (!command)
        error = "ERR Invalid command specified";
    else if (command_key_spec_count(command) == 0 || (command->keys[0].flags & KEY_NOT_KEY))
        error = "ERR The command has no key arguments";
    else if (!command_arity_fits(command, argc))
        error = "ERR Invalid number of arguments specified for command";
    if (error) {
        reply_error(call->reply, error);
        return;
    }

    struct output_mark start = output_mark(&call->reply->output), opened = reply_open(call->reply);
    if (command_visit_keys(command, listing.argv, argc, list_key, &listing) && listing.count > 0) {
        reply_close_array(call->reply, opened, listing.count);
        return;
    }
    output_rewind(&call->reply->output, start);
    if (command->flags & CMD_NO_MANDATORY_KEYS)
        reply_array(call->reply, 0);
    else
        reply_error(call->reply, "ERR Invalid arguments specified for command");
}

static void cmd_command_getkeys(struct call *call)
{
    reply_keys(call, false);
}

static void cmd_command_getkeysandflags(struct call *call)
{
    reply_keys(call, true);
}

#define COMMON .flags = CMD_LOADING | CMD_STALE, .acl = ACL_CONNECTION
#define ANY_ORDER "nondeterministic_output_order"

static const struct command command_commands[] = {
    {"command", cmd_command, .arity = -1, COMMON, .tips = ANY_ORDER, .since = "2.8.13",
     .summary = "Describes every command."},
    {"command|count", cmd_command_count, .arity = 2, COMMON, .since = "2.8.13",
     .summary = "Returns how many commands there are."},
    {"command|docs", cmd_command_docs, .arity = -2, COMMON, .tips = ANY_ORDER, .since = "7.0.0",
     .syntax = "[command-name [command-name ...]]",
     .summary = "Returns the summary and arguments of commands.",
     .differs = "There is no complexity, history or deprecation, and an argument's type is inferred from its "
                "name. The fields syntax and differs are added."},
    {"command|getkeys", cmd_command_getkeys, .arity = -3, COMMON, .since = "2.8.13",
     .syntax = "command [arg [arg ...]]", .summary = "Returns the keys among a command's arguments."},
    {"command|getkeysandflags", cmd_command_getkeysandflags, .arity = -3, COMMON, .since = "7.0.0",
     .syntax = "command [arg [arg ...]]", .summary = "Returns a command's keys, with what it does to each."},
    {"command|help", help_from_rows, .arity = 2, COMMON, .since = "5.0.0",
     .summary = "Describes the subcommands."},
    {"command|info", cmd_command_info, .arity = -2, COMMON, .tips = ANY_ORDER, .since = "2.8.13",
     .syntax = "[command-name [command-name ...]]",
     .summary = "Returns the arity, flags and keys of commands.",
     .differs = "Key specifications carry no notes."},
    {"command|list", cmd_command_list, .arity = -2, COMMON, .tips = ANY_ORDER, .since = "7.0.0",
     .syntax = "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
     .summary = "Lists the names of commands."},
};

COMMAND_FAMILY("server", command_commands)
