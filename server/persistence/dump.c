#include "server/persistence/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "server/config.h"
#include "server/persistence/aof.h"
#include "server/persistence/aof_file.h"
#include "server/persistence/job.h"
#include "server/persistence/lineage.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/errand.h"
#include "server/stats.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

/* Where a save goes, as the settings were when it started. */
struct target {
    int directory;
    char name[FILE_NAME_BYTES];
    uint64_t changes;
    enum lineage lineage; /* LINEAGE_UNKNOWN if the data has nothing to do with an append-only file. */
};

static struct {
    _Atomic int64_t last_save_s;
    _Atomic int64_t last_save_steady_us; /* For the rules, which a jump of the wall clock must not put off. */
    atomic_bool stops_writes;
    uint64_t saved_changes;
    uint64_t extra_changes;
    uint64_t saves;
    bool is_scheduled;
    bool follows_aof;
} dump;

static void note_save_time(void)
{
    dump.last_save_s = clock_unix_ms() / 1000;
    dump.last_save_steady_us = clock_steady_us();
}

/* Guards replacing the file and its lineage, and what follows. */
static pthread_mutex_t replacing = PTHREAD_MUTEX_INITIALIZER;
static char current_name[FILE_NAME_BYTES];
static unsigned aof_generation; /* Counts the times that the append-only file was made anew. */
static bool is_beyond_rewrite;  /* The snapshot has changes that the running rewrite will never have. */

static struct target background;
static unsigned background_generation;
static int background_error;

static uint64_t all_changes(void)
{
    return stats_total().changes + dump.extra_changes;
}

static void describe_data(struct target *target)
{
    dump.follows_aof |= aof_is_complete();
    target->changes = all_changes();
    target->lineage = aof_is_complete()  ? LINEAGE_COVERED
                      : dump.follows_aof ? LINEAGE_SUCCEEDS
                                         : LINEAGE_UNKNOWN;
}

static void note_beginning(struct call *)
{
    describe_data(&background);
    pthread_mutex_lock(&replacing);
    background_generation = aof_generation;
    pthread_mutex_unlock(&replacing);
}

static void run_save(void);
static struct job job = {"bgsave", run_save, .began = note_beginning, .last_seconds = -1};

int dump_claim(void)
{
    static int claim = -1;
    if (claim >= 0)
        close(claim);
    claim = file_claim(config.dbfilename);
    return claim < 0 ? errno : 0;
}

static int open_target(struct target *target)
{
    snprintf(target->name, sizeof target->name, "%s", config.dbfilename);
    target->directory = file_open_working_directory();
    return target->directory < 0 ? errno : dump_claim();
}

/* With `replacing` held. Does nothing if there is no append-only file beside the snapshot. */
static int record_lineage(int directory, const char *name, enum lineage lineage, const char *replaced_name)
{
    int aof_directory = openat(directory, config.appenddirname, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (aof_directory < 0)
        return 0;
    int error = lineage_record(aof_directory, lineage_fingerprint(directory, name), lineage,
                               lineage_fingerprint(directory, replaced_name));
    close(aof_directory);
    return error;
}

/* Both snapshots are listed while one replaces the other. Afterwards the old one is a stranger again, so that
 * restoring it from a backup is noticed. */
static int replace_file(const struct target *target, struct draft *draft)
{
    if (target->lineage == LINEAGE_UNKNOWN)
        return draft_commit(draft, target->name);
    int error = record_lineage(target->directory, draft->name, target->lineage, target->name);
    error = error ? error : draft_commit(draft, target->name);
    return error ? error : record_lineage(target->directory, target->name, target->lineage, target->name);
}

void dump_note_rewrite_began(void)
{
    pthread_mutex_lock(&replacing);
    is_beyond_rewrite = false;
    pthread_mutex_unlock(&replacing);
}

int dump_note_covered(void)
{
    pthread_mutex_lock(&replacing);
    aof_generation++;
    int error = is_beyond_rewrite ? 0 : record_lineage(AT_FDCWD, current_name, LINEAGE_COVERED, current_name);
    pthread_mutex_unlock(&replacing);
    return error;
}

static void note_outcome(const struct target *target, int error)
{
    if (error == ECANCELED) {
        log_write(LOG_NOTICE, "The background save was cancelled");
    } else if (error) {
        log_write(LOG_WARNING, "Cannot save %s: %s", target->name, file_error_text(error));
    } else {
        log_write(LOG_NOTICE, "DB saved on disk");
        if (target->changes > dump.saved_changes)
            dump.saved_changes = target->changes;
        note_save_time();
        job.failures = 0;
    }
    if (target->directory >= 0)
        close(target->directory);
    dump_configure();
}

bool dump_save_now(void)
{
    job_cancel(&job);
    dump.saves++;
    struct target target;
    struct draft draft = {.fd = -1};
    describe_data(&target);
    int error = open_target(&target);
    error = error ? error : draft_open(&draft, target.directory, "save", target.name);
    error =
        error ? error
              : snapshot_write_now(&(struct snapshot_options){}, (struct snapshot_sink){draft_write, &draft});
    error = error ? error : draft_sync(&draft);
    pthread_mutex_lock(&replacing);
    is_beyond_rewrite |= !error && !aof_file_is_on();
    error = error ? error : replace_file(&target, &draft);
    pthread_mutex_unlock(&replacing);
    draft_close(&draft);
    note_outcome(&target, error);
    return !error;
}

static void end_save(struct call *call, void *)
{
    job_end(&job, background_error);
    note_outcome(&background, background_error);
    if (!background_error)
        log_write(LOG_NOTICE, "Background saving terminated with success");
    persistence_review(call, nullptr);
}

static void run_save(void)
{
    struct draft draft;
    int error = job_write_snapshot(&job, &draft, background.directory, background.name);
    pthread_mutex_lock(&replacing);
    if (background_generation != aof_generation)
        background.lineage = LINEAGE_COVERED;
    /* A later save may have replaced the file meanwhile. */
    error = job.is_cancelled ? ECANCELED : error;
    background_error = error ? error : replace_file(&background, &draft);
    pthread_mutex_unlock(&replacing);
    draft_close(&draft);
    errand_run(end_save, nullptr);
}

bool dump_start_saving(struct call *call)
{
    dump.is_scheduled = false;
    int error = open_target(&background);
    if (!error && !job_start(&job))
        error = ECANCELED;
    if (error) {
        job_end(&job, error);
        note_outcome(&background, error);
        return false;
    }
    dump.saves++;
    log_write(LOG_NOTICE, "Background saving started");
    job_begin_snapshot(call, &job);
    return true;
}

/* The fewest changes that some rule wants by now, or UINT64_MAX. A failed save is retried after one. */
static uint64_t changes_wanted(void)
{
    uint64_t fewest = UINT64_MAX;
    int64_t elapsed_s = (clock_steady_us() - dump.last_save_steady_us) / 1000000;
    for (size_t i = 0; i < config.save_rule_count; i++) {
        const struct save_rule *rule = &config.save_rules[i];
        if (elapsed_s >= rule->seconds && (uint64_t)rule->changes < fewest)
            fewest = (uint64_t)rule->changes;
    }
    return dump.stops_writes ? 0 : fewest;
}

bool dump_may_be_due(void)
{
    return !job.is_running && (dump.is_scheduled || (job_may_retry(&job) && changes_wanted() != UINT64_MAX));
}

void dump_do_due_work(struct call *call)
{
    if (dump_may_be_due() && (dump.is_scheduled || dump_unsaved_changes() >= changes_wanted()))
        dump_start_saving(call);
}

void dump_schedule(void)
{
    dump.is_scheduled = true;
}

bool dump_is_saving(void)
{
    return job.is_running;
}

void dump_cancel(void)
{
    job_cancel(&job);
}

void dump_note_loaded(bool follows_aof)
{
    dump.follows_aof = follows_aof;
    dump.saved_changes = all_changes();
    note_save_time();
}

void dump_count_change(void)
{
    dump.extra_changes++;
}

uint64_t dump_unsaved_changes(void)
{
    return all_changes() - dump.saved_changes;
}

int64_t dump_last_save_time(void)
{
    return dump.last_save_s;
}

bool dump_stops_writes(void)
{
    return dump.stops_writes;
}

void dump_configure(void)
{
    dump.follows_aof |= aof_is_complete();
    dump.stops_writes = job.failures && config.save_rule_count && config.stop_writes_on_bgsave_error;
    if (strcmp(current_name, config.dbfilename) == 0)
        return;
    pthread_mutex_lock(&replacing);
    snprintf(current_name, sizeof current_name, "%s", config.dbfilename);
    pthread_mutex_unlock(&replacing);
}

void dump_info(struct info *info)
{
    info_number(info, "rdb_changes_since_last_save", dump_unsaved_changes());
    info_number(info, "rdb_bgsave_in_progress", job.is_running || dump.is_scheduled);
    info_number(info, "rdb_last_save_time", (uint64_t)dump.last_save_s);
    info_field(info, "rdb_last_bgsave_status", "%s", job.failures ? "err" : "ok");
    info_field(info, "rdb_last_bgsave_time_sec", "%" PRId64, job.last_seconds);
    info_field(info, "rdb_current_bgsave_time_sec", "%" PRId64, job_seconds_so_far(&job));
    info_number(info, "rdb_saves", dump.saves);
    info_number(info, "rdb_saves_consecutive_failures", job.failures);
    info_number(info, "rdb_last_cow_size", 0);
}
