/* The ACL command. */
#include <errno.h>

#include "server/acl/acl.h"
#include "server/acl/categories.h"
#include "server/acl/file.h"
#include "server/admin/help.h"
#include "server/args.h"
#include "server/config/text_file.h"
#include "storage/base/hex.h"
#include "storage/base/log.h"

enum { GENPASS_BITS = 256, GENPASS_BITS_MAX = 4096, LOG_ENTRIES_SHOWN = 10 };

static void cmd_acl_setuser(struct call *call)
{
    struct slice name = call->argv[2];
    if (!text_fits_one_word(name)) {
        reply_error(call->reply, "ERR Usernames can't contain spaces or null characters");
        return;
    }

    /* The rules go to a copy, so that a bad one changes nothing. */
    struct user draft, *existing = user_named(name);
    if (existing)
        user_init_copy(&draft, existing);
    else
        user_init(&draft, name);

    struct rule_error error;
    if (user_apply(&draft, call->argv + 3, (size_t)call->argc - 3, &error)) {
        users_store(&draft);
        if (existing)
            users_close_forbidden_subscribers(call->client);
        reply_ok(call->reply);
        return;
    }
    if (error.cause)
        reply_errorf(call->reply, "ERR Error in ACL SETUSER modifier '%.*s': %s", SLICE_ARGS(error.rule),
                     error.cause);
    else
        reply_errorf(call->reply, "ERR Unmatched parenthesis in acl selector starting at '%.*s'.",
                     SLICE_ARGS(error.rule));
    buffer_free(&error.rule);
    user_free(&draft);
}

static void cmd_acl_deluser(struct call *call)
{
    for (int i = 2; i < call->argc; i++) {
        if (user_named(call->argv[i]) == &default_user) {
            reply_error(call->reply, "ERR The 'default' user cannot be removed");
            return;
        }
    }
    int64_t deleted = 0;
    for (int i = 2; i < call->argc; i++) {
        struct user *user = user_named(call->argv[i]);
        if (user) {
            users_delete(user, call->client);
            deleted++;
        }
    }
    reply_integer(call->reply, deleted);
}

static void reply_rules(struct reply *reply, const char *name, const struct selector *selector,
                        void (*describe)(const struct selector *, struct buffer *))
{
    struct buffer text = {};
    describe(selector, &text);
    if (text.len > 0)
        text.len--;
    reply_text(reply, name);
    reply_bulk(reply, buffer_slice(&text));
    buffer_free(&text);
}

/* Three pairs of a map. */
static void reply_selector(struct reply *reply, const struct selector *selector)
{
    reply_rules(reply, "commands", selector, selector_describe_commands);
    reply_rules(reply, "keys", selector, selector_describe_keys);
    reply_rules(reply, "channels", selector, selector_describe_channels);
}

static void cmd_acl_getuser(struct call *call)
{
    struct reply *reply = call->reply;
    const struct user *user = user_named(call->argv[2]);
    if (!user) {
        reply_null(reply);
        return;
    }
    reply_map(reply, 6);
    reply_text(reply, "flags");
    reply_set(reply, user->needs_no_password ? 3 : 2);
    reply_text(reply, user->enabled ? "on" : "off");
    if (user->needs_no_password)
        reply_text(reply, "nopass");
    reply_text(reply, user->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload");

    reply_text(reply, "passwords");
    reply_array(reply, user->password_count);
    for (size_t i = 0; i < user->password_count; i++) {
        char hex[PASSWORD_HEX_LEN];
        hex_write(hex, user->passwords[i].digest, PASSWORD_DIGEST_BYTES);
        reply_bulk(reply, (struct slice){hex, sizeof hex});
    }

    reply_selector(reply, &user->selectors[0]);
    reply_text(reply, "selectors");
    reply_array(reply, user->selector_count - 1);
    for (size_t i = 1; i < user->selector_count; i++) {
        reply_map(reply, 3);
        reply_selector(reply, &user->selectors[i]);
    }
}

static void cmd_acl_list(struct call *call)
{
    reply_array(call->reply, users_count());
    for (size_t i = 0; i < users_count(); i++) {
        struct buffer line = {};
        user_describe(user_at(i), &line);
        reply_bulk(call->reply, buffer_slice(&line));
        buffer_free(&line);
    }
}

static void cmd_acl_users(struct call *call)
{
    reply_array(call->reply, users_count());
    for (size_t i = 0; i < users_count(); i++)
        reply_text(call->reply, user_at(i)->name);
}

static void cmd_acl_whoami(struct call *call)
{
    reply_text(call->reply, call->client->user->name);
}

static bool has_acl_file(struct call *call)
{
    if (!*config.aclfile)
        reply_error(call->reply,
                    "ERR This Redis instance is not configured to use an ACL file. You may want to specify "
                    "users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a "
                    "Redis configuration file set) in order to store users in the Redis configuration.");
    return *config.aclfile;
}

static void cmd_acl_load(struct call *call)
{
    if (!has_acl_file(call))
        return;
    struct buffer error = {};
    if (acl_file_load(call->client, &error))
        reply_ok(call->reply);
    else
        reply_errorf(call->reply, "ERR %.*s", SLICE_ARGS(error));
    buffer_free(&error);
}

static void cmd_acl_save(struct call *call)
{
    if (!has_acl_file(call))
        return;
    const char *refusal = acl_saving_refusal();
    if (refusal) {
        reply_errorf(call->reply, "ERR The ACLs were not saved: %s", refusal);
        return;
    }
    if (acl_file_save()) {
        reply_ok(call->reply);
        return;
    }
    log_write(LOG_WARNING, "ACL SAVE could not write %s: %s", config.aclfile, strerror(errno));
    reply_error(call->reply,
                "ERR There was an error trying to save the ACLs. Please check the server logs for "
                "more information");
}

/* For the subcommands that take one argument or none. */
static bool has_at_most_one_argument(struct call *call)
{
    if (call->argc > 3)
        reply_subcommand_syntax(call);
    return call->argc <= 3;
}

static void cmd_acl_cat(struct call *call)
{
    if (!has_at_most_one_argument(call))
        return;
    if (call->argc == 2) {
        reply_array(call->reply, category_count);
        for (size_t i = 0; i < category_count; i++)
            reply_text(call->reply, category_names[i].name);
        return;
    }
    const struct category_name *category = category_named(call->argv[2]);
    if (!category) {
        reply_errorf(call->reply, "ERR Unknown category '%.*s'", SLICE_ARGS(call->argv[2]));
        return;
    }
    struct output_mark opened = reply_open(call->reply);
    size_t count = 0;
    for (size_t id = 0; id < command_count(); id++) {
        if (command_at(id)->acl & category->bit) {
            reply_text(call->reply, command_at(id)->name);
            count++;
        }
    }
    reply_close_array(call->reply, opened, count);
}

static void cmd_acl_genpass(struct call *call)
{
    int64_t bits = GENPASS_BITS;
    if (!has_at_most_one_argument(call) ||
        (call->argc == 3 && !arg_integer(call, call->argv[2], &bits, nullptr)))
        return;
    if (bits <= 0 || bits > GENPASS_BITS_MAX) {
        reply_errorf(
            call->reply,
            "ERR ACL GENPASS argument must be the number of bits for the output password, a positive "
            "number up to %d",
            GENPASS_BITS_MAX);
        return;
    }
    char hex[GENPASS_BITS_MAX / 4];
    size_t digit_count = ((size_t)bits + 3) / 4;
    hex_write_random(hex, digit_count);
    reply_bulk(call->reply, (struct slice){hex, digit_count});
}

static void cmd_acl_log(struct call *call)
{
    int64_t count = LOG_ENTRIES_SHOWN;
    if (!has_at_most_one_argument(call))
        return;
    if (call->argc == 3 && slice_is(call->argv[2], "reset")) {
        acl_log_clear();
        reply_ok(call->reply);
    } else if (call->argc == 2 || arg_integer(call, call->argv[2], &count, nullptr)) {
        acl_log_reply(call->reply, count < 0 ? 0 : (size_t)count);
    }
}

static void reply_verdict(struct reply *reply, const struct user *user, const struct command *command,
                          const struct slice *argv, int argc)
{
    struct denial denial = user_check(user, command, argv, argc);
    if (denial.reason == DENIED_NOTHING) {
        reply_ok(reply);
        return;
    }
    struct buffer text = {};
    buffer_printf(&text, "User %s has no permissions to ", user->name);
    if (denial.reason == DENIED_COMMAND) {
        buffer_printf(&text, "run the '%s' command", command->name);
    } else {
        buffer_append(&text, SLICE("access the '"));
        buffer_append(&text, argv[denial.argument]);
        buffer_append(&text, denial.reason == DENIED_KEY ? SLICE("' key") : SLICE("' channel"));
    }
    reply_bulk(reply, buffer_slice(&text));
    buffer_free(&text);
}

static void cmd_acl_dryrun(struct call *call)
{
    const struct slice *argv = call->argv + 3;
    int argc = call->argc - 3;
    const struct user *user = user_named(call->argv[2]);
    const struct command *command = command_lookup(argv, argc);
    if (!user)
        reply_errorf(call->reply, "ERR User '%.*s' not found", SLICE_ARGS(call->argv[2]));
    else if (!command)
        reply_errorf(call->reply, "ERR Command '%.*s' not found", SLICE_ARGS(argv[0]));
    else if (!command_arity_fits(command, argc))
        reply_wrong_arity(call->reply, command);
    else
        reply_verdict(call->reply, user, command, argv, argc);
}

#define OPEN (CMD_NOSCRIPT | CMD_LOADING | CMD_STALE)
#define READS (OPEN | CMD_ADMIN | CMD_SOLO)
#define CHANGES (OPEN | CMD_ADMIN | CMD_FREEZE)
#define ON_ALL_NODES "request_policy:all_nodes response_policy:all_succeeded"

static const struct command acl_commands[] = {
    {"acl", nullptr, .arity = -2, .since = "6.0.0", .summary = "Manages users and their permissions."},
    {"acl|cat", cmd_acl_cat, .arity = -2, .flags = OPEN, .since = "6.0.0", .syntax = "[category]",
     .summary = "Lists the categories, or the commands in one."},
    {"acl|deluser", cmd_acl_deluser, .arity = -3, .flags = CHANGES, .since = "6.0.0", .tips = ON_ALL_NODES,
     .syntax = "username [username ...]", .summary = "Deletes users and closes their connections."},
    {"acl|dryrun", cmd_acl_dryrun, .arity = -4, .flags = READS, .since = "7.0.0",
     .syntax = "username command [arg [arg ...]]", .summary = "Says whether a user could run a command."},
    {"acl|genpass", cmd_acl_genpass, .arity = -2, .flags = OPEN, .since = "6.0.0", .syntax = "[bits]",
     .summary = "Returns a random password."},
    {"acl|getuser", cmd_acl_getuser, .arity = 3, .flags = READS, .since = "6.0.0", .syntax = "username",
     .summary = "Returns a user's rules."},
    {"acl|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "6.0.0",
     .summary = "Describes the subcommands."},
    {"acl|list", cmd_acl_list, .arity = 2, .flags = READS, .since = "6.0.0",
     .summary = "Returns every user as a line of an ACL file."},
    {"acl|load", cmd_acl_load, .arity = 2, .flags = CHANGES, .since = "6.0.0",
     .summary = "Replaces all users by those in the ACL file.",
     .differs =
         "If the file has no default user, that user keeps requirepass; in Redis it loses its password."},
    {"acl|log", cmd_acl_log, .arity = -2, .flags = READS, .since = "6.0.0", .syntax = "[count | RESET]",
     .summary = "Returns or clears the latest refusals.",
     .differs =
         "Names are cut at 4096 bytes. For a refusal inside EXEC or a script, client-info has only the "
         "id, addresses, name and user."},
    {"acl|save", cmd_acl_save, .arity = 2, .flags = READS, .since = "6.0.0", .tips = ON_ALL_NODES,
     .summary = "Writes all users to the ACL file.",
     .differs = "It refuses users that would not load again: one with an empty name, or with a selector's "
                "rule that ends in `)`. CONFIG REWRITE refuses the second kind."},
    {"acl|setuser", cmd_acl_setuser, .arity = -3, .flags = CHANGES, .since = "6.0.0", .tips = ON_ALL_NODES,
     .syntax = "username [rule [rule ...]]", .summary = "Creates a user or changes its rules.",
     .differs = "skip-sanitize-payload is remembered but has no effect. A rule that names a command which "
                "sherd leaves out is refused. Valkey's alldbs is accepted, and its limits on databases are "
                "refused."},
    {"acl|users", cmd_acl_users, .arity = 2, .flags = READS, .since = "6.0.0", .summary = "Lists the users."},
    {"acl|whoami", cmd_acl_whoami, .arity = 2, .flags = OPEN, .since = "6.0.0",
     .summary = "Returns the connection's user."},
};

COMMAND_FAMILY("server", acl_commands)
