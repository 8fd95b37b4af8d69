#include "tests/simulation/backup.h"

#include <pthread.h>

#include "server/persistence/journal.h"
#include "server/persistence/snapshot.h"
#include "server/pipeline/errand.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/effects.h"
#include "tests/simulation/fibers.h"

enum { DISK_STALL_STEPS_MAX = 200 };

static struct buffer stream;
static struct buffer snapshot;
static size_t stream_bytes_before_snapshot;
static bool snapshot_is_owed;

static void keep_stream(const struct output *units, uint64_t end_offset)
{
    effects_append_range(&stream, units, (struct output_mark){}, output_mark(units));
    CHECK(stream.len == end_offset);
}

static void attach(struct call *call, void *)
{
    static struct journal_consumer consumer = {keep_stream};
    journal_attach(call, &consumer);
}

void backup_start_journal(void)
{
    errand_run(attach, nullptr);
}

struct slice backup_stream_from(size_t offset)
{
    return offset < stream.len ? (struct slice){stream.data + offset, stream.len - offset} : SLICE("");
}

static void note_mark(void *)
{
    stream_bytes_before_snapshot = stream.len;
}

static void begin_snapshot(struct call *call, void *)
{
    CHECK(snapshot_begin(call, &(struct snapshot_options){.is_aof_base = true}));
    journal_mark(call, note_mark, nullptr);
}

static bool write_slowly(void *, struct slice bytes)
{
    fiber_stall(chance_below(DISK_STALL_STEPS_MAX));
    buffer_append(&snapshot, bytes);
    return true;
}

static void *take_snapshot(void *)
{
    errand_run(begin_snapshot, nullptr);
    snapshot_is_owed = snapshot_write((struct snapshot_sink){write_slowly}) != 0;
    return nullptr;
}

void backup_start_snapshot(void)
{
    pthread_t thread;
    snapshot_is_owed = true;
    CHECK(pthread_create(&thread, nullptr, take_snapshot, nullptr) == 0);
}

bool backup_finish(struct history *history)
{
    history->snapshot = history_keep(history, buffer_slice(&snapshot));
    history->stream = history_keep(history, backup_stream_from(stream_bytes_before_snapshot));
    return !snapshot_is_owed;
}
