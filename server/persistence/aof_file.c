#include "server/persistence/aof_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "server/config.h"
#include "server/memory/exempt.h"
#include "server/persistence/files.h"
#include "server/persistence/journal.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/home.h"
#include "server/stats.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

/* Space is reserved ahead of the end. So a disk that fills up is noticed while the writes that were already
 * admitted still fit, and later ones get an error before they change anything. Reserving can wait long
 * behind other work on the disk, so it is left out while the disk has ample room. */
enum { RESERVE_MIN_BYTES = 512 * 1024, RESERVE_BYTES = 4 << 20, AMPLE_BYTES = 1 << 30 };

enum { SECOND_US = 1000000, RETRY_US = 100000 };

static struct {
    alignas(CACHE_LINE) pthread_mutex_t lock;
    struct output output;
    _Atomic uint64_t end; /* Changes under the lock. */
} pending = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

/* The lock guards all of it, and is taken before the one above. The atomic fields are read without it. */
static struct {
    alignas(CACHE_LINE) pthread_mutex_t lock;
    int fd;
    off_t size;
    off_t reserved; /* Or, on a roomy disk, where the next look at it is due. */
    bool is_on_roomy_disk;
    struct output writing;
    struct output_position writing_done;
    uint64_t writing_end;
    uint64_t written;
    int *old_fds; /* Only the syncing thread closes files, so it can use one without the lock. */
    size_t old_count;
    size_t old_capacity;
    unsigned sync_failures;

    alignas(CACHE_LINE) _Atomic uint64_t committed;
    _Atomic uint64_t synced;
    atomic_int write_error;
    atomic_int room_error;
    atomic_int sync_error;
    atomic_bool is_listed;
} file = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .fd = -1};

/* Threads that need a commit share one. If they queued for the file's lock instead, they would be woken one
 * by one, and those already served would wait behind the next commit too. */
static struct {
    alignas(CACHE_LINE) pthread_mutex_t lock;
    pthread_cond_t ended;
    atomic_bool has_leader; /* Changes under the lock. */
} group = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, PTHREAD_COND_INITIALIZER};

/* About as long as a small write takes. */
enum { GROUP_SPINS = 256 };

static atomic_bool is_on;
static atomic_int sync_policy;
static atomic_bool sync_is_requested;
static sem_t syncer_bell;

static size_t held_bytes(const struct output *output)
{
    return output->bytes.capacity + output->spliced_bytes;
}

static void append(const struct output *units, uint64_t end_offset)
{
    pthread_mutex_lock(&pending.lock);
    size_t held = held_bytes(&pending.output);
    output_append_range(&pending.output, units, (struct output_mark){}, output_mark(units));
    exempt_resize(held, held_bytes(&pending.output));
    atomic_store_explicit(&pending.end, end_offset, memory_order_release);
    pthread_mutex_unlock(&pending.lock);
}

static struct journal_consumer consumer = {append};

static void set_error(atomic_int *state, int error, const char *action)
{
    if (likely(*state == error))
        return;
    *state = error;
    if (error)
        log_write(LOG_WARNING, "Cannot %s the append-only file, so writes are refused: %s", action,
                  strerror(error));
    else
        log_write(LOG_NOTICE, "It is possible to %s the append-only file again", action);
}

static bool disk_has_ample_room(size_t bytes)
{
    struct statvfs disk;
    return fstatvfs(file.fd, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize >= bytes + AMPLE_BYTES;
}

static void reserve_room(size_t bytes)
{
    off_t end = file.size + (off_t)bytes;
    if (likely(end + RESERVE_MIN_BYTES <= file.reserved))
        return;
    file.is_on_roomy_disk = disk_has_ample_room(bytes);
    int error = 0;
    if (!file.is_on_roomy_disk &&
        fallocate(file.fd, FALLOC_FL_KEEP_SIZE, file.size, (off_t)bytes + RESERVE_BYTES) != 0)
        error = errno;
    /* Any other error means that this file system reserves nothing. */
    bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    if (!is_full)
        file.reserved = end + RESERVE_BYTES;
    set_error(&file.room_error, is_full ? error : 0, "reserve space for");
}

static void empty_writing(bool keeps_room)
{
    size_t held = held_bytes(&file.writing);
    if (keeps_room)
        output_rewind(&file.writing, (struct output_mark){});
    else
        output_free(&file.writing);
    exempt_resize(held, held_bytes(&file.writing));
    file.writing_done = (struct output_position){};
}

/* What was being written must have been emptied. */
static void take_pending(void)
{
    struct output spent = file.writing;
    pthread_mutex_lock(&pending.lock);
    file.writing = pending.output;
    file.writing_end = pending.end;
    pending.output = spent;
    pthread_mutex_unlock(&pending.lock);
}

/* A write that fails half way is taken up there later; until then the file has a torn tail. */
static bool write_all_pending(void)
{
    for (uint64_t target = pending.end; file.written < target; file.written = file.writing_end) {
        if (output_size(&file.writing) == 0)
            take_pending();
        size_t before = file.writing_done.total;
        reserve_room(output_size(&file.writing) - before);
        int error = file_write_output(file.fd, &file.writing, &file.writing_done);
        file.size += (off_t)(file.writing_done.total - before);
        set_error(&file.write_error, error, "write to");
        if (error)
            return false;
        empty_writing(exempt_may_keep(file.writing.bytes.capacity));
    }
    return true;
}

static void note_sync(int error, uint64_t offset)
{
    if (error) {
        file.sync_failures++;
        set_error(&file.sync_error, error, "sync");
    } else if (!file.sync_error && offset > file.synced) {
        file.synced = offset;
    }
}

static int sync_descriptor(int fd)
{
    return fdatasync(fd) == 0 ? 0 : errno;
}

/* With the lock held. */
static void commit(void)
{
    write_all_pending();
    bool must_sync = sync_policy == FSYNC_ALWAYS;
    if (must_sync && file.committed < file.written && !file.sync_error)
        note_sync(sync_descriptor(file.fd), file.written);
    if (!must_sync || !file.sync_error)
        atomic_store_explicit(&file.committed, file.written, memory_order_release);
}

/* After a failure it is the syncing thread that tries again. */
static bool awaits_commit(uint64_t offset)
{
    return file.committed < offset && !file.write_error;
}

/* Waits while another thread commits. Returns true if this one must then make the next commit. */
static bool join_group(uint64_t offset)
{
    for (unsigned spin = 0; spin < GROUP_SPINS && group.has_leader && awaits_commit(offset); spin++)
        spin_pause();
    pthread_mutex_lock(&group.lock);
    while (group.has_leader && awaits_commit(offset))
        pthread_cond_wait(&group.ended, &group.lock);
    bool leads = !group.has_leader && awaits_commit(offset);
    if (leads)
        group.has_leader = true;
    pthread_mutex_unlock(&group.lock);
    return leads;
}

static void lead_group(uint64_t offset)
{
    pthread_mutex_lock(&file.lock);
    if (awaits_commit(offset))
        commit();
    pthread_mutex_unlock(&file.lock);

    pthread_mutex_lock(&group.lock);
    group.has_leader = false;
    pthread_mutex_unlock(&group.lock);
    pthread_cond_broadcast(&group.ended);
}

bool aof_file_commit(void)
{
    uint64_t target = atomic_load_explicit(&pending.end, memory_order_acquire);
    if (awaits_commit(target) && join_group(target)) {
        lead_group(target);
        counters.aof_commits++;
    }
    return file.committed >= target && !journal_is_halted();
}

uint64_t aof_file_committed(void)
{
    return file.committed;
}

/* Old files come first, so that a power cut leaves no gap. */
static void sync_files(bool current_too)
{
    pthread_mutex_lock(&file.lock);
    if (file.fd >= 0 && (file.write_error || file.room_error)) {
        commit();
        reserve_room(0);
    }
    /* Other files can fill the disk while this one hardly grows. */
    if (file.fd >= 0 && file.is_on_roomy_disk) {
        file.reserved = 0;
        reserve_room(0);
    }
    int *old_fds = file.old_fds;
    size_t old_count = file.old_count;
    file.old_fds = nullptr;
    file.old_count = file.old_capacity = 0;
    int fd = file.fd;
    uint64_t offset = file.written;
    pthread_mutex_unlock(&file.lock);

    int error = 0;
    for (size_t i = 0; i < old_count; i++) {
        error = error ? error : sync_descriptor(old_fds[i]);
        close(old_fds[i]);
    }
    mem_free(old_fds);
    bool is_due = current_too && fd >= 0 && offset > file.synced && !file.sync_error;
    if (is_due && !error)
        error = sync_descriptor(fd);
    if (is_due || error) {
        pthread_mutex_lock(&file.lock);
        if (file.fd >= 0)
            note_sync(error, offset);
        pthread_mutex_unlock(&file.lock);
    }
}

static void *run_syncer(void *)
{
    pthread_setname_np(pthread_self(), "aof-sync");
    for (;;) {
        int64_t started_us = clock_steady_us();
        bool was_requested = atomic_exchange(&sync_is_requested, false);
        if (was_requested)
            aof_file_commit();
        uint64_t synced_before = file.synced;
        sync_files(was_requested || sync_policy != FSYNC_NO);
        if (was_requested || file.synced != synced_before)
            homes_ring_all();

        /* A write that just missed this sync should be on disk within a second, when the next has ended. */
        int64_t now_us = clock_steady_us();
        int64_t wait_us = SECOND_US - 2 * (now_us - started_us);
        int64_t until_us = clock_steady_us() + (aof_file_error() || wait_us < RETRY_US ? RETRY_US : wait_us);
        sem_clockwait(&syncer_bell, CLOCK_MONOTONIC,
                      &(struct timespec){until_us / SECOND_US, until_us % SECOND_US * 1000});
    }
    return nullptr;
}

static void start_syncer(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, run_syncer, nullptr) == 0);
    pthread_detach(thread);
}

[[gnu::constructor]] static void set_up_bell(void)
{
    sem_init(&syncer_bell, 0, 0);
}

void aof_request_sync(void)
{
    if (!atomic_exchange(&sync_is_requested, true))
        sem_post(&syncer_bell);
}

/* Truncating a file to its own size gives back the space reserved beyond it. */
static void release_room(void)
{
    if (!file.is_on_roomy_disk && file.reserved > file.size && ftruncate(file.fd, file.size) != 0)
        log_write(LOG_VERBOSE, "Cannot release the append-only file's spare space: %s", strerror(errno));
    file.reserved = 0;
}

static void retire_file(void)
{
    release_room();
    ARRAY_RESERVE(file.old_fds, file.old_capacity, file.old_count + 1);
    file.old_fds[file.old_count++] = file.fd;
    file.fd = -1;
    sem_post(&syncer_bell);
}

/* Forgets whatever has not been written. */
static void restart_at(uint64_t offset)
{
    empty_writing(false);
    take_pending();
    empty_writing(false);
    file.committed = file.written = offset;
    pending.end = offset;
    file.write_error = file.room_error = file.sync_error = 0;
    file.is_listed = false;
}

static void reach_switch(void *context)
{
    struct aof_switch *change = context;
    pthread_mutex_lock(&file.lock);
    if (file.fd < 0)
        restart_at(journal_offset());
    else
        commit();
    change->error = file.write_error;
    change->offset = file.written;
    change->sync_failures = file.sync_failures;
    if (change->error) {
        close(change->fd);
    } else {
        if (file.fd >= 0)
            retire_file();
        file.fd = change->fd;
        file.size = lseek(file.fd, 0, SEEK_END);
    }
    pthread_mutex_unlock(&file.lock);
    sem_post(&change->done);
}

void aof_file_switch(struct call *call, struct aof_switch *change)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_syncer);
    sem_init(&change->done, 0, 0);
    journal_mark(call, reach_switch, change);
    if (!atomic_exchange(&is_on, true))
        journal_attach(call, &consumer);
}

static void reach_stop(void *)
{
    pthread_mutex_lock(&file.lock);
    commit();
    retire_file();
    restart_at(pending.end);
    pthread_mutex_unlock(&file.lock);
}

void aof_file_stop(struct call *call)
{
    if (!atomic_exchange(&is_on, false))
        return;
    journal_detach(call, &consumer);
    journal_mark(call, reach_stop, nullptr);
}

bool aof_file_is_on(void)
{
    return is_on;
}

void aof_file_confirm(const struct aof_switch *change)
{
    pthread_mutex_lock(&file.lock);
    file.is_listed = file.fd >= 0;
    if (file.sync_failures == change->sync_failures)
        set_error(&file.sync_error, 0, "sync");
    note_sync(0, change->offset);
    pthread_mutex_unlock(&file.lock);
    homes_ring_all();
}

uint64_t aof_synced_offset(void)
{
    return file.is_listed ? file.synced : 0;
}

bool aof_has_synced(uint64_t journal_offset)
{
    return aof_is_on() && file.is_listed && file.synced >= journal_offset;
}

void aof_file_configure(bool is_saving)
{
    sync_policy = is_saving && config.no_appendfsync_on_rewrite ? FSYNC_NO : (int)config.appendfsync;
}

int aof_file_finish(void)
{
    pthread_mutex_lock(&file.lock);
    if (file.fd >= 0) {
        commit();
        release_room();
        for (size_t i = 0; i < file.old_count; i++)
            note_sync(sync_descriptor(file.old_fds[i]), 0);
        if (file.synced < file.written)
            note_sync(sync_descriptor(file.fd), file.written);
    }
    pthread_mutex_unlock(&file.lock);
    return file.write_error ? file.write_error : file.sync_error;
}

int aof_file_error(void)
{
    int error = file.write_error;
    error = error ? error : file.sync_error;
    return error ? error : file.room_error;
}

bool aof_file_needs_rewrite(void)
{
    return file.sync_error;
}

size_t aof_file_buffered_bytes(void)
{
    uint64_t committed = file.committed, end = pending.end;
    return end > committed ? end - committed : 0;
}
