#include "server/replication/role.h"

#include <inttypes.h>

#include "server/args.h"
#include "server/pipeline/errand.h"
#include "server/pipeline/home_clients.h"
#include "server/pipeline/pause.h"
#include "server/push.h"
#include "server/replication/failover.h"
#include "server/replication/full_sync.h"
#include "server/replication/link.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "server/waiters.h"
#include "storage/base/log.h"
#include "storage/base/number.h"

enum { PORT_MAX = 65535 };

/* What the history was last brought into line with. */
static bool settled_as_replica;
static atomic_bool errand_is_posted;

static void set_primary(const struct slice *host, int port)
{
    char *old = replication.primary_host;
    replication.primary_host = host ? mem_strndup(host->data, host->len) : nullptr;
    replication.primary_port = port;
    mem_free(old);
}

const char *replication_parse_primary(struct slice text)
{
    if (text.len == 0 || slice_is(text, "no one")) {
        set_primary(nullptr, 0);
        return nullptr;
    }
    const char *space = memchr(text.data, ' ', text.len);
    if (!space)
        return "wrong number of arguments";
    struct slice host = {text.data, (size_t)(space - text.data)};
    int64_t port;
    if (!int_parse((struct slice){space + 1, text.len - host.len - 1}, &port) || port < 0 || port > PORT_MAX)
        return "Invalid master port";
    set_primary(&host, (int)port);
    return nullptr;
}

void replication_format_primary(struct buffer *text)
{
    if (server_is_replica())
        buffer_printf(text, "%s %d", replication.primary_host, replication.primary_port);
}

void role_become_replica(struct slice host, int port)
{
    log_write(LOG_NOTICE, "Becoming a replica of %.*s:%d", SLICE_ARGS(host), port);
    set_primary(&host, port);
    link_retarget();
    role_settle_soon();
}

void role_become_primary(void)
{
    log_write(LOG_NOTICE, "Becoming a primary");
    set_primary(nullptr, 0);
    pause_set_hold(HOLD_FOR_PROMOTION, true);
    link_retarget();
    link_status.down_since_us = 0;
    role_settle_soon();
}

static void close_after_reply(struct client *client, struct blob *)
{
    client->close_after_reply = true;
    home_wake_client(client);
}

/* Closing the connection as well, as Redis does, makes the client look for the new primary. */
static bool end_wait(void *context, struct client *client)
{
    struct call *call = context;
    if (client->waiter && waiter_interrupt(call, client->waiter, ERR_UNBLOCKED)) {
        struct blob *nothing = blob_from(SLICE(""));
        push_send(call, client, close_after_reply, nothing);
        blob_release(nothing);
    }
    return true;
}

static void complete_promotion(struct call *call)
{
    replicas_drop_all("it has to learn the new replication id");
    if (!history.is_kept)
        return;
    char id[REPLICATION_ID_LEN + 1];
    replication_id_make(id);
    history_rename(id);
    history_follow_journal(call);
    log_write(LOG_NOTICE, "The stream goes on as %s from offset %" PRIu64, id, history_offset());
}

void role_settle(struct call *call)
{
    failover_advance(call);
    if (server_is_replica() && !settled_as_replica) {
        clients_visit(end_wait, call);
        history_leave_journal(call);
    } else if (!server_is_replica() && settled_as_replica) {
        if (link_is_applying())
            return;
        complete_promotion(call);
    }
    settled_as_replica = server_is_replica();
    pause_set_hold(HOLD_FOR_PROMOTION, false);
    replicas_answer();
    full_sync_try(call);
}

static void settle_in_errand(struct call *call, void *)
{
    errand_is_posted = false;
    role_settle(call);
}

void role_settle_soon(void)
{
    if (!atomic_exchange(&errand_is_posted, true))
        errand_post(settle_in_errand, nullptr);
}

/* REPLICAOF <host port | NO ONE> */
static void cmd_replicaof(struct call *call)
{
    struct slice host = call->argv[1];
    int64_t port;
    if (failover_state() != FAILOVER_NONE) {
        reply_error(call->reply, "ERR REPLICAOF not allowed while failing over.");
    } else if (slice_is(host, "no") && slice_is(call->argv[2], "one")) {
        if (server_is_replica())
            role_become_primary();
        reply_ok(call->reply);
    } else if (client_class(call->client) == CLIENT_CLASS_REPLICA) {
        reply_error(call->reply, "ERR Command is not valid when client is a replica.");
    } else if (!arg_integer_between(call, call->argv[2], 0, PORT_MAX, &port, "ERR Invalid master port")) {
        return;
    } else if (server_is_replica() && port == replication.primary_port &&
               strlen(replication.primary_host) == host.len &&
               strncasecmp(replication.primary_host, host.data, host.len) == 0) {
        reply_status(call->reply, "OK Already connected to specified master");
    } else {
        role_become_replica(host, (int)port);
        reply_ok(call->reply);
    }
}

#define REPLICAOF_ROW                                                                              \
    .arity = 3, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE | CMD_NO_ASYNC_LOADING | CMD_FREEZE, \
    .syntax = "<host port | NO ONE>"

static const struct command role_commands[] = {
    {"replicaof", cmd_replicaof, REPLICAOF_ROW, .since = "5.0.0",
     .summary = "Makes the server a replica of another, or a primary again.",
     .differs = "During a full sync the earlier data is served, rather than LOADING errors, if there is room "
                "for both."},
    {"slaveof", cmd_replicaof, REPLICAOF_ROW, .since = "1.0.0", .summary = "The older name of REPLICAOF."},
};

COMMAND_FAMILY("server", role_commands)
