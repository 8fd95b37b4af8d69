#include "server/pipeline/pause.h"

#include "server/args.h"
#include "server/blocking.h"
#include "server/pipeline/home.h"
#include "storage/base/clock.h"

static int64_t end_us;
static bool holds_everything;
static unsigned holds;

static bool is_timed_pause_on(void)
{
    return unlikely(end_us) && clock_steady_us() < end_us;
}

bool pause_stops_writes(void)
{
    return unlikely(holds) || is_timed_pause_on();
}

void pause_set_hold(enum pause_hold hold, bool is_on)
{
    if (!is_on && holds & hold)
        homes_ring_all();
    holds = is_on ? holds | hold : holds & ~(unsigned)hold;
}

bool pause_holds(uint32_t command_flags)
{
    return command_flags & (CMD_WRITE | CMD_MAY_REPLICATE) || holds & HOLD_FOR_PROMOTION ||
           (holds_everything && is_timed_pause_on());
}

int64_t pause_end_us(void)
{
    return holds ? INT64_MAX : end_us;
}

/* CLIENT PAUSE timeout [WRITE | ALL] */
static void cmd_client_pause(struct call *call)
{
    if (call->argc > 4) {
        reply_subcommand_syntax(call);
        return;
    }
    bool everything = call->argc == 3 || slice_is(call->argv[3], "all");
    if (!everything && !slice_is(call->argv[3], "write")) {
        reply_error(call->reply, "ERR CLIENT PAUSE mode must be WRITE or ALL");
        return;
    }
    int64_t duration_ms;
    if (!blocking_parse_milliseconds(call, call->argv[2], &duration_ms))
        return;

    /* A new pause can only lengthen and tighten one that is in force. */
    const int64_t longest_ms = INT64_MAX / 4000;
    int64_t new_end_us = clock_steady_us() + (duration_ms < longest_ms ? duration_ms : longest_ms) * 1000;
    holds_everything = everything || (holds_everything && is_timed_pause_on());
    end_us = new_end_us > end_us ? new_end_us : end_us;
    reply_ok(call->reply);
}

/* CLIENT UNPAUSE */
static void cmd_client_unpause(struct call *call)
{
    end_us = 0;
    homes_ring_all();
    reply_ok(call->reply);
}

#define PAUSE_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FREEZE)

static const struct command pause_commands[] = {
    {"client|pause", cmd_client_pause, .arity = -3, .flags = PAUSE_FLAGS, .acl = ACL_CONNECTION,
     .since = "3.0.0", .syntax = "timeout [WRITE | ALL]",
     .summary = "Holds back all commands, or all writes, for a time."},
    {"client|unpause", cmd_client_unpause, .arity = 2, .flags = PAUSE_FLAGS, .acl = ACL_CONNECTION,
     .since = "6.2.0", .summary = "Ends a pause early."},
};

COMMAND_FAMILY("connection", pause_commands)
