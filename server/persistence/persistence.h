/* What the rest of the server needs of the files on disk. docs/persistence.md describes the behaviour. */
#pragma once

#include <stdatomic.h>

#include "server/call.h"

#define ERR_LOADING "LOADING Redis is loading the dataset in memory"

/* While it is set, only commands with CMD_LOADING are admitted, and nothing expires, is evicted or is saved.
 * It changes only while frozen. */
extern bool server_is_loading;

/* Once the homes run: locks the files and starts loading them. Returns false after logging why it cannot. */
bool persistence_start(void);

/* From a frozen call: gives up a save or rewrite that is running. */
void persistence_cancel_jobs(void);

/* Before the homes stop: ends the background work. */
void persistence_stop(int signal_number);

/* After they have: syncs the append-only file and saves, if that is due. Returns false if loading or either
 * of those failed. */
bool persistence_finish(void);

/* What SHUTDOWN leaves to persistence_finish(). After a signal the settings decide. */
enum final_save {
    FINAL_SAVE_UNDECIDED,
    FINAL_SAVE_BY_DEFAULT,
    FINAL_SAVE_NEVER,
    FINAL_SAVE_IF_CHANGED,
    FINAL_SAVE_ALWAYS
};
void persistence_choose_final_save(enum final_save choice);

/* On the first home, ten times a second. */
void persistence_tick(bool is_new_second);

/* An errand: starts whatever save or rewrite is due, and takes up changed settings. */
void persistence_review(struct call *call, void *unused);

/* The MISCONF error that writes get while the disk is failing, or nullptr. Any thread may ask. */
const char *persistence_write_refusal(void);

/* Call from an errand that has replaced the data without journaling it, as a full sync does. The append-only
 * file starts afresh from a new base, and keeps its old contents until that is complete. */
void persistence_data_replaced(struct call *call);

/* For any thread: whether the append-only file is on, and how much of the journal is safely on its disk. */
bool aof_is_on(void);
uint64_t aof_synced_offset(void);
bool aof_has_synced(uint64_t journal_offset); /* Never before the file has a complete base. */

/* Has all that is in the journal now synced at once, rather than within a second. */
void aof_request_sync(void);
