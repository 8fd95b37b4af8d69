/* A rewrite lists a new increment, switches to it at the place of a snapshot, and, once that snapshot is on
 * disk as the new base, drops all that came before. At every step the manifest lists a whole history.
 *
 * When the file is turned on, the old files are not the past of the present data. So the new increment is a
 * draft until the base is there, and the manifest changes only once. */
#include "server/persistence/aof.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "server/config.h"
#include "server/persistence/aof_file.h"
#include "server/persistence/dump.h"
#include "server/persistence/job.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/errand.h"
#include "storage/base/log.h"

enum rewrite_kind {
    REWRITE_ONGOING,
    REWRITE_FIRST,
    REWRITE_BASE_ONLY /* BGREWRITEAOF while the file is off. */
};

struct manifest aof_manifest = {.directory = -1};

static struct {
    atomic_bool is_wanted; /* The setting, for other threads. */
    bool is_complete;
    bool is_scheduled;
    uint64_t rewrites;
    uint64_t base_bytes; /* The size of all parts when the journal was at `base_offset`. */
    uint64_t base_offset;
} aof;

/* The rewriting thread's, and its errands'. */
static struct {
    enum rewrite_kind kind;
    struct aof_switch change;
    bool has_switched;
    bool has_unused_increment; /* An earlier attempt listed one, and failed before the switch. */
    uint64_t base_bytes;
    int error;
} rewrite;

static void run_rewrite(void);

static void switch_file(struct call *call)
{
    dump_note_rewrite_began();
    rewrite.has_switched = rewrite.kind != REWRITE_BASE_ONLY;
    if (rewrite.has_switched)
        aof_file_switch(call, &rewrite.change);
}

static struct job job = {"rewrite", run_rewrite, {.is_aof_base = true}, switch_file, .last_seconds = -1};

int aof_claim(void)
{
    static int claim = -1;
    struct buffer path = {};
    buffer_printf(&path, "%s/%s%c", config.appenddirname, config.appendfilename, '\0');
    if (claim >= 0)
        close(claim);
    claim = file_claim(path.data);
    int error = claim < 0 ? errno : 0;
    buffer_free(&path);
    return error;
}

/* Opens the last increment for the switch, or else lists and opens a new one. */
static int open_increment(bool reuse)
{
    const struct manifest_part *last = reuse ? manifest_last_increment(&aof_manifest) : nullptr;
    struct manifest_part part = last ? *last : manifest_next_part(&aof_manifest, PART_INCREMENT);
    int fd = openat(aof_manifest.directory, part.name, O_WRONLY | O_CLOEXEC | (last ? 0 : O_CREAT | O_TRUNC),
                    FILE_MODE);
    if (fd < 0)
        return errno;
    int error = last ? 0 : manifest_append(&aof_manifest, &part);
    if (error)
        close(fd);
    rewrite.change.fd = error ? -1 : fd;
    return error;
}

int aof_list_increment(void)
{
    int error = open_increment(false);
    if (!error)
        close(rewrite.change.fd);
    return error;
}

static int await_switch(void)
{
    while (sem_wait(&rewrite.change.done) != 0)
        continue;
    return rewrite.change.error;
}

static void resume(struct call *call, void *bytes)
{
    aof.is_wanted = true;
    aof.is_complete = true;
    aof.base_bytes = *(uint64_t *)bytes;
    aof_file_configure(false);
    aof_file_switch(call, &rewrite.change);
}

int aof_resume(void)
{
    int error = open_increment(true);
    if (error)
        return error;
    errand_run(resume, &(uint64_t){manifest_totals(&aof_manifest).bytes});
    await_switch();
    aof_file_confirm(&rewrite.change);
    return 0;
}

/* The working directory, or the files in it, may have changed while the file was off. */
static int reopen_directory(void)
{
    int error = aof_claim();
    struct buffer cause = {};
    if (!error && !manifest_read(&aof_manifest, &cause)) {
        log_write(LOG_WARNING, "Cannot read %.*s", SLICE_ARGS(cause));
        error = EINVAL;
    }
    buffer_free(&cause);
    return error ? error : manifest_make_directory(&aof_manifest);
}

static int prepare_files(struct draft *increment)
{
    if (rewrite.kind == REWRITE_ONGOING) {
        int error = open_increment(rewrite.has_unused_increment);
        rewrite.has_unused_increment |= !error;
        return error;
    }
    rewrite.has_unused_increment = false;
    int error = reopen_directory();
    if (error || rewrite.kind == REWRITE_BASE_ONLY)
        return error;
    error = draft_open(increment, aof_manifest.directory, "increment", config.appendfilename);
    if (error)
        return error;
    rewrite.change.fd = fcntl(increment->fd, F_DUPFD_CLOEXEC, 0);
    return rewrite.change.fd < 0 ? errno : 0;
}

static int commit_files(struct draft *base, struct draft *increment)
{
    struct manifest_part parts[2] = {manifest_next_part(&aof_manifest, PART_BASE)};
    int error = draft_commit(base, parts[0].name);
    if (rewrite.kind == REWRITE_ONGOING) {
        parts[1] = *manifest_last_increment(&aof_manifest);
    } else if (rewrite.kind == REWRITE_FIRST && !error) {
        parts[1] = manifest_next_part(&aof_manifest, PART_INCREMENT);
        error = draft_commit(increment, parts[1].name);
    }
    return error ? error : manifest_replace(&aof_manifest, parts, rewrite.kind == REWRITE_BASE_ONLY ? 1 : 2);
}

static void end_rewrite(struct call *call, void *)
{
    int error = job.is_cancelled ? ECANCELED : rewrite.error;
    job_end(&job, error);
    if (error == ECANCELED) {
        log_write(LOG_NOTICE, "The rewrite of the append-only file was cancelled");
    } else if (error) {
        log_write(LOG_WARNING, "The rewrite of the append-only file failed: %s", file_error_text(error));
    } else {
        log_write(LOG_NOTICE, "Background AOF rewrite finished successfully");
        aof.base_bytes = rewrite.base_bytes;
        aof.base_offset = rewrite.change.offset;
        aof.is_complete = rewrite.kind != REWRITE_BASE_ONLY;
        if (aof.is_complete)
            aof_file_confirm(&rewrite.change);
    }
    if (error && rewrite.kind == REWRITE_FIRST)
        aof_file_stop(call);
    persistence_review(call, nullptr);
}

static void run_rewrite(void)
{
    struct draft base = {.fd = -1}, increment = {.fd = -1};
    rewrite.change.fd = -1;
    rewrite.has_switched = false;
    int error = prepare_files(&increment);
    error = error ? error : job_write_snapshot(&job, &base, aof_manifest.directory, config.appendfilename);
    if (rewrite.has_switched) {
        int switch_error = await_switch();
        rewrite.has_unused_increment = switch_error != 0;
        error = error ? error : switch_error;
    } else if (rewrite.change.fd >= 0) {
        close(rewrite.change.fd);
    }
    error = error ? error : commit_files(&base, &increment);
    if (!error && rewrite.kind != REWRITE_ONGOING)
        error = dump_note_covered();
    rewrite.base_bytes = base.size;
    rewrite.error = error;
    draft_close(&base);
    draft_close(&increment);
    errand_run(end_rewrite, nullptr);
}

static uint64_t current_bytes(void)
{
    return aof.base_bytes + (aof.is_complete ? aof_file_committed() - aof.base_offset : 0);
}

static bool has_outgrown_base(void)
{
    uint64_t bytes = current_bytes(), base = aof.base_bytes ? aof.base_bytes : 1;
    return config.auto_aof_rewrite_percentage && bytes > (uint64_t)config.auto_aof_rewrite_min_size &&
           (bytes - aof.base_bytes) * 100 / base >= (uint64_t)config.auto_aof_rewrite_percentage;
}

static bool rewrite_is_due(void)
{
    if (job.is_running)
        return false;
    return aof.is_scheduled || (config.appendonly && job_may_retry(&job) &&
                                (!aof.is_complete || aof_file_needs_rewrite() || has_outgrown_base()));
}

bool aof_has_due_work(bool may_rewrite)
{
    return aof.is_wanted != config.appendonly || (may_rewrite && rewrite_is_due());
}

static void turn_off(struct call *call)
{
    job_cancel(&job);
    aof_file_stop(call);
    aof.is_complete = false;
}

void aof_do_due_work(struct call *call, bool may_rewrite)
{
    if (aof.is_wanted && !config.appendonly) {
        turn_off(call);
        aof.is_scheduled = false;
    }
    aof.is_wanted = config.appendonly;
    if (!may_rewrite || !rewrite_is_due())
        return;
    rewrite.kind = aof.is_complete ? REWRITE_ONGOING : config.appendonly ? REWRITE_FIRST : REWRITE_BASE_ONLY;
    aof.is_scheduled = false;
    if (job_start(&job)) {
        aof.rewrites++;
        log_write(LOG_NOTICE, "Background append only file rewriting started");
    }
}

void persistence_data_replaced(struct call *call)
{
    turn_off(call);
    dump_count_change();
    persistence_review(call, nullptr);
}

void aof_schedule_rewrite(void)
{
    aof.is_scheduled = true;
}

bool aof_is_rewriting(void)
{
    return job.is_running;
}

void aof_cancel_rewrite(void)
{
    job_cancel(&job);
}

bool aof_is_on(void)
{
    return aof.is_wanted;
}

bool aof_is_complete(void)
{
    return aof.is_complete;
}

void aof_info(struct info *info)
{
    bool is_scheduled =
        aof.is_scheduled || (config.appendonly && !aof.is_complete && !job.is_running && !server_is_loading);
    info_number(info, "aof_enabled", config.appendonly);
    info_number(info, "aof_rewrite_in_progress", job.is_running);
    info_number(info, "aof_rewrite_scheduled", is_scheduled);
    info_field(info, "aof_last_rewrite_time_sec", "%" PRId64, job.last_seconds);
    info_field(info, "aof_current_rewrite_time_sec", "%" PRId64, job_seconds_so_far(&job));
    info_field(info, "aof_last_bgrewrite_status", "%s", job.failures ? "err" : "ok");
    info_number(info, "aof_rewrites", aof.rewrites);
    info_number(info, "aof_rewrites_consecutive_failures", job.failures);
    info_field(info, "aof_last_write_status", "%s", aof_file_error() ? "err" : "ok");
    info_number(info, "aof_last_cow_size", 0);
    if (!config.appendonly)
        return;
    info_number(info, "aof_current_size", current_bytes() + aof_file_buffered_bytes());
    info_number(info, "aof_base_size", aof.base_bytes);
    info_number(info, "aof_pending_rewrite", is_scheduled);
    info_number(info, "aof_buffer_length", aof_file_buffered_bytes());
}
