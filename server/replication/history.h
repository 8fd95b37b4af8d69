/* The stream of changes that this server's data has been through: its name, its length and its latest bytes.
 *
 * On a primary the stream is the journal, with a PING or GETACK here and there. On a replica it is the
 * primary's stream verbatim, as far as it has been applied. Offsets count bytes, so they are one less than
 * PSYNC's, which name the next byte. */
#pragma once

#include "server/call.h"
#include "server/replication/byte_log.h"

enum { REPLICATION_ID_LEN = 40 };

/* Changes only while frozen, except for the backlog's bytes. */
struct history {
    char id[REPLICATION_ID_LEN + 1];
    char earlier_id[REPLICATION_ID_LEN + 1]; /* What the stream was called up to `earlier_end`. */
    int64_t earlier_end;                     /* Or -1. */
    int db;                                  /* On a replica with no applier: selected at the stream's end. */
    bool is_kept;                            /* Otherwise the data changes without the stream. */
    bool follows_journal;
    struct byte_log backlog;
};

extern struct history history;

static inline uint64_t history_offset(void)
{
    return history.backlog.end;
}

void replication_id_make(char id[REPLICATION_ID_LEN + 1]);

/* Whether a server that has `offset` bytes of the stream called `id` has only what this one had then. */
bool history_includes(struct slice id, uint64_t offset);

/* Adds a command for the replicas alone. Only while following the journal; any thread may call it. */
void history_inject(struct slice command);

/* An offset at which the stream has all of the journal up to that journal offset. */
uint64_t history_offset_of(uint64_t journal_offset);

/* The rest is for frozen calls outside a transaction. */

/* Starts or stops adding the journal to the stream, at this place in the order. */
void history_follow_journal(struct call *call);
void history_leave_journal(struct call *call);

/* Goes on under another name, and remembers the present one. */
void history_rename(const char *id);

/* Both need the backlog to have no readers. The first is for a full sync. */
void history_restart(const char *id, uint64_t offset, int db);
void history_forget(void);
