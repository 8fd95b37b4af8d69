/* TIME, LOLWUT and SHUTDOWN. */
#include "server/args.h"
#include "server/client.h"
#include "server/lifecycle.h"
#include "server/persistence/dump.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/busy.h"
#include "server/replication/replication.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

static void cmd_time(struct call *call)
{
    int64_t now_us = clock_unix_us();
    reply_array(call->reply, 2);
    reply_bulk_integer(call->reply, now_us / 1000000);
    reply_bulk_integer(call->reply, now_us % 1000000);
}

static void cmd_lolwut(struct call *call)
{
    int64_t version;
    if (call->argc >= 3 && slice_is(call->argv[1], "version") &&
        !arg_integer(call, call->argv[2], &version, nullptr))
        return;
    reply_verbatim(call->reply, "txt", SLICE("sherd " SHERD_VERSION ", Redis ver. " REDIS_VERSION "\n"));
}

enum shutdown_option {
    SHUTDOWN_NOSAVE = 1 << 0,
    SHUTDOWN_SAVE = 1 << 1,
    SHUTDOWN_NOW = 1 << 2,
    SHUTDOWN_FORCE = 1 << 3,
    SHUTDOWN_ABORT = 1 << 4,
};

static bool parse_shutdown(const struct call *call, unsigned *options)
{
    static const char *const words[] = {"nosave", "save", "now", "force", "abort"};
    for (int i = 1; i < call->argc; i++) {
        size_t bit = 0;
        while (bit < COUNT_OF(words) && !slice_is(call->argv[i], words[bit]))
            bit++;
        if (bit == COUNT_OF(words))
            return false;
        *options |= 1U << bit;
    }
    return !((*options & SHUTDOWN_ABORT) && *options != SHUTDOWN_ABORT) &&
           !((*options & SHUTDOWN_NOSAVE) && (*options & SHUTDOWN_SAVE));
}

/* A snapshot is saved before the server commits to stopping, so that it can stay up if that fails. */
static uint32_t shutdown_flags(const struct slice *argv, int argc)
{
    bool saves = config.save_rule_count > 0;
    for (int i = 1; i < argc; i++) {
        if (slice_is(argv[i], "nosave") || slice_is(argv[i], "abort"))
            return 0;
        saves |= slice_is(argv[i], "save");
    }
    return saves ? CMD_FREEZE : 0;
}

/* On success there is no reply: the connection just closes. */
static void cmd_shutdown(struct call *call)
{
    unsigned options = 0;
    const char *busy = busy_error();
    bool saves = call->flags & CALL_FROZEN && !server_is_loading;
    if (!parse_shutdown(call, &options)) {
        reply_error(call->reply, ERR_SYNTAX);
    } else if (options & SHUTDOWN_ABORT) {
        reply_error(call->reply, "ERR No shutdown in progress.");
    } else if (busy && !(options & SHUTDOWN_NOSAVE)) {
        reply_error(call->reply, busy);
    } else if (saves && !dump_save_now() && !(options & SHUTDOWN_FORCE)) {
        reply_error(call->reply, "ERR Errors trying to SHUTDOWN. Check logs.");
    } else {
        log_write(LOG_NOTICE, "A client asked for a shutdown");
        if (options & SHUTDOWN_NOSAVE)
            persistence_choose_final_save(FINAL_SAVE_NEVER);
        else
            persistence_choose_final_save(saves ? FINAL_SAVE_IF_CHANGED : FINAL_SAVE_BY_DEFAULT);
        if (options & SHUTDOWN_NOW)
            replication_hurry_stop();
        call->client->close_after_reply = true;
        server_stop();
    }
}

static const struct command server_commands[] = {
    {"time", cmd_time, .arity = 1, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
     .tips = "nondeterministic_output", .since = "2.6.0",
     .summary = "Returns the server's time, in seconds and microseconds."},
    {"lolwut", cmd_lolwut, .arity = -1, .flags = CMD_READONLY | CMD_FAST, .since = "5.0.0",
     .syntax = "[VERSION version]", .summary = "Returns the server's version.",
     .differs = "It draws nothing."},
    {"shutdown", cmd_shutdown, .arity = -1,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_NO_MULTI | CMD_ALLOW_BUSY,
     .since = "1.0.0", .syntax = "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", .summary = "Stops the server.",
     .more_flags = shutdown_flags,
     .differs =
         "While a script keeps the server busy, a shutdown that would save waits for it, rather than fail."},
};

COMMAND_FAMILY("server", server_commands)
