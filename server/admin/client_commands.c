/* The CLIENT container, and its subcommands that name, list and close connections. */
#include "net/address.h"
#include "server/acl/users.h"
#include "server/admin/clients.h"
#include "server/admin/help.h"
#include "server/args.h"
#include "server/persistence/applier.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

static void cmd_client_id(struct call *call)
{
    reply_integer(call->reply, (int64_t)call->client->id);
}

static void cmd_client_getname(struct call *call)
{
    if (call->client->name)
        reply_text(call->reply, call->client->name);
    else
        reply_null(call->reply);
}

static void cmd_client_setname(struct call *call)
{
    if (!client_check_label(call, call->argv[2], "Client names"))
        return;
    client_set_name(call->client, call->argv[2]);
    reply_ok(call->reply);
}

static void cmd_client_setinfo(struct call *call)
{
    struct slice option = call->argv[2], value = call->argv[3];
    if (!slice_is(option, "lib-name") && !slice_is(option, "lib-ver")) {
        reply_errorf(call->reply, "ERR Unrecognized option '%.*s'", SLICE_ARGS(option));
        return;
    }
    char spelling[sizeof "lib-name"] = {};
    memcpy(spelling, option.data, option.len);
    if (!client_check_label(call, value, spelling))
        return;
    char **field =
        slice_is(option, "lib-name") ? &call->client->library_name : &call->client->library_version;
    mem_free(*field);
    *field = value.len > 0 ? mem_strndup(value.data, value.len) : nullptr;
    reply_ok(call->reply);
}

static void set_switch(struct call *call, bool *on)
{
    if (slice_is(call->argv[2], "on") || slice_is(call->argv[2], "off")) {
        *on = slice_is(call->argv[2], "on");
        reply_ok(call->reply);
    } else {
        reply_error(call->reply, ERR_SYNTAX);
    }
}

static void cmd_client_no_evict(struct call *call)
{
    set_switch(call, &call->client->no_evict);
}

static void cmd_client_no_touch(struct call *call)
{
    set_switch(call, &call->client->no_touch);
}

/* The reply is written in every case; the new mode decides whether it is sent. */
static void cmd_client_reply(struct call *call)
{
    uint8_t *mode = &call->client->reply_mode;
    if (slice_is(call->argv[2], "on")) {
        *mode = REPLIES_ON;
    } else if (slice_is(call->argv[2], "off")) {
        *mode = REPLIES_OFF;
    } else if (slice_is(call->argv[2], "skip")) {
        *mode = *mode == REPLIES_OFF ? REPLIES_OFF : REPLIES_SKIP_NEXT;
    } else {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    reply_ok(call->reply);
}

enum { ANY_CLASS = -1, MASTER_CLASS = CLIENT_CLASS_COUNT };

/* Unset fields match every client. */
struct client_filter {
    int class;
    int64_t id;
    int64_t min_age_seconds;
    const struct slice *peer;
    const struct slice *local;
    const struct user *user;
    const struct client *skipped;
};

static bool parse_class(struct call *call, struct slice name, int *class)
{
    if (slice_is(name, "normal")) {
        *class = CLIENT_CLASS_NORMAL;
    } else if (slice_is(name, "replica") || slice_is(name, "slave")) {
        *class = CLIENT_CLASS_REPLICA;
    } else if (slice_is(name, "pubsub")) {
        *class = CLIENT_CLASS_PUBSUB;
    } else if (slice_is(name, "master")) {
        *class = MASTER_CLASS;
    } else {
        reply_errorf(call->reply, "ERR Unknown client type '%.*s'", SLICE_ARGS(name));
        return false;
    }
    return true;
}

static bool has_address(const struct client *client, void (*address_of)(int, char[ADDRESS_TEXT_MAX]),
                        const struct slice *wanted)
{
    if (!wanted)
        return true;
    char address[ADDRESS_TEXT_MAX];
    address_of(client->connection.fd, address);
    return slice_equal(slice_of(address), *wanted);
}

static int class_of(const struct client *client)
{
    return client_is_primary(client) ? MASTER_CLASS : (int)client_class(client);
}

static bool matches(const struct client_filter *filter, const struct client *client)
{
    return client != filter->skipped && (filter->class == ANY_CLASS || class_of(client) == filter->class) &&
           (!filter->id || client->id == (uint64_t)filter->id) &&
           (!filter->user || client->user == filter->user) &&
           (!filter->min_age_seconds ||
            (clock_steady_us() / 1000 - client->created_ms) / 1000 >= filter->min_age_seconds) &&
           has_address(client, address_of_peer, filter->peer) &&
           has_address(client, address_of_local, filter->local);
}

struct listing {
    struct client_filter filter;
    struct buffer text;
};

static bool list_client(void *context, struct client *client)
{
    struct listing *listing = context;
    if (matches(&listing->filter, client)) {
        client_describe(client, &listing->text);
        buffer_append(&listing->text, SLICE("\n"));
    }
    return true;
}

static void cmd_client_info(struct call *call)
{
    struct listing listing = {.filter.class = ANY_CLASS};
    list_client(&listing, call->client);
    reply_verbatim(call->reply, "txt", buffer_slice(&listing.text));
    buffer_free(&listing.text);
}

static bool list_by_ids(struct call *call, struct listing *listing)
{
    for (int i = 3; i < call->argc; i++) {
        int64_t id;
        if (!arg_integer(call, call->argv[i], &id, "ERR Invalid client ID") ||
            !call_reply_fits(call, listing->text.len))
            return false;
        struct client *client = client_with_id((uint64_t)id);
        if (client)
            list_client(listing, client);
    }
    return true;
}

static bool list_clients(struct call *call, struct listing *listing)
{
    if (call->argc > 3 && slice_is(call->argv[2], "id"))
        return list_by_ids(call, listing);
    if (call->argc == 4 && slice_is(call->argv[2], "type")) {
        if (!parse_class(call, call->argv[3], &listing->filter.class))
            return false;
    } else if (call->argc != 2) {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    clients_visit(list_client, listing);
    return true;
}

static void cmd_client_list(struct call *call)
{
    struct listing listing = {.filter.class = ANY_CLASS};
    if (list_clients(call, &listing))
        reply_verbatim(call->reply, "txt", buffer_slice(&listing.text));
    buffer_free(&listing.text);
}

static bool parse_max_age(struct call *call, struct slice text, int64_t *seconds)
{
    return arg_integer(call, text, seconds, "ERR maxage is not an integer or out of range") &&
           arg_integer_between(call, text, 1, INT64_MAX, seconds, "ERR maxage should be greater than 0");
}

/* `pair` is an option and its value. */
static bool parse_kill_option(struct call *call, const struct slice pair[2], struct client_filter *filter)
{
    if (slice_is(pair[0], "id"))
        return arg_integer_between(call, pair[1], 1, INT64_MAX, &filter->id,
                                   "ERR client-id should be greater than 0");
    if (slice_is(pair[0], "maxage"))
        return parse_max_age(call, pair[1], &filter->min_age_seconds);
    if (slice_is(pair[0], "type"))
        return parse_class(call, pair[1], &filter->class);
    if (slice_is(pair[0], "user")) {
        filter->user = user_named(pair[1]);
        if (!filter->user)
            reply_errorf(call->reply, "ERR No such user '%.*s'", SLICE_ARGS(pair[1]));
        return filter->user;
    }

    if (slice_is(pair[0], "addr")) {
        filter->peer = &pair[1];
    } else if (slice_is(pair[0], "laddr")) {
        filter->local = &pair[1];
    } else if (slice_is(pair[0], "skipme") && (slice_is(pair[1], "yes") || slice_is(pair[1], "no"))) {
        filter->skipped = slice_is(pair[1], "yes") ? call->client : nullptr;
    } else {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    return true;
}

struct killing {
    struct client_filter filter;
    const struct client *current;
    int64_t count;
};

static bool kill_client(void *context, struct client *client)
{
    struct killing *killing = context;
    if (matches(&killing->filter, client)) {
        client_dismiss(client, killing->current);
        killing->count++;
    }
    return true;
}

/* The old form, with only an address, may close the caller's own connection and replies differently. */
static void kill_by_address(struct call *call)
{
    struct killing killing = {{.class = ANY_CLASS, .peer = &call->argv[2]}, call->client};
    clients_visit(kill_client, &killing);
    if (killing.count > 0)
        reply_ok(call->reply);
    else
        reply_error(call->reply, "ERR No such client");
}

static void cmd_client_kill(struct call *call)
{
    if (call->argc == 3) {
        kill_by_address(call);
        return;
    }
    struct killing killing = {{.class = ANY_CLASS, .skipped = call->client}, call->client};
    for (int i = 2; i < call->argc; i += 2) {
        if (i + 1 == call->argc) {
            reply_error(call->reply, ERR_SYNTAX);
            return;
        }
        if (!parse_kill_option(call, call->argv + i, &killing.filter))
            return;
    }
    clients_visit(kill_client, &killing);
    reply_integer(call->reply, killing.count);
}

#define OWN (CMD_NOSCRIPT | CMD_LOADING | CMD_STALE)
#define ON_ALL_NODES "request_policy:all_nodes response_policy:all_succeeded"
#define BUFFER_FIELDS                                                                         \
    "argv-mem, rbs, rbp and obl are always 0, as there are no such buffers; read-events and " \
    "avg-pipeline-len-* are left out."

static const struct command client_commands[] = {
    {"client", nullptr, .arity = -2, .since = "2.4.0", .summary = "Inspects and manages connections."},
    {"client|getname", cmd_client_getname, .arity = 2, .flags = OWN, .acl = ACL_CONNECTION, .since = "2.6.9",
     .summary = "Returns the connection's name."},
    {"client|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .acl = ACL_CONNECTION,
     .since = "5.0.0", .summary = "Describes the subcommands."},
    {"client|id", cmd_client_id, .arity = 2, .flags = OWN, .acl = ACL_CONNECTION, .since = "5.0.0",
     .summary = "Returns the connection's id."},
    {"client|info", cmd_client_info, .arity = 2, .flags = OWN | CMD_FREEZE, .acl = ACL_CONNECTION,
     .tips = "nondeterministic_output", .since = "6.2.0", .summary = "Describes the connection.",
     .differs = BUFFER_FIELDS},
    {"client|kill", cmd_client_kill, .arity = -3, .flags = OWN | CMD_ADMIN | CMD_FREEZE,
     .acl = ACL_CONNECTION, .since = "2.4.0",
     .syntax = "<ip:port | [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] "
               "[ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE seconds]>",
     .summary = "Closes the connections that match."},
    {"client|list", cmd_client_list, .arity = -2, .flags = OWN | CMD_ADMIN | CMD_FREEZE,
     .acl = ACL_CONNECTION, .tips = "nondeterministic_output", .since = "2.4.0",
     .syntax = "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID client-id [client-id ...]]",
     .summary = "Describes connections, one to a line.", .differs = BUFFER_FIELDS},
    {"client|no-evict", cmd_client_no_evict, .arity = 3, .flags = OWN | CMD_ADMIN, .acl = ACL_CONNECTION,
     .since = "7.0.0", .syntax = "<ON | OFF>", .summary = "Exempts the connection from client eviction.",
     .differs = "An exempt connection's buffers do not count towards maxmemory-clients."},
    {"client|no-touch", cmd_client_no_touch, .arity = 3, .flags = OWN, .acl = ACL_CONNECTION,
     .since = "7.2.0", .syntax = "<ON | OFF>",
     .summary = "Keeps the connection's commands from counting as accesses to keys."},
    {"client|reply", cmd_client_reply, .arity = 3, .flags = OWN, .acl = ACL_CONNECTION, .since = "3.2.0",
     .syntax = "<ON | OFF | SKIP>", .summary = "Turns replies on or off, or skips the next one."},
    {"client|setinfo", cmd_client_setinfo, .arity = 4, .flags = OWN, .acl = ACL_CONNECTION,
     .tips = ON_ALL_NODES, .since = "7.2.0", .syntax = "<LIB-NAME libname | LIB-VER libver>",
     .summary = "Records the client library's name or version."},
    {"client|setname", cmd_client_setname, .arity = 3, .flags = OWN, .acl = ACL_CONNECTION,
     .tips = ON_ALL_NODES, .since = "2.6.9", .syntax = "connection-name", .summary = "Names the connection."},
};

COMMAND_FAMILY("connection", client_commands)
