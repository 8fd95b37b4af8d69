#include "server/replication/follow.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "server/persistence/applier.h"
#include "server/persistence/journal.h"
#include "server/persistence/persistence.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"
#include "storage/base/number.h"

enum {
    READ_BYTES = 256 * 1024,
    ACK_PERIOD_US = 1000000,
    IDLE_WAIT_MS = 100,
    DISK_WAIT_MS = 2,
    DISK_PATIENCE_US = 2000000, /* After that, the periodic ACK will do. */
};

/* Shared with the home of the applier's client. */
static struct {
    uint64_t start_offset;
    int wake_fd;
    uint64_t failures;      /* The home's own. */
    bool ack_follows_batch; /* The home's own. */
    atomic_bool ack_is_due;
    _Atomic uint64_t read_offset;
    _Atomic int64_t last_input_us;
} stream;

/* Finds out how much of the stream is safe in the append-only file, by following one place at a time. */
struct disk_tracker {
    uint64_t offset;
    uint64_t journal_offset;
    int64_t synced_offset; /* Or -1. */
    uint64_t wanted_offset;
    int64_t wanted_until_us;
};

uint64_t follow_read_offset(void)
{
    return stream.read_offset;
}

int64_t follow_last_input_us(void)
{
    return stream.last_input_us;
}

void follow_request_ack(void)
{
    stream.ack_follows_batch = true;
}

static void note_applied(struct applier_progress progress)
{
    byte_log_publish(&history.backlog, stream.start_offset + progress.bytes);
    if (progress.failures != stream.failures) {
        replication_counters.failed_commands += progress.failures - stream.failures;
        stream.failures = progress.failures;
        if (replication.propagation_errors != PROPAGATION_IGNORE) {
            log_write(LOG_WARNING, "Aborting, as propagation-error-behavior asks");
            abort();
        }
    }
    if (stream.ack_follows_batch) {
        stream.ack_follows_batch = false;
        stream.ack_is_due = true;
        eventfd_write(stream.wake_fd, 1);
    }
}

/* Returns whether more is safe than before. */
static bool track_disk(struct disk_tracker *disk, struct applier *applier)
{
    if (!aof_has_synced(disk->journal_offset))
        return false;
    int64_t before = disk->synced_offset;
    struct applier_progress progress = applier_progress(applier);
    disk->synced_offset = (int64_t)disk->offset;
    disk->offset = stream.start_offset + progress.bytes;
    disk->journal_offset = progress.journal_offset;
    if (aof_has_synced(disk->journal_offset))
        disk->synced_offset = (int64_t)disk->offset;
    return disk->synced_offset > before;
}

static bool send_ack(struct wire *wire, int64_t synced_offset)
{
    char offset[INT_TEXT_MAX + 1], synced[INT_TEXT_MAX + 1];
    snprintf(offset, sizeof offset, "%" PRIu64, history_offset());
    snprintf(synced, sizeof synced, "%" PRId64, synced_offset);
    const char *fack = aof_is_on() && synced_offset >= 0 ? "FACK" : nullptr;
    return wire_send(wire, (const char *const[]){"REPLCONF", "ACK", offset, fack, synced, nullptr});
}

static bool pass_on(struct wire *wire, struct applier *applier, struct slice bytes)
{
    byte_log_stage(&history.backlog, bytes);
    stream.read_offset += bytes.len;
    stream.last_input_us = wire->last_input_us;
    replication_counters.input_bytes += bytes.len;
    return applier_feed(applier, bytes) ||
           wire_fail(wire, "its client was killed, or the stream is not valid");
}

static bool pump(struct wire *wire, struct applier *applier, char *space, const atomic_bool *interrupt)
{
    struct disk_tracker disk = {stream.start_offset, journal_offset(), .synced_offset = -1};
    int64_t next_ack_us = 0;
    while (!*interrupt) {
        /* A primary that asked for an ACK may be in WAITAOF, so it also hears when the disk has caught up. */
        bool is_due = atomic_exchange(&stream.ack_is_due, false);
        int64_t now_us = clock_steady_us();
        if (is_due) {
            disk.wanted_offset = history_offset();
            disk.wanted_until_us = now_us + DISK_PATIENCE_US;
        }
        bool disk_is_awaited =
            aof_is_on() && disk.synced_offset < (int64_t)disk.wanted_offset && now_us < disk.wanted_until_us;
        is_due |= track_disk(&disk, applier) && disk_is_awaited;

        if (is_due || now_us >= next_ack_us) {
            next_ack_us = now_us + ACK_PERIOD_US;
            if (!send_ack(wire, disk.synced_offset))
                return false;
        }
        ssize_t len = wire_poll(wire, space, READ_BYTES, disk_is_awaited ? DISK_WAIT_MS : IDLE_WAIT_MS);
        if (len < 0 || !pass_on(wire, applier, (struct slice){space, (size_t)len}))
            return false;
    }
    return true;
}

bool follow_stream(struct wire *wire, int *db, const atomic_bool *interrupt)
{
    stream.read_offset = stream.start_offset = history_offset();
    stream.last_input_us = wire->last_input_us = clock_steady_us();
    stream.wake_fd = wire->wake_fd;
    stream.failures = 0;
    struct applier *applier = applier_open_for_primary(*db, note_applied);
    if (!applier)
        return wire_fail(wire, "%s", strerror(errno));

    char *space = mem_alloc(READ_BYTES);
    bool is_up = pump(wire, applier, space, interrupt);
    mem_free(space);
    *db = applier_close(applier).db;

    struct buffer unapplied = {};
    byte_log_retract(&history.backlog, &unapplied);
    wire_unread(wire, buffer_slice(&unapplied));
    buffer_free(&unapplied);
    return is_up;
}
