/* SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE, and their relatives in DEBUG. */
#include "server/persistence/commands.h"

#include "server/args.h"
#include "server/config.h"
#include "server/databases.h"
#include "server/persistence/aof.h"
#include "server/persistence/aof_file.h"
#include "server/persistence/dump.h"
#include "server/persistence/journal.h"
#include "server/persistence/load.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/errand.h"
#include "server/runner.h"
#include "server/scripting/libraries.h"
#include "storage/base/log.h"

#define ERR_SAVING "ERR Background save already in progress"

static void cmd_save(struct call *call)
{
    if (dump_is_saving())
        reply_error(call->reply, ERR_SAVING);
    else if (dump_save_now())
        reply_ok(call->reply);
    else
        reply_error(call->reply, "ERR");
}

/* BGSAVE [SCHEDULE] */
static void cmd_bgsave(struct call *call)
{
    bool may_schedule = call->argc == 2 && slice_is(call->argv[1], "schedule");
    if (call->argc > 1 && !may_schedule) {
        reply_error(call->reply, ERR_SYNTAX);
    } else if (dump_is_saving()) {
        reply_error(call->reply, ERR_SAVING);
    } else if (call->flags & CALL_IN_TRANSACTION || (aof_is_rewriting() && may_schedule)) {
        dump_schedule();
        errand_post(persistence_review, nullptr);
        reply_status(call->reply, "Background saving scheduled");
    } else if (aof_is_rewriting()) {
        reply_error(call->reply,
                    "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE "
                    "SCHEDULE in order to schedule a BGSAVE whenever possible.");
    } else if (dump_start_saving(call)) {
        aof_file_configure(true);
        reply_status(call->reply, "Background saving started");
    } else {
        reply_error(call->reply, "ERR");
    }
}

static void cmd_bgrewriteaof(struct call *call)
{
    if (aof_is_rewriting()) {
        reply_error(call->reply, "ERR Background append only file rewriting already in progress");
        return;
    }
    aof_schedule_rewrite();
    if (call->flags & CALL_IN_TRANSACTION || dump_is_saving()) {
        errand_post(persistence_review, nullptr);
        reply_status(call->reply, "Background append only file rewriting scheduled");
        return;
    }
    persistence_review(call, nullptr);
    reply_status(call->reply, "Background append only file rewriting started");
}

static void cmd_lastsave(struct call *call)
{
    reply_integer(call->reply, dump_last_save_time());
}

static void reply_loaded(struct call *call, struct load *load, const char *error)
{
    if (load->error.len) {
        log_write(LOG_WARNING, "Cannot load %.*s", SLICE_ARGS(load->error));
        reply_error(call->reply, error);
    } else {
        reply_ok(call->reply);
    }
    buffer_free(&load->error);
    call->changed = false;
}

static void restart_aof(struct call *call, void *)
{
    persistence_data_replaced(call);
}

/* DEBUG RELOAD [NOSAVE] */
void debug_reload(struct call *call)
{
    bool saves = call->argc == 2;
    if (!saves && !slice_is(call->argv[2], "nosave")) {
        reply_error(call->reply, "ERR DEBUG RELOAD only supports the NOSAVE option.");
    } else if (server_is_loading) {
        reply_error(call->reply, ERR_LOADING);
    } else if (saves && !dump_save_now()) {
        reply_error(call->reply, "ERR");
    } else {
        struct load load;
        load_begin(&load, call);
        if (load_snapshot(&load, config.dbfilename, journal_is_on) && !saves)
            errand_post(restart_aof, nullptr);
        reply_loaded(call, &load, "ERR Error trying to load the RDB dump, check server logs.");
    }
}

/* DEBUG LOADAOF */
void debug_loadaof(struct call *call)
{
    if (server_is_loading || aof_is_rewriting()) {
        reply_error(call->reply, "ERR The append-only file is being loaded or rewritten");
        return;
    }
    journal_catch_up(call);
    struct load load;
    load_begin(&load, call);
    if (!aof_file_commit())
        buffer_printf(&load.error, "%s: it cannot be completed", config.appenddirname);
    else if (aof_is_complete() || manifest_read(&aof_manifest, &load.error)) {
        bool was_on = journal_is_on;
        journal_is_on = false;
        database_flush(call, -1, true);
        libraries_flush();
        load_manifest(&load, &aof_manifest);
        journal_is_on = was_on;
    }
    reply_loaded(call, &load, "ERR Error trying to load the AOF files, check server logs.");
}

#define SAVING_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_FREEZE)

static const struct command persistence_commands[] = {
    {"save", cmd_save, .arity = 1, .flags = SAVING_FLAGS | CMD_NO_MULTI, .since = "1.0.0",
     .summary = "Writes a snapshot while all clients wait."},
    {"bgsave", cmd_bgsave, .arity = -1, .flags = SAVING_FLAGS, .since = "1.0.0", .syntax = "[SCHEDULE]",
     .summary = "Writes a snapshot in the background.",
     .differs = "Its instant may come a little after the reply, while a large key is being written or a "
                "replica is being synchronised."},
    {"bgrewriteaof", cmd_bgrewriteaof, .arity = 1, .flags = SAVING_FLAGS, .since = "1.0.0",
     .summary = "Rewrites the append-only file from a snapshot, in the background."},
    {"lastsave", cmd_lastsave, .arity = 1, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
     .acl = ACL_ADMIN | ACL_DANGEROUS, .tips = "nondeterministic_output", .since = "1.0.0",
     .summary = "Returns the Unix time of the last snapshot that succeeded."},
};

COMMAND_FAMILY("server", persistence_commands)
