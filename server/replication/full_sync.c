#include "server/replication/full_sync.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "server/persistence/files.h"
#include "server/persistence/journal.h"
#include "server/persistence/snapshot.h"
#include "server/pipeline/home.h"
#include "server/replication/link.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "server/replication/role.h"
#include "server/scripting/libraries.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/write.h"

enum {
    PIECE_BYTES = 256 * 1024,
    LEAD_BYTES = 4 * 1024 * 1024, /* How far the thread may be ahead of the slowest replica. */
    QUEUE_LIMIT_MIN_BYTES = 64 * 1024 * 1024,
};

static struct {
    struct byte_log log;
    _Atomic enum transfer_state state;
    pthread_t thread;
    bool has_thread;
    bool ends_with_mark;
    struct buffer ready_made; /* If not empty, the whole file. */
} transfer = {.log = BYTE_LOG_INITIAL, .state = TRANSFER_COMPLETE};

static atomic_bool is_wanted;
static bool is_forbidden;

enum transfer_state full_sync_state(void)
{
    return transfer.state;
}

bool full_sync_is_wanted(void)
{
    return is_wanted && transfer.state != TRANSFER_RUNNING && !snapshot_is_running();
}

static bool write_to_replicas(void *, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len; done += PIECE_BYTES) {
        if (!byte_log_await_readers(&transfer.log, LEAD_BYTES)) {
            errno = EPIPE;
            return false;
        }
        size_t len = bytes.len - done < PIECE_BYTES ? bytes.len - done : PIECE_BYTES;
        byte_log_append(&transfer.log, (struct slice){bytes.data + done, len});
    }
    return true;
}

/* These return 0 or an errno value. */

static int produce(struct snapshot_sink sink)
{
    if (transfer.ready_made.len == 0)
        return snapshot_write(sink);
    return sink.write(sink.context, buffer_slice(&transfer.ready_made)) ? 0 : errno;
}

/* $EOF:<mark>\r\n <file> <mark> */
static int send_with_mark(void)
{
    char mark[REPLICATION_ID_LEN + 1], header[64];
    replication_id_make(mark);
    snprintf(header, sizeof header, "$EOF:%s\r\n", mark);
    byte_log_append(&transfer.log, slice_of(header));
    int error = produce((struct snapshot_sink){write_to_replicas});
    if (!error)
        byte_log_append(&transfer.log, slice_of(mark));
    return error;
}

struct staging {
    int fd;
    int open_error;
    uint64_t size;
};

static bool write_to_staging(void *context, struct slice bytes)
{
    struct staging *staging = context;
    int error = byte_log_await_readers(&transfer.log, 0) ? staging->open_error : EPIPE;
    errno = error ? error : file_write(staging->fd, bytes);
    staging->size += bytes.len;
    return errno == 0;
}

/* $<length>\r\n <file>. The length is known only at the end, so the file waits on the disk, with no name. */
static int send_with_length(void)
{
    struct staging staging = {file_open_nameless()};
    staging.open_error = staging.fd < 0 ? errno : 0;
    int error = produce((struct snapshot_sink){write_to_staging, &staging});
    if (!error) {
        char header[32];
        snprintf(header, sizeof header, "$%" PRIu64 "\r\n", staging.size);
        byte_log_append(&transfer.log, slice_of(header));
        error = file_copy(staging.fd, write_to_replicas, nullptr);
    }
    if (staging.fd >= 0)
        close(staging.fd);
    return error;
}

static void *run_transfer(void *)
{
    pthread_setname_np(pthread_self(), "full-sync");
    int error = transfer.ends_with_mark ? send_with_mark() : send_with_length();
    buffer_free(&transfer.ready_made);
    if (error)
        log_write(LOG_WARNING, "The snapshot for replicas failed: %s",
                  error == EPIPE ? "none of them is left" : strerror(error));
    transfer.state = error ? TRANSFER_FAILED : TRANSFER_COMPLETE;
    homes_ring_all();
    return nullptr;
}

void full_sync_forbid(void)
{
    is_forbidden = true;
}

void full_sync_stop(void)
{
    if (transfer.has_thread)
        pthread_join(transfer.thread, nullptr);
    transfer.has_thread = false;
}

/* Returns the replica that has waited longest if a transfer should begin now, and otherwise nullptr. */
static const struct replica *find_due(void)
{
    const struct replica *oldest = nullptr;
    int64_t waiting = 0;
    bool is_busy = is_forbidden || transfer.state == TRANSFER_RUNNING;
    for (const struct replica *replica = replicas_first(); replica; replica = replica->next) {
        is_busy |= replica->state == REPLICA_RECEIVING;
        if (replica->state == REPLICA_WAITING && waiting++ == 0)
            oldest = replica;
    }
    is_wanted = waiting > 0;
    if (!oldest || is_busy)
        return nullptr;
    bool is_due = !oldest->takes_end_mark ||
                  (clock_steady_us() - oldest->attached_us) / 1000000 >= replication.sync_delay ||
                  (replication.sync_max_replicas && waiting >= replication.sync_max_replicas);
    return is_due ? oldest : nullptr;
}

/* For redis-cli --functions-rdb and --replica. */
static void write_file_without_keys(struct buffer *file, enum snapshot_filter filter)
{
    rdb_write_header(file);
    if (filter == FILTER_LIBRARIES_ONLY)
        libraries_write_records(file);
    rdb_write_end(file, crc64_update(0, buffer_slice(file)), true);
}

static void ignore_mark(void *)
{
}

static bool begin_snapshot(struct call *call)
{
    struct buffer aux = {};
    rdb_write_aux_int(&aux, "repl-stream-db", history.follows_journal ? 0 : history.db);
    rdb_write_aux(&aux, "repl-id", slice_of(history.id));
    rdb_write_aux_int(&aux, "repl-offset", (int64_t)history_offset());

    /* Values that change before their turn queue up behind a slow replica, so its limit covers them too. */
    size_t limit = (size_t)config.client_output_buffer_limit[CLIENT_CLASS_REPLICA].hard_bytes;
    struct snapshot_options options = {
        .aux_records = buffer_slice(&aux),
        .queue_limit_bytes = limit && limit < QUEUE_LIMIT_MIN_BYTES ? QUEUE_LIMIT_MIN_BYTES : limit,
    };
    bool began = snapshot_begin(call, &options);
    buffer_free(&aux);
    return began;
}

static void join_transfer(struct replica *replica)
{
    struct doorbell *bell = &replica->client->home->doorbell;
    CHECK(log_reader_open(&replica->snapshot, &transfer.log, 0, bell));
    if (!replica->wants_snapshot_only)
        CHECK(log_reader_open(&replica->stream, &history.backlog, history_offset(), bell));
    if (replica->used_psync)
        buffer_printf(&replica->preamble, "+FULLRESYNC %s %" PRIu64 "\r\n", history.id, history_offset());
    replica_set_state(replica, REPLICA_RECEIVING);
}

void full_sync_try(struct call *call)
{
    const struct replica *oldest = find_due();
    if (!oldest)
        return;
    /* While the primary's commands are being applied, nobody knows the data's exact offset. */
    if (link_is_applying()) {
        if (!snapshot_is_running())
            link_request_stillness();
        return;
    }
    if (!server_is_replica() && !oldest->wants_snapshot_only)
        history_follow_journal(call);
    if (history.follows_journal) {
        journal_catch_up(call);
        journal_mark(call, ignore_mark, nullptr); /* For the SELECT that follows a mark. */
    }
    if (oldest->filter != FILTER_NONE) {
        write_file_without_keys(&transfer.ready_made, oldest->filter);
    } else if (!begin_snapshot(call)) {
        /* It may be holding writers of large keys back for the next try. */
        if (!snapshot_is_running())
            role_settle_soon();
        return;
    }

    full_sync_stop();
    byte_log_reset(&transfer.log, 0);
    transfer.ends_with_mark = oldest->takes_end_mark;
    transfer.state = TRANSFER_RUNNING;
    for (struct replica *replica = replicas_first(); replica; replica = replica->next) {
        if (replica->state == REPLICA_WAITING && replica->takes_end_mark == oldest->takes_end_mark &&
            replica->wants_snapshot_only == oldest->wants_snapshot_only && replica->filter == oldest->filter)
            join_transfer(replica);
    }
    CHECK(pthread_create(&transfer.thread, nullptr, run_transfer, nullptr) == 0);
    transfer.has_thread = true;
}
