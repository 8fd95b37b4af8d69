/* The snapshot file, dump.rdb: saving it at once or in the background, and the rules for when to. Unless it
 * says otherwise, a function needs a frozen call, or the homes to have stopped. */
#pragma once

#include "server/admin/info.h"

/* Keeps other servers off the file. Returns 0 or an errno value. */
int dump_claim(void);

/* The data has just been loaded. `follows_aof` says that it has all that the append-only file has. */
void dump_note_loaded(bool follows_aof);

/* At the instant of a rewrite's snapshot. */
void dump_note_rewrite_began(void);

/* On any thread: the append-only file has just been made anew. So it is newer than the snapshot, unless that
 * was saved after the rewrite's instant and while nothing was being appended. Returns 0 or an errno value. */
int dump_note_covered(void);

/* Returns false after logging why it failed. It cancels a background save. */
bool dump_save_now(void);

/* Returns false if it cannot start. The snapshot begins at this call, which must be outside a transaction. */
bool dump_start_saving(struct call *call);
void dump_schedule(void);
bool dump_is_saving(void);
void dump_cancel(void);

/* Whether a save is scheduled, or a rule's time has come. A home's lock is enough to ask. */
bool dump_may_be_due(void);
void dump_do_due_work(struct call *call);

/* For a change that no command counted. */
void dump_count_change(void);
uint64_t dump_unsaved_changes(void);

/* Any thread may ask these. The second is for stop-writes-on-bgsave-error. */
int64_t dump_last_save_time(void);
bool dump_stops_writes(void);

/* Takes up the settings. */
void dump_configure(void);

void dump_info(struct info *info);
