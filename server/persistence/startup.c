#include "server/persistence/startup.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "server/config.h"
#include "server/lifecycle.h"
#include "server/persistence/aof.h"
#include "server/persistence/dump.h"
#include "server/persistence/job.h"
#include "server/persistence/lineage.h"
#include "server/persistence/load.h"
#include "server/persistence/persistence.h"
#include "server/persistence/settings.h"
#include "server/pipeline/errand.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

/* Clients wait in the listening socket's queue for a load of less than this, rather than get LOADING. */
enum { QUICK_LOAD_BYTES = 1 << 20 };

enum origin { FROM_NOTHING, FROM_SNAPSHOT, FROM_MANIFEST, FROM_SINGLE_AOF };

/* The loading thread's, and its errands'. */
static struct {
    struct load load;
    char dump_name[FILE_NAME_BYTES];
    bool appends;
    bool saves;

    struct file_facts dump;
    struct file_facts aof; /* Of all its parts together. */
    enum origin aof_origin;
    enum lineage lineage;
    enum origin origin;

    sem_t may_serve;
    atomic_bool has_failed;
} start;

static bool is_over;

static void run_load(void);
static struct job job = {"load", run_load};

static bool check(int error, const char *action, const char *name)
{
    if (error)
        buffer_printf(&start.load.error, "cannot %s %s: %s; choose another --dir, or use --appendonly no",
                      action, name, file_error_text(error));
    return !error;
}

/* An append-only file that is off does not stop the start, whatever state it is in. */
static bool find_files(void)
{
    start.dump = file_facts(AT_FDCWD, start.dump_name);
    if (!manifest_read(&aof_manifest, &start.load.error)) {
        if (start.appends)
            return false;
        log_write(LOG_WARNING, "The append-only file is passed over: %.*s", SLICE_ARGS(start.load.error));
        start.load.error.len = 0;
        aof_manifest.count = 0; /* The parts before the damage are not all of the data. */
    }
    if (aof_manifest.exists) {
        struct manifest_totals totals = manifest_totals(&aof_manifest);
        start.aof = (struct file_facts){true, totals.bytes, totals.modified_ns};
        start.aof_origin = FROM_MANIFEST;
        start.lineage = lineage_of(aof_manifest.directory, lineage_fingerprint(AT_FDCWD, start.dump_name));
        if (start.lineage == LINEAGE_SUCCEEDS && start.aof.modified_ns > start.dump.modified_ns)
            start.lineage = LINEAGE_UNKNOWN;
        return true;
    }
    start.aof = file_facts(AT_FDCWD, config.appendfilename);
    start.aof_origin = start.aof.exists ? FROM_SINGLE_AOF : FROM_NOTHING;
    if (start.appends && !start.aof.exists && manifest_directory_has_data(&aof_manifest)) {
        buffer_printf(&start.load.error,
                      "%s has data but no %s.manifest; restore that, or move the directory away",
                      config.appenddirname, config.appendfilename);
        return false;
    }
    return true;
}

static const char *aof_name(void)
{
    return start.aof_origin == FROM_MANIFEST ? config.appenddirname : config.appendfilename;
}

static void choose_without_aof(void)
{
    start.origin = start.dump.exists ? FROM_SNAPSHOT : FROM_NOTHING;
    if (start.aof.size == 0 || start.lineage == LINEAGE_SUCCEEDS)
        return;
    bool is_newer = start.dump.exists ? start.lineage == LINEAGE_COVERED
                                      : start.lineage != LINEAGE_FOREIGN && start.saves;
    /* A running server may be appending to it. */
    if (is_newer && aof_claim() == 0) {
        log_write(LOG_NOTICE, "appendonly is no, but %s has the latest data: it is loaded, and saved as %s",
                  aof_name(), start.dump_name);
        start.origin = FROM_MANIFEST;
        return;
    }
    log_write(LOG_WARNING, "The data in %s is not loaded, because appendonly is no", aof_name());
}

/* Redis loads its append-only file whenever that is on, and writes a snapshot too. */
static void set_snapshot_aside(void)
{
    char copy[FILE_NAME_BYTES + sizeof ".not-loaded"];
    snprintf(copy, sizeof copy, "%s.not-loaded", start.dump_name);
    unlink(copy);
    bool is_kept = link(start.dump_name, copy) == 0;
    log_write(LOG_WARNING, "%s is not loaded, because there is an append-only file in %s%s%s",
              start.dump_name, aof_name(), is_kept ? "; it is kept as " : "", is_kept ? copy : "");
}

static bool choose_with_aof(void)
{
    start.origin = start.aof_origin;
    if (!start.dump.exists || start.lineage == LINEAGE_COVERED)
        return true;
    if (start.aof.size == 0 || start.lineage == LINEAGE_SUCCEEDS) {
        start.origin = FROM_SNAPSHOT;
        return true;
    }
    if (start.lineage == LINEAGE_FOREIGN &&
        (config_mentions("appendonly") || start.dump.modified_ns < start.aof.modified_ns)) {
        set_snapshot_aside();
        return true;
    }
    buffer_printf(
        &start.load.error,
        "%s was not written together with the append-only file in %s, and either may have data that "
        "the other lacks. To load %s, move %s away; to load the append-only file, move %s away",
        start.dump_name, aof_name(), start.dump_name, aof_name(), start.dump_name);
    return false;
}

static bool load_origin(void)
{
    uint64_t bytes = start.origin == FROM_SNAPSHOT  ? start.dump.size
                     : start.origin == FROM_NOTHING ? 0
                                                    : start.aof.size;
    load_expect(bytes);
    if (bytes >= QUICK_LOAD_BYTES)
        sem_post(&start.may_serve);
    switch (start.origin) {
    case FROM_SNAPSHOT:
        /* It becomes the base, so its expired keys must go by way of the journal. */
        return load_snapshot(&start.load, start.dump_name, start.appends);
    case FROM_MANIFEST:
        return load_manifest(&start.load, &aof_manifest);
    case FROM_SINGLE_AOF:
        return load_single_aof(&start.load, config.appendfilename);
    default:
        return true;
    }
}

/* Makes the file that was loaded the base. It is copied, not linked, as a restore may overwrite a snapshot
 * in place. A stray base without a manifest would stop the next start, so the manifest comes first. */
static int adopt_as_base(const char *name)
{
    struct manifest_part base = manifest_next_part(&aof_manifest, PART_BASE);
    if (start.origin == FROM_SINGLE_AOF)
        snprintf(base.name, sizeof base.name, "%s", config.appendfilename);
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    struct draft draft;
    int error = draft_open(&draft, aof_manifest.directory, "rewrite", config.appendfilename);
    error = error ? error : file_copy(fd, draft_write, &draft);
    error = error ? error : draft_sync(&draft);
    if (!error && start.origin == FROM_SNAPSHOT && !aof_manifest.exists)
        error = aof_list_increment();
    error = error ? error : draft_commit(&draft, base.name);
    draft_close(&draft);
    close(fd);
    return error ? error : manifest_replace(&aof_manifest, &base, 1);
}

static int start_appending(void)
{
    int error = manifest_make_directory(&aof_manifest);
    if (!error && start.origin == FROM_SNAPSHOT)
        error = adopt_as_base(start.dump_name);
    if (!error && start.origin == FROM_SINGLE_AOF) {
        error = adopt_as_base(config.appendfilename);
        if (!error)
            unlink(config.appendfilename);
    }
    if (!error && (start.lineage == LINEAGE_FOREIGN || start.origin == FROM_SNAPSHOT))
        error = dump_note_covered();
    return error ? error : aof_resume();
}

/* Drafts that a crash left behind can be as large as the data. */
static void remove_drafts(void)
{
    if (start.saves) {
        draft_remove(AT_FDCWD, "save", start.dump_name);
        draft_remove(AT_FDCWD, "bgsave", start.dump_name);
    }
    if (start.appends) {
        draft_remove(aof_manifest.directory, "rewrite", config.appendfilename);
        draft_remove(aof_manifest.directory, "increment", config.appendfilename);
    }
}

static void end_loading(struct call *call, void *)
{
    bool is_from_aof = start.origin == FROM_MANIFEST || start.origin == FROM_SINGLE_AOF;
    dump_note_loaded(is_from_aof || start.lineage == LINEAGE_SUCCEEDS);
    if (is_from_aof && !start.appends && !dump_save_now()) {
        buffer_printf(&start.load.error, "the append-only file's data cannot be saved");
        return;
    }
    if (start.origin != FROM_NOTHING)
        log_write(LOG_NOTICE, "DB loaded from %s: %.3f seconds", is_from_aof ? "append only file" : "disk",
                  (double)(clock_steady_us() - job.started_ms * 1000) / 1e6);
    server_is_loading = false;
    is_over = true;
    persistence_review(call, nullptr);
}

static void run_load(void)
{
    bool loaded = (!start.appends || check(aof_claim(), "use", config.appenddirname)) && find_files();
    if (loaded && !start.appends)
        choose_without_aof();
    loaded = loaded && (!start.appends || choose_with_aof()) && load_origin() &&
             (!start.appends || check(start_appending(), "write to", config.appenddirname));
    if (loaded) {
        remove_drafts();
        errand_run(end_loading, nullptr);
    }

    if (start.load.error.len == 0) {
        log_write(LOG_NOTICE, "Ready to accept connections");
    } else if (!server_is_stopping()) {
        log_write(LOG_WARNING, "Cannot start: %.*s", SLICE_ARGS(start.load.error));
        start.has_failed = true;
        server_stop();
    }
    buffer_free(&start.load.error);
    sem_post(&start.may_serve);
}

static void begin_loading(struct call *, void *)
{
    server_is_loading = true;
    persistence_default_save_rules();
    dump_configure();
    dump_note_loaded(false);
    load_begin(&start.load, nullptr);
    snprintf(start.dump_name, sizeof start.dump_name, "%s", config.dbfilename);
    start.appends = config.appendonly;
    start.saves = config.save_rule_count > 0;

    int error = start.saves ? dump_claim() : 0;
    if (error)
        log_write(LOG_WARNING, "Cannot start: cannot use %s: %s", start.dump_name, file_error_text(error));
    if (error || !job_start(&job)) {
        start.has_failed = true;
        sem_post(&start.may_serve);
    }
}

bool startup_begin(void)
{
    sem_init(&start.may_serve, 0, 0);
    errand_run(begin_loading, nullptr);
    while (sem_wait(&start.may_serve) != 0)
        continue;
    return !start.has_failed;
}

bool startup_is_over(void)
{
    return is_over;
}

bool startup_has_failed(void)
{
    return start.has_failed;
}
