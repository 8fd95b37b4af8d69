/* Timeouts as arguments, and what operators see of and do to blocked clients. waiters.c does the waiting. */
#include "server/blocking.h"

#include <math.h>
#include <stdckdint.h>

#include "server/args.h"
#include "server/client.h"
#include "server/waiters.h"
#include "storage/base/real.h"

#define ERR_TIMEOUT_RANGE "ERR timeout is out of range"

static bool check_timeout(struct call *call, int64_t timeout_ms)
{
    if (timeout_ms >= 0 && timeout_ms <= INT64_MAX - call->now_ms)
        return true;
    reply_error(call->reply, timeout_ms < 0 ? "ERR timeout is negative" : ERR_TIMEOUT_RANGE);
    return false;
}

bool blocking_parse_seconds(struct call *call, struct slice text, int64_t *timeout_ms)
{
    int64_t whole_seconds;
    if (int_parse(text, &whole_seconds) && !ckd_mul(timeout_ms, whole_seconds, 1000))
        return check_timeout(call, *timeout_ms);

    long double seconds;
    if (!long_double_parse(text, &seconds)) {
        reply_error(call->reply, "ERR timeout is not a float or out of range");
        return false;
    }
    /* Rounded up, or a tiny timeout would mean none. */
    long double milliseconds = ceill(seconds * 1000);
    if (milliseconds >= 0x1p63L) {
        reply_error(call->reply, ERR_TIMEOUT_RANGE);
        return false;
    }
    *timeout_ms = milliseconds < 0 ? -1 : (int64_t)milliseconds;
    return check_timeout(call, *timeout_ms);
}

bool blocking_parse_milliseconds(struct call *call, struct slice text, int64_t *timeout_ms)
{
    return arg_integer(call, text, timeout_ms, "ERR timeout is not an integer or out of range") &&
           check_timeout(call, *timeout_ms);
}

static bool count_blocked(void *context, struct client *client)
{
    *(size_t *)context += client_is_blocked(client);
    return true;
}

size_t blocking_client_count(void)
{
    size_t count = 0;
    clients_visit(count_blocked, &count);
    return count;
}

size_t blocking_key_count(void)
{
    size_t count = 0;
    for (unsigned shard = 0; shard < shard_count; shard++) {
        for (int db = 0; db < database_count; db++)
            count += map_count(&share_at(shard, db)->awaited);
    }
    return count;
}

/* CLIENT UNBLOCK client-id [TIMEOUT | ERROR] */
static void cmd_client_unblock(struct call *call)
{
    if (call->argc > 4) {
        reply_subcommand_syntax(call);
        return;
    }
    bool with_error = call->argc == 4 && slice_is(call->argv[3], "error");
    if (call->argc == 4 && !with_error && !slice_is(call->argv[3], "timeout")) {
        reply_error(call->reply, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
        return;
    }
    int64_t id;
    if (!arg_integer(call, call->argv[2], &id, nullptr))
        return;
    struct client *client = client_with_id((uint64_t)id);
    const char *error = with_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : nullptr;
    reply_integer(call->reply, client && client->waiter && waiter_interrupt(call, client->waiter, error));
}

static const struct command blocking_commands[] = {
    {"client|unblock", cmd_client_unblock, .arity = -3,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FREEZE, .acl = ACL_CONNECTION,
     .since = "5.0.0", .syntax = "client-id [TIMEOUT | ERROR]",
     .summary = "Ends another client's blocking command."},
};

COMMAND_FAMILY("connection", blocking_commands)
