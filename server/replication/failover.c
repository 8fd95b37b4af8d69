#include "server/replication/failover.h"

#include "server/args.h"
#include "server/persistence/journal.h"
#include "server/pipeline/errand.h"
#include "server/pipeline/pause.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "server/replication/role.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

struct failover_request {
    const struct slice *host; /* nullptr for any replica. */
    int64_t port;
    int64_t timeout_ms; /* Zero for none. */
    bool is_forced;
};

static struct {
    enum failover_state state;
    char *host;
    int64_t port;
    int64_t started_us;
    int64_t timeout_ms;
    bool is_forced;
    bool has_asked_for_acks;
    bool writes_have_ended;
} failover;

enum failover_state failover_state(void)
{
    return failover.state;
}

static void end_failover(const char *problem)
{
    if (problem)
        log_write(LOG_WARNING, "FAILOVER is aborted: %s", problem);
    if (problem && failover.state == FAILOVER_HANDING_OVER)
        role_become_primary();
    mem_free(failover.host);
    memset(&failover, 0, sizeof failover);
    pause_set_hold(HOLD_FOR_FAILOVER, false);
}

void failover_conclude(const char *problem)
{
    if (failover.state == FAILOVER_HANDING_OVER)
        end_failover(problem);
}

static bool has_address(const struct replica *replica, struct slice host, int64_t port)
{
    return replica->port == port && strlen(replica->host) == host.len &&
           strncasecmp(replica->host, host.data, host.len) == 0;
}

static void hand_over(const char *host, int64_t port)
{
    failover.state = FAILOVER_HANDING_OVER;
    role_become_replica(slice_of(host), (int)port);
}

void failover_advance(struct call *call)
{
    if (failover.state != FAILOVER_AWAITING_REPLICA || !failover.writes_have_ended)
        return;
    journal_catch_up(call);
    for (const struct replica *replica = replicas_first(); replica; replica = replica->next) {
        if (replica->state == REPLICA_ONLINE && replica->ack.offset == (int64_t)history_offset() &&
            (!failover.host || has_address(replica, slice_of(failover.host), failover.port))) {
            hand_over(replica->host, replica->port);
            return;
        }
    }
    if (!failover.has_asked_for_acks)
        replicas_request_acks(history_offset());
    failover.has_asked_for_acks = true;

    if (!failover.timeout_ms || (clock_steady_us() - failover.started_us) / 1000 < failover.timeout_ms)
        return;
    if (failover.is_forced)
        hand_over(failover.host, failover.port);
    else
        end_failover("no replica caught up in time");
}

static bool parse_request(struct call *call, struct failover_request *request)
{
    for (int i = 1; i < call->argc; i++) {
        if (slice_is(call->argv[i], "timeout") && i + 1 < call->argc && !request->timeout_ms) {
            if (!arg_integer(call, call->argv[++i], &request->timeout_ms, nullptr))
                return false;
            if (request->timeout_ms <= 0)
                return arg_refuse(call, "ERR FAILOVER timeout must be greater than 0");
        } else if (slice_is(call->argv[i], "to") && i + 2 < call->argc && !request->host) {
            request->host = &call->argv[++i];
            if (!arg_integer(call, call->argv[++i], &request->port, nullptr))
                return false;
        } else if (slice_is(call->argv[i], "force") && !request->is_forced) {
            request->is_forced = true;
        } else {
            return arg_refuse(call, ERR_SYNTAX);
        }
    }
    return true;
}

static const char *find_obstacle(const struct failover_request *request)
{
    if (failover.state != FAILOVER_NONE)
        return "ERR FAILOVER already in progress.";
    if (server_is_replica())
        return "ERR FAILOVER is not valid when server is a replica.";
    if (!replicas_first())
        return "ERR FAILOVER requires connected replicas.";
    if (request->is_forced && (!request->timeout_ms || !request->host))
        return "ERR FAILOVER with force option requires both a timeout and target HOST and IP.";
    if (!request->host)
        return nullptr;
    for (const struct replica *replica = replicas_first(); replica; replica = replica->next) {
        if (has_address(replica, *request->host, request->port))
            return replica->is_online ? nullptr : "ERR FAILOVER target replica is not online.";
    }
    return "ERR FAILOVER target HOST and PORT is not a replica.";
}

/* Writes that were admitted before the hold may come after errands that were on their way, but not after
 * this. */
static void note_writes_ended(struct call *call, void *)
{
    failover.writes_have_ended = failover.state == FAILOVER_AWAITING_REPLICA;
    role_settle(call);
}

static bool start_failover(struct call *call)
{
    struct failover_request request = {};
    if (!parse_request(call, &request))
        return false;
    const char *obstacle = find_obstacle(&request);
    if (obstacle)
        return arg_refuse(call, obstacle);

    failover.state = FAILOVER_AWAITING_REPLICA;
    failover.host = request.host ? mem_strndup(request.host->data, request.host->len) : nullptr;
    failover.port = request.port;
    failover.started_us = clock_steady_us();
    failover.timeout_ms = request.timeout_ms;
    failover.is_forced = request.is_forced;
    pause_set_hold(HOLD_FOR_FAILOVER, true);
    errand_post(note_writes_ended, nullptr);
    log_write(LOG_NOTICE, "FAILOVER holds writes back until a replica has caught up");
    return true;
}

static bool abort_failover(struct call *call)
{
    if (failover.state == FAILOVER_NONE)
        return arg_refuse(call, "ERR No failover in progress.");
    end_failover("a client asked for that");
    return true;
}

static void cmd_failover(struct call *call)
{
    bool aborts = call->argc == 2 && slice_is(call->argv[1], "abort");
    if (aborts ? abort_failover(call) : start_failover(call))
        reply_ok(call->reply);
}

static const struct command failover_commands[] = {
    {"failover", cmd_failover, .arity = -1, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE | CMD_FREEZE,
     .since = "6.2.0", .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
     .summary = "Swaps roles with a replica without losing a write."},
};

COMMAND_FAMILY("server", failover_commands)
