#include "server/persistence/persistence.h"

#include <signal.h>
#include <stdio.h>

#include "server/config.h"
#include "server/persistence/aof.h"
#include "server/persistence/aof_file.h"
#include "server/persistence/dump.h"
#include "server/persistence/job.h"
#include "server/persistence/journal.h"
#include "server/persistence/load.h"
#include "server/persistence/startup.h"
#include "server/pipeline/errand.h"
#include "storage/base/log.h"

#define ERR_SAVE_FAILED                                                                                      \
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to disk. "      \
    "Commands that may modify the data set are disabled, because this instance is configured to report "     \
    "errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). Please check the " \
    "Redis logs for details about the RDB error."

bool server_is_loading;

static _Atomic enum final_save final_save = FINAL_SAVE_UNDECIDED;

bool persistence_start(void)
{
    /* A file that reaches its size limit should fail the write, not end the process. */
    signal(SIGXFSZ, SIG_IGN);
    return startup_begin();
}

static bool has_all_data(void)
{
    return startup_is_over() && !server_is_loading;
}

void persistence_review(struct call *call, void *)
{
    if (!has_all_data())
        return;
    dump_configure();
    aof_do_due_work(call, !dump_is_saving());
    if (!aof_is_rewriting())
        dump_do_due_work(call);
    aof_file_configure(dump_is_saving() || aof_is_rewriting());
}

void persistence_tick(bool is_new_second)
{
    /* Changes can be counted only while frozen, so the save rules are looked at less often. */
    if (has_all_data() &&
        (aof_has_due_work(!dump_is_saving()) || (is_new_second && !aof_is_rewriting() && dump_may_be_due())))
        errand_post(persistence_review, nullptr);
}

const char *persistence_write_refusal(void)
{
    if (unlikely(dump_stops_writes()))
        return ERR_SAVE_FAILED;
    int error = aof_file_error();
    if (likely(!error))
        return nullptr;
    static thread_local char text[128];
    snprintf(text, sizeof text, "MISCONF Errors writing to the AOF file: %s", strerror(error));
    return text;
}

void persistence_choose_final_save(enum final_save choice)
{
    final_save = choice;
}

static bool saves_by_default(void)
{
    /* Until its first rewrite is over, the append-only file does not have the data. */
    return config.save_rule_count > 0 || (config.appendonly && !aof_is_complete());
}

void persistence_cancel_jobs(void)
{
    dump_cancel();
    aof_cancel_rewrite();
}

static void cancel_jobs(struct call *, void *signal_number)
{
    persistence_cancel_jobs();
    if (final_save == FINAL_SAVE_BY_DEFAULT)
        final_save = saves_by_default() ? FINAL_SAVE_ALWAYS : FINAL_SAVE_NEVER;
    if (final_save != FINAL_SAVE_UNDECIDED)
        return;
    const char *options =
        *(int *)signal_number == SIGINT ? config.shutdown_on_sigint : config.shutdown_on_sigterm;
    bool saves = strcasestr(options, "save") ? !strcasestr(options, "nosave") : saves_by_default();
    final_save = saves ? FINAL_SAVE_ALWAYS : FINAL_SAVE_NEVER;
}

void persistence_stop(int signal_number)
{
    errand_run(cancel_jobs, &signal_number);
    jobs_wait();
}

bool persistence_finish(void)
{
    if (!startup_is_over())
        return !startup_has_failed();
    int error = aof_file_finish();
    if (error)
        log_write(LOG_WARNING, "The append-only file is incomplete: %s", strerror(error));
    bool saves =
        final_save == FINAL_SAVE_ALWAYS || (final_save == FINAL_SAVE_IF_CHANGED && dump_unsaved_changes());
    saves &= !server_is_loading;
    if (saves && journal_is_halted()) {
        log_write(LOG_WARNING, "No snapshot is saved, because a script was stopped between its writes");
        return false;
    }
    return (!saves || dump_save_now()) && !error;
}

void info_persistence(struct info *info)
{
    info_number(info, "loading", server_is_loading);
    info_number(info, "async_loading", 0);
    dump_info(info);
    load_info(info);
    aof_info(info);
}
