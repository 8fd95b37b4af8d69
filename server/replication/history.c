#include "server/replication/history.h"

#include "server/persistence/journal.h"
#include "storage/base/random.h"

struct history history = {.earlier_end = -1, .backlog = BYTE_LOG_INITIAL};

/* Where the journal's latest bytes ended, in its own count and in the stream's. */
static struct {
    pthread_mutex_t lock;
    uint64_t in_journal;
    uint64_t in_stream;
} latest = {.lock = PTHREAD_MUTEX_INITIALIZER};

void replication_id_make(char id[REPLICATION_ID_LEN + 1])
{
    random_secure(id, REPLICATION_ID_LEN);
    for (size_t i = 0; i < REPLICATION_ID_LEN; i++)
        id[i] = "0123456789abcdef"[id[i] & 0xf];
    id[REPLICATION_ID_LEN] = '\0';
}

bool history_includes(struct slice id, uint64_t offset)
{
    return history.is_kept &&
           (slice_is(id, history.id) || (slice_is(id, history.earlier_id) && history.earlier_end >= 0 &&
                                         offset <= (uint64_t)history.earlier_end));
}

void history_inject(struct slice command)
{
    byte_log_append(&history.backlog, command);
}

static void note_latest(uint64_t in_journal, uint64_t in_stream)
{
    pthread_mutex_lock(&latest.lock);
    latest.in_journal = in_journal;
    latest.in_stream = in_stream;
    pthread_mutex_unlock(&latest.lock);
}

/* Commands injected between that place and the latest write make the result a little later than need be. */
uint64_t history_offset_of(uint64_t journal_offset)
{
    pthread_mutex_lock(&latest.lock);
    uint64_t since = latest.in_journal > journal_offset ? latest.in_journal - journal_offset : 0;
    uint64_t offset = latest.in_stream > since ? latest.in_stream - since : 0;
    pthread_mutex_unlock(&latest.lock);
    return offset;
}

static void append_journal(const struct output *units, uint64_t end_offset)
{
    note_latest(end_offset, byte_log_append_output(&history.backlog, units));
}

static struct journal_consumer consumer = {.append = append_journal};

void history_follow_journal(struct call *call)
{
    if (history.follows_journal)
        return;
    journal_catch_up(call);
    journal_attach(call, &consumer);
    note_latest(journal_offset(), history_offset());
    history.follows_journal = history.is_kept = true;
}

void history_leave_journal(struct call *call)
{
    if (!history.follows_journal)
        return;
    journal_catch_up(call);
    journal_detach(call, &consumer);
    history.follows_journal = false;
    /* Whoever continues this stream as its primary begins with a SELECT. */
    history.db = 0;
}

void history_rename(const char *id)
{
    memcpy(history.earlier_id, history.id, sizeof history.id);
    history.earlier_end = (int64_t)history_offset();
    memcpy(history.id, id, sizeof history.id);
}

void history_restart(const char *id, uint64_t offset, int db)
{
    memcpy(history.id, id, sizeof history.id);
    memset(history.earlier_id, '0', REPLICATION_ID_LEN);
    history.earlier_end = -1;
    history.db = db;
    history.is_kept = true;
    byte_log_reset(&history.backlog, offset);
}

void history_forget(void)
{
    char id[REPLICATION_ID_LEN + 1];
    replication_id_make(id);
    history_restart(id, history_offset(), 0);
    history.is_kept = false;
}
