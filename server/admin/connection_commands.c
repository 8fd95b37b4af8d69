/* The commands with which a connection starts, checks and ends. */
#include "server/acl/acl.h"
#include "server/admin/clients.h"
#include "server/args.h"
#include "server/databases.h"
#include "server/lifecycle.h"
#include "server/replication/replication.h"

static void cmd_ping(struct call *call)
{
    if (call->argc > 2) {
        reply_wrong_arity(call->reply, call->command);
    } else if (!(call->flags & CALL_IN_SCRIPT) && call->reply->protocol == 2 &&
               client_class(call->client) == CLIENT_CLASS_PUBSUB) {
        reply_array(call->reply, 2);
        reply_text(call->reply, "pong");
        reply_bulk(call->reply, call->argc == 2 ? call->argv[1] : SLICE(""));
    } else if (call->argc == 2) {
        reply_bulk(call->reply, call->argv[1]);
    } else {
        reply_raw(call->reply, SLICE("+PONG\r\n"));
    }
}

static void cmd_echo(struct call *call)
{
    reply_bulk(call->reply, call->argv[1]);
}

static void cmd_select(struct call *call)
{
    int64_t db;
    if (!arg_integer_between(call, call->argv[1], INT32_MIN, INT32_MAX, &db, nullptr))
        return;
    if (db < 0 || db >= database_count) {
        reply_error(call->reply, ERR_DB_INDEX);
        return;
    }
    call->db = (int)db;
    if (!(call->flags & CALL_IN_SCRIPT))
        call->client->db = (int)db;
    reply_ok(call->reply);
}

static void cmd_quit(struct call *call)
{
    call->client->close_after_reply = true;
    reply_ok(call->reply);
}

static void cmd_auth(struct call *call)
{
    if (call->argc > 3) {
        reply_error(call->reply, ERR_SYNTAX);
    } else if (call->argc == 2 && default_user.needs_no_password) {
        reply_error(call->reply, "ERR AUTH <password> called without any password configured for the default "
                                 "user. Are you sure your configuration is correct?");
    } else if (acl_log_in(call, call->argc == 2 ? SLICE("default") : call->argv[1],
                          call->argv[call->argc - 1])) {
        reply_ok(call->reply);
    }
}

struct hello {
    int64_t protocol;
    const struct slice *credentials; /* The user and the password, if given. */
    const struct slice *name;
};

static bool parse_hello(struct call *call, struct hello *hello)
{
    if (call->argc > 1 && !arg_integer(call, call->argv[1], &hello->protocol,
                                       "ERR Protocol version is not an integer or out of range"))
        return false;
    if (hello->protocol < 2 || hello->protocol > 3) {
        reply_error(call->reply, "NOPROTO unsupported protocol version");
        return false;
    }
    for (int i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], "auth") && i + 2 < call->argc) {
            hello->credentials = &call->argv[i + 1];
            i += 2;
        } else if (slice_is(call->argv[i], "setname") && i + 1 < call->argc) {
            hello->name = &call->argv[++i];
            if (!client_check_label(call, *hello->name, "Client names"))
                return false;
        } else {
            reply_errorf(call->reply, "ERR Syntax error in HELLO option '%.*s'", SLICE_ARGS(call->argv[i]));
            return false;
        }
    }
    return true;
}

static void reply_greeting(struct reply *reply, const struct client *client)
{
    reply_map(reply, 7);
    reply_text(reply, "server");
    reply_text(reply, "redis");
    reply_text(reply, "version");
    reply_text(reply, REDIS_VERSION);
    reply_text(reply, "proto");
    reply_integer(reply, client->protocol);
    reply_text(reply, "id");
    reply_integer(reply, (int64_t)client->id);
    reply_text(reply, "mode");
    reply_text(reply, "standalone");
    reply_text(reply, "role");
    reply_text(reply, server_is_replica() ? "replica" : "master");
    reply_text(reply, "modules");
    reply_array(reply, 0);
}

static void cmd_hello(struct call *call)
{
    struct client *client = call->client;
    struct hello hello = {.protocol = client->protocol};
    if (!parse_hello(call, &hello))
        return;
    if (hello.credentials && !acl_log_in(call, hello.credentials[0], hello.credentials[1]))
        return;
    if (client_needs_auth(client)) {
        reply_error(call->reply,
                    "NOAUTH HELLO must be called with the client already authenticated, otherwise "
                    "the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the "
                    "client and select the RESP protocol version at the same time");
        return;
    }
    if (hello.name)
        client_set_name(client, *hello.name);
    client->protocol = call->reply->protocol = (uint8_t)hello.protocol;
    reply_greeting(call->reply, client);
}

#define ANY_TIME (CMD_LOADING | CMD_STALE | CMD_FAST)
#define BEFORE_AUTH (ANY_TIME | CMD_NOSCRIPT | CMD_NO_AUTH | CMD_ALLOW_BUSY)

static const struct command connection_commands[] = {
    {"ping", cmd_ping, .arity = -1, .flags = CMD_FAST | CMD_WHILE_SUBSCRIBED, .acl = ACL_CONNECTION,
     .tips = "request_policy:all_shards response_policy:all_succeeded", .since = "1.0.0",
     .syntax = "[message]", .summary = "Replies PONG, or with the message."},
    {"echo", cmd_echo, .arity = 2, .flags = ANY_TIME, .acl = ACL_CONNECTION, .since = "1.0.0",
     .syntax = "message", .summary = "Replies with the message."},
    {"select", cmd_select, .arity = 2, .flags = ANY_TIME, .acl = ACL_CONNECTION, .since = "1.0.0",
     .syntax = "index", .summary = "Switches the connection to another database."},
    {"quit", cmd_quit, .arity = -1, .flags = BEFORE_AUTH | CMD_UNQUEUED | CMD_WHILE_SUBSCRIBED,
     .acl = ACL_CONNECTION, .since = "1.0.0", .summary = "Closes the connection."},
    {"auth", cmd_auth, .arity = -2, .flags = BEFORE_AUTH, .acl = ACL_CONNECTION, .since = "1.0.0",
     .syntax = "[username] password", .summary = "Logs the connection in."},
    {"hello", cmd_hello, .arity = -1, .flags = BEFORE_AUTH, .acl = ACL_CONNECTION, .since = "6.0.0",
     .syntax = "[protover [AUTH username password] [SETNAME clientname]]",
     .summary = "Chooses the protocol, and describes the server."},
};

COMMAND_FAMILY("connection", connection_commands)
