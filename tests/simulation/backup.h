/* Keeps the real journal's stream in memory, and takes a real snapshot while the clients are at work. */
#pragma once

#include "tests/simulation/history.h"

/* Returns once the journal is being kept. */
void backup_start_journal(void);

/* The journal so far, from that offset on. */
struct slice backup_stream_from(size_t offset);

/* Starts a thread that takes the snapshot. At most once. */
void backup_start_snapshot(void);

/* Returns false if a snapshot was started and has not ended well. */
bool backup_finish(struct history *history);
