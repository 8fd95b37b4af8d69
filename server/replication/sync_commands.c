/* The commands that replicas send to their primary. */
#include "server/args.h"
#include "server/persistence/applier.h"
#include "server/replication/failover.h"
#include "server/replication/follow.h"
#include "server/replication/link.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "server/replication/role.h"
#include "server/replication/wait.h"
#include "storage/base/number.h"

/* Returns false after replying. */
static bool take_over(struct call *call)
{
    if (!server_is_replica()) {
        reply_error(call->reply, "ERR PSYNC FAILOVER can't be sent to a master.");
        return false;
    }
    if (!slice_is(call->argv[1], history.id)) {
        reply_error(call->reply, "ERR PSYNC FAILOVER replid must match my replid.");
        return false;
    }
    role_become_primary();
    return true;
}

static bool can_serve(struct call *call)
{
    if (failover_state() != FAILOVER_NONE)
        reply_error(call->reply, "NOMASTERLINK Can't SYNC while failing over");
    else if (server_is_replica() && link_status.phase != LINK_UP)
        reply_error(call->reply, "NOMASTERLINK Can't SYNC while not connected with my master");
    else
        return true;
    return false;
}

/* SYNC, and PSYNC replicationid offset [FAILOVER]. The answer comes from replicas_answer(). */
static void cmd_sync(struct call *call)
{
    if (client_class(call->client) == CLIENT_CLASS_REPLICA || call->flags & CALL_REPLAYED)
        return;
    bool is_psync = call->argc > 1;
    int64_t next_byte = 0;
    if (is_psync && !arg_integer(call, call->argv[2], &next_byte, nullptr))
        return;
    if ((call->argc > 3 && slice_is(call->argv[3], "failover") && !take_over(call)) || !can_serve(call))
        return;

    struct replica *replica = replica_of(call->client);
    replica->used_psync = is_psync;
    replica->asked_offset = next_byte > 0 ? next_byte - 1 : -1;
    if (is_psync && call->argv[1].len <= REPLICATION_ID_LEN)
        slice_copy(replica->asked_id, call->argv[1]);
    replica_attach(replica);
    role_settle(call);
}

/* REPLCONF ACK offset [FACK offset], which has no reply. */
static void take_ack(struct call *call, int index)
{
    int64_t offset, synced_offset = -1;
    if (client_class(call->client) != CLIENT_CLASS_REPLICA || !int_parse(call->argv[index + 1], &offset))
        return;
    if (index + 3 < call->argc && slice_is(call->argv[index + 2], "fack") &&
        !int_parse(call->argv[index + 3], &synced_offset))
        return;
    replica_note_ack(call->client->replica, offset, synced_offset);
    replicas_recount();
    waits_recheck();
    if (failover_state() == FAILOVER_AWAITING_REPLICA)
        role_settle_soon();
}

static bool parse_switch(struct call *call, struct slice text, bool *value)
{
    int64_t number;
    if (!arg_integer_between(call, text, 0, 1, &number, nullptr))
        return false;
    *value = number;
    return true;
}

static bool set_host(struct call *call, struct replica *replica, struct slice host)
{
    if (host.len >= sizeof replica->host) {
        reply_errorf(call->reply,
                     "ERR REPLCONF ip-address provided by replica instance is too long: %zu bytes", host.len);
        return false;
    }
    *slice_copy(replica->host, host) = '\0';
    return true;
}

static bool set_filter(struct call *call, struct replica *replica, struct slice filter)
{
    if (filter.len > 0 && !slice_is(filter, "functions")) {
        reply_errorf(call->reply, "ERR Unsupported rdb-filter-only option: %.*s", SLICE_ARGS(filter));
        return false;
    }
    replica->filter = filter.len > 0 ? FILTER_LIBRARIES_ONLY : FILTER_EVERYTHING;
    return true;
}

/* Returns false after replying. */
static bool set_option(struct call *call, struct slice name, struct slice value)
{
    struct replica *replica = replica_of(call->client);
    if (slice_is(name, "listening-port"))
        return arg_integer(call, value, &replica->port, nullptr);
    if (slice_is(name, "ip-address"))
        return set_host(call, replica, value);
    if (slice_is(name, "rdb-only"))
        return parse_switch(call, value, &replica->wants_snapshot_only);
    if (slice_is(name, "rdb-filter-only"))
        return set_filter(call, replica, value);
    if (slice_is(name, "capa")) {
        replica->takes_end_mark |= slice_is(value, "eof");
        replica->takes_new_id |= slice_is(value, "psync2");
        return true;
    }
    /* These permit shortcuts, which a primary need not take. */
    if (slice_is(name, "rdb-no-compress") || slice_is(name, "rdb-no-checksum"))
        return parse_switch(call, value, &(bool){false});
    reply_errorf(call->reply, "ERR Unrecognized REPLCONF option: %.*s", SLICE_ARGS(name));
    return false;
}

/* REPLCONF [option value ...] */
static void cmd_replconf(struct call *call)
{
    if (call->argc % 2 == 0) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    for (int i = 1; i < call->argc; i += 2) {
        bool is_ack = slice_is(call->argv[i], "ack"), is_request = slice_is(call->argv[i], "getack");
        if ((is_ack || is_request) && call->flags & CALL_IN_TRANSACTION) {
            /* EXEC's array needs an item. */
            break;
        }
        if (is_ack)
            take_ack(call, i);
        if (is_request && client_is_primary(call->client))
            follow_request_ack();
        /* What an attached replica has said of itself is in use. */
        if (is_ack || is_request || client_class(call->client) == CLIENT_CLASS_REPLICA ||
            !set_option(call, call->argv[i], call->argv[i + 1]))
            return;
    }
    reply_ok(call->reply);
}

#define SYNC_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_NO_MULTI | CMD_FREEZE)

static const struct command sync_commands[] = {
    {"psync", cmd_sync, .arity = -3, .flags = SYNC_FLAGS, .since = "2.8.0", .syntax = "replicationid offset",
     .summary = "Starts the stream of changes, from an offset or with a snapshot."},
    {"sync", cmd_sync, .arity = 1, .flags = SYNC_FLAGS, .since = "1.0.0",
     .summary = "Sends a snapshot, and then the stream of changes."},
    {"replconf", cmd_replconf, .arity = -1,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_ALLOW_BUSY, .since = "3.0.0",
     .summary = "Passes a replica's abilities and progress to its primary.",
     .differs = "A snapshot is never sent over a second connection."},
};

COMMAND_FAMILY("server", sync_commands)
