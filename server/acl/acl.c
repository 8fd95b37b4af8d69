#include "server/acl/acl.h"

#include "server/stats.h"

static void reply_denial(struct reply *reply, const struct client *client, const struct command *command,
                         enum denial_reason reason, enum acl_context context)
{
    const char *prefix = context == ACL_IN_SCRIPT ? "ERR ACL failure in script:" : "NOPERM";
    if (reason == DENIED_COMMAND)
        reply_errorf(reply, "%s User %s has no permissions to run the '%s' command", prefix,
                     client->user->name, command->name);
    else
        reply_errorf(reply, "%s No permissions to access a %s", prefix,
                     reason == DENIED_KEY ? "key" : "channel");
}

static void reply_changed_rules(struct reply *reply, enum denial_reason reason)
{
    static const char *const reasons[] = {
        [DENIED_COMMAND] = "no permission to execute the command or subcommand",
        [DENIED_KEY] = "no permission to touch the specified keys",
        [DENIED_CHANNEL] = "no permission to access one of the channels used as arguments",
    };
    reply_errorf(reply,
                 "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC "
                 "call. This command is no longer allowed for the following reason: %s",
                 reasons[reason]);
}

bool acl_admit(const struct client *client, const struct command *command, const struct slice *argv, int argc,
               enum acl_context context, struct reply *reply)
{
    struct denial denial = user_check(client->user, command, argv, argc);
    if (denial.reason == DENIED_NOTHING)
        return true;

    struct slice object = denial.reason == DENIED_COMMAND ? slice_of(command->name) : argv[denial.argument];
    acl_log_add(client, denial.reason, context, object, slice_of(client->user->name));
    if (context == ACL_IN_EXEC)
        reply_changed_rules(reply, denial.reason);
    else
        reply_denial(reply, client, command, denial.reason, context);
    return false;
}

bool acl_admit_again(struct call *call, enum acl_context context)
{
    if (!acl_restricts(call->client) ||
        acl_admit(call->client, call->command, call->argv, call->argc, context, call->reply))
        return true;
    command_stats[call->command->id].rejected++;
    stats_count_error(SLICE("NOPERM "));
    return false;
}

bool acl_reads_all_keys(const struct call *call)
{
    if (!call->client || !acl_restricts(call->client))
        return true;
    const struct user *user = call->client->user;
    for (size_t i = 0; i < user->selector_count; i++) {
        if (selector_reads_all_keys(&user->selectors[i]) &&
            selector_check(&user->selectors[i], call->command, call->argv, call->argc).reason ==
                DENIED_NOTHING)
            return true;
    }
    return false;
}

void acl_log_out(struct client *client)
{
    client->user = &default_user;
    client->authenticated = acl_default_user_is_open();
}

void acl_log_in_by_certificate(struct client *client, struct slice username)
{
    struct user *user = user_named(username);
    if (!user || !user->enabled) {
        acl_log_add(client, DENIED_CERTIFICATE, ACL_AT_TOP_LEVEL, username, username);
        return;
    }
    client->user = user;
    client->authenticated = true;
}

bool acl_log_in(struct call *call, struct slice username, struct slice password)
{
    /* A missing user costs the same time as a wrong password. */
    static const struct user missing = {};
    struct user *user = user_named(username);
    if (!user_accepts_password(user ? user : &missing, password)) {
        enum acl_context context = call->flags & CALL_IN_TRANSACTION ? ACL_IN_EXEC : ACL_AT_TOP_LEVEL;
        acl_log_add(call->client, DENIED_AUTH, context, call->argv[0], username);
        reply_error(call->reply, "WRONGPASS invalid username-password pair or user is disabled.");
        return false;
    }
    call->client->user = user;
    call->client->authenticated = true;
    return true;
}
