/* The open end of the append-only file: the journal consumer that writes and syncs it.
 *
 * Retiring a batch only adds to a buffer. A home commits that buffer just before it sends replies, so there
 * is one write() for a whole turn, shared with whatever the other homes have added, and no shard is held
 * meanwhile. Under appendfsync always the commit also syncs; otherwise a thread of its own does that.
 * Offsets are the journal's. Unless it says otherwise, any thread may call a function. */
#pragma once

#include <semaphore.h>

#include "server/call.h"

/* Returns false if some of the journal could not be written, or not synced when that is required. Then no
 * client whose `journal_offset` is beyond aof_file_committed() may be answered. */
bool aof_file_commit(void);
uint64_t aof_file_committed(void);

/* A change of file, which happens when the journal reaches the frozen call that asked for it. */
struct aof_switch {
    int fd;     /* Open for appending. It is taken over, even on failure. */
    sem_t done; /* Posted when the rest has been filled in. */
    int error;  /* If not zero, the old file could not be completed, and stays in use. */
    uint64_t offset;
    unsigned sync_failures;
};

/* From frozen calls. The first also starts journaling. Wait for `done` before dropping the switch. */
void aof_file_switch(struct call *call, struct aof_switch *change);
void aof_file_stop(struct call *call);
bool aof_file_is_on(void);

/* All before the switch is now in a base, and the manifest lists both that and the file. */
void aof_file_confirm(const struct aof_switch *change);

/* Takes up the settings, from a frozen call. */
void aof_file_configure(bool is_saving);

/* Writes and syncs all that there is, once the homes have stopped. Returns 0 or an errno value. */
int aof_file_finish(void);

/* The errno value that keeps the file from taking more, or 0. */
int aof_file_error(void);

/* After a failed sync the kernel may have dropped the data, so only a rewrite clears that error. */
bool aof_file_needs_rewrite(void);

size_t aof_file_buffered_bytes(void);
