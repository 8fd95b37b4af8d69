#include "server/persistence/load.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/config.h"
#include "server/lifecycle.h"
#include "server/persistence/aof_scan.h"
#include "server/persistence/applier.h"
#include "server/persistence/persistence.h"
#include "server/persistence/rdb_load.h"
#include "server/pipeline/errand.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

enum { FEED_BYTES = 256 * 1024, LOG_INTERVAL_US = 2000000 };

static struct {
    _Atomic int64_t started_ms;
    _Atomic uint64_t total_bytes;
    _Atomic uint64_t loaded_bytes;
    _Atomic uint64_t keys_loaded;
    _Atomic uint64_t keys_expired;
} progress;

struct input {
    struct load *load;
    int directory;
    const char *name;
    char path[2 * FILE_NAME_BYTES]; /* For messages. */
    int fd;
    size_t size;
    size_t offset; /* Where its commands start. */
};

void load_begin(struct load *load, struct call *call)
{
    *load = (struct load){call, config.rdbchecksum, config.aof_load_truncated,
                          (uint64_t)config.aof_load_corrupt_tail_max_size, .logged_us = clock_steady_us()};
    load_note_start();
    load_note_bytes(0);
}

void load_note_start(void)
{
    progress.started_ms = clock_unix_ms();
}

void load_note_bytes(uint64_t bytes)
{
    progress.loaded_bytes = bytes;
}

void load_expect(uint64_t bytes)
{
    progress.total_bytes = bytes;
}

static bool fail(struct input *input, size_t offset, const char *cause)
{
    buffer_printf(&input->load->error, "%s at offset %zu: %s", input->path, offset, cause);
    return false;
}

/* Returns false if the load should be given up. */
static bool report_progress(void *context, uint64_t bytes)
{
    struct input *input = context;
    struct load *load = input->load;
    load_note_bytes(load->bytes_before + bytes);
    int64_t now_us = clock_steady_us();
    if (now_us - load->logged_us >= LOG_INTERVAL_US) {
        load->logged_us = now_us;
        log_write(LOG_NOTICE, "Loading %s: %" PRIu64 " of %zu MB", input->path, bytes >> 20,
                  input->size >> 20);
    }
    return !server_is_stopping();
}

static bool open_input(struct input *input, struct load *load, int directory, const char *name)
{
    *input = (struct input){load, directory, name};
    bool is_part = directory != AT_FDCWD;
    snprintf(input->path, sizeof input->path, "%s%s%s", is_part ? config.appenddirname : "",
             is_part ? "/" : "", name);
    input->size = file_facts(directory, name).size;
    input->fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    return input->fd >= 0 || fail(input, 0, strerror(errno));
}

static void close_input(struct input *input)
{
    input->load->bytes_before += input->size;
    close(input->fd);
}

/* Snapshots. */

struct installation {
    struct rdb_dataset dataset;
    struct buffer error;
    bool succeeded;
};

static void install(struct call *call, void *context)
{
    struct installation *installation = context;
    installation->succeeded = rdb_dataset_install(&installation->dataset, call, &installation->error);
}

static ssize_t read_input(void *context, char *to, size_t len)
{
    return read(((struct input *)context)->fd, to, len);
}

static bool load_rdb(struct input *input, bool keep_expired)
{
    struct load *load = input->load;
    struct rdb_source source = {read_input,
                                report_progress,
                                input,
                                .size = input->size,
                                .drop_before_ms = keep_expired ? 0 : clock_unix_ms(),
                                .skip_checksum = !load->checks_sums};
    struct installation installation = {};
    if (rdb_load(&source, &installation.dataset, &installation.error)) {
        if (load->call)
            install(load->call, &installation);
        else
            errand_run(install, &installation);
    }
    if (!installation.succeeded)
        buffer_printf(&load->error, "%s %.*s", input->path, SLICE_ARGS(installation.error));
    input->offset = installation.dataset.consumed;
    progress.keys_loaded = installation.dataset.keys_loaded;
    progress.keys_expired = installation.dataset.keys_expired;
    rdb_dataset_free(&installation.dataset);
    buffer_free(&installation.error);
    return installation.succeeded;
}

bool load_snapshot(struct load *load, const char *name, bool keep_expired)
{
    struct input input;
    if (!open_input(&input, load, AT_FDCWD, name))
        return false;
    bool loaded = load_rdb(&input, keep_expired);
    close_input(&input);
    return loaded;
}

/* Commands. */

/* A frozen call cannot wait for an applier, so it runs the commands itself. */
static enum scan_status run_here(struct call *call, struct aof_scan *scan)
{
    struct call outer = *call;
    struct reply unread = {.protocol = 2};
    outer.db = 0;
    enum scan_status status;
    while ((status = aof_scan_next(scan)) == SCAN_COMMAND) {
        int64_t db;
        if (!scan->command || scan->command->flags & CMD_UNQUEUED)
            continue;
        if (strcmp(scan->command->name, "select") == 0 && int_parse(scan->arguments.items[1], &db))
            outer.db = (int)db;
        else
            call_nested(&outer, scan->command, scan->arguments.items, (int)scan->arguments.count, &unread,
                        CALL_REPLAYED);
        output_clear(&unread.output);
    }
    output_free(&unread.output);
    return status;
}

struct feeder {
    struct input *input;
    struct applier *applier;
    size_t offset; /* All before this has been fed or passed over. */
    uint64_t fed_bytes;
};

static bool feed_up_to(struct feeder *feeder, const struct aof_scan *scan, size_t end)
{
    size_t start = feeder->offset;
    if (end <= start)
        return true;
    feeder->offset = end;
    feeder->fed_bytes += end - start;
    bool fed = applier_feed(feeder->applier, (struct slice){scan->bytes.data + start, end - start});
    /* The mapping would otherwise count as the server's memory. */
    size_t page = (size_t)getpagesize(), from = start / page * page;
    madvise((char *)scan->bytes.data + from, (end - from) / page * page, MADV_DONTNEED);
    return fed && report_progress(feeder->input, end);
}

/* The applier drops a transaction that does not end. */
static enum scan_status run_in_applier(struct input *input, struct aof_scan *scan)
{
    struct feeder feeder = {input, applier_open(0), scan->offset};
    enum scan_status status = SCAN_COMMAND;
    bool goes_on = feeder.applier;
    uint64_t whole_bytes = 0;
    for (size_t start = scan->offset; goes_on && (status = aof_scan_next(scan)) == SCAN_COMMAND;
         start = scan->offset) {
        if (unlikely(!scan->command)) {
            goes_on = feed_up_to(&feeder, scan, start);
            feeder.offset = scan->offset;
        } else if (scan->offset - feeder.offset >= FEED_BYTES) {
            goes_on = feed_up_to(&feeder, scan, scan->offset);
        }
        if (!scan->in_transaction)
            whole_bytes = feeder.fed_bytes + (scan->offset - feeder.offset);
    }
    goes_on = goes_on && feed_up_to(&feeder, scan, scan->whole);
    if (feeder.applier && applier_close(feeder.applier).bytes == whole_bytes && goes_on)
        return status;
    snprintf(scan->cause, sizeof scan->cause, "the replay was interrupted");
    return SCAN_UNFIT;
}

/* What is cut off is kept beside the file, in case it was damage that only looked like a torn tail. */
static bool cut_tail(struct input *input, const struct aof_scan *scan)
{
    struct slice tail = {scan->bytes.data + scan->whole, scan->bytes.len - scan->whole};
    char copy[FILE_NAME_BYTES];
    snprintf(copy, sizeof copy, "cut-from-%s", config.appendfilename);
    int directory = input->directory == AT_FDCWD ? file_open_working_directory() : dup(input->directory);
    bool is_kept = file_replace(directory, copy, tail) == 0;
    close(directory);

    int fd = openat(input->directory, input->name, O_WRONLY | O_CLOEXEC);
    int error = fd >= 0 && ftruncate(fd, (off_t)scan->whole) == 0 && fdatasync(fd) == 0 ? 0 : errno;
    if (fd >= 0)
        close(fd);
    if (error)
        return fail(input, scan->whole, strerror(error));
    log_write(LOG_WARNING,
              "%s was cut back to offset %zu, where its last whole command or transaction ends; "
              "the %zu bytes after that %s%s",
              input->path, scan->whole, tail.len, is_kept ? "are kept in " : "are lost", is_kept ? copy : "");
    return true;
}

static bool judge(struct input *input, const struct aof_scan *scan, enum scan_status status, bool is_last)
{
    const struct load *load = input->load;
    bool may_cut = is_last && !load->call;
    switch (status) {
    case SCAN_END:
        return true;
    case SCAN_TORN:
        if (may_cut && load->cuts_torn_tail)
            return cut_tail(input, scan);
        return fail(input, scan->whole,
                    may_cut ? "it ends inside a command or transaction, and aof-load-truncated is no"
                            : "it ends inside a command or transaction, and is not the last file");
    case SCAN_CORRUPT:
        if (may_cut && scan->bytes.len - scan->whole <= load->corrupt_tail_max_bytes)
            return cut_tail(input, scan);
        return fail(input, scan->offset, scan->cause);
    default:
        return fail(input, scan->offset, scan->cause);
    }
}

static bool load_commands(struct input *input, bool is_last)
{
    if (input->offset >= input->size)
        return true;
    char *bytes = mmap(nullptr, input->size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (bytes == MAP_FAILED)
        return fail(input, input->offset, strerror(errno));
    madvise(bytes, input->size, MADV_SEQUENTIAL);
    struct aof_scan scan = {{bytes, input->size}, input->offset, input->offset};
    enum scan_status status =
        input->load->call ? run_here(input->load->call, &scan) : run_in_applier(input, &scan);
    bool loaded = judge(input, &scan, status, is_last);
    mem_free(scan.arguments.items);
    munmap(bytes, input->size);
    return loaded;
}

static bool starts_with_rdb(const struct input *input)
{
    char magic[5];
    return pread(input->fd, magic, sizeof magic, 0) == sizeof magic &&
           (memcmp(magic, "REDIS", sizeof magic) == 0 || memcmp(magic, "VALKE", sizeof magic) == 0);
}

/* A base has a snapshot, or commands, or, if it was once the only file, both. */
static bool load_part(struct load *load, int directory, const char *name, bool is_base, bool is_last)
{
    struct input input;
    if (!open_input(&input, load, directory, name))
        return false;
    bool loaded =
        (!is_base || !starts_with_rdb(&input) || load_rdb(&input, true)) && load_commands(&input, is_last);
    close_input(&input);
    return loaded;
}

bool load_single_aof(struct load *load, const char *name)
{
    return load_part(load, AT_FDCWD, name, true, true);
}

bool load_manifest(struct load *load, const struct manifest *manifest)
{
    /* A rewrite lists its increment before it is used, so the tail may be in an earlier one. */
    size_t last = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        if (manifest->parts[i].type == PART_INCREMENT &&
            file_facts(manifest->directory, manifest->parts[i].name).size)
            last = i;
    }
    bool has_increment = manifest_last_increment(manifest);
    for (size_t i = 0; i < manifest->count; i++) {
        const struct manifest_part *part = &manifest->parts[i];
        bool is_base = part->type == PART_BASE;
        if (part->type != PART_HISTORY && !load_part(load, manifest->directory, part->name, is_base,
                                                     i == last && !(is_base && has_increment)))
            return false;
    }
    return true;
}

void load_info(struct info *info)
{
    info_number(info, "rdb_last_load_keys_expired", progress.keys_expired);
    info_number(info, "rdb_last_load_keys_loaded", progress.keys_loaded);
    if (!server_is_loading)
        return;
    uint64_t total = progress.total_bytes, loaded = progress.loaded_bytes;
    double elapsed_s = (double)(clock_unix_ms() - progress.started_ms) / 1000;
    info_number(info, "loading_start_time", (uint64_t)progress.started_ms / 1000);
    info_number(info, "loading_total_bytes", total);
    info_number(info, "loading_loaded_bytes", loaded);
    info_field(info, "loading_loaded_perc", "%.2f", total ? 100.0 * (double)loaded / (double)total : 0);
    info_number(info, "loading_eta_seconds",
                loaded && total > loaded ? (uint64_t)(elapsed_s * (double)(total - loaded) / (double)loaded)
                                         : 1);
}
