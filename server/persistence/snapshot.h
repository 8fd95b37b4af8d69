/* Snapshots without a fork: the data as it was at one place in the order, as a standard RDB.
 *
 * Beginning one flips the mark that each keyspace expects of its entries, which makes them all "unsaved".
 * Each shard then walks its keyspaces in slices from its upkeep chore, and an unsaved entry that is about to
 * change is saved first; of a large collection, only the part that changes (live_values.h). The shards'
 * chunks queue up for the thread that writes them out. When that thread falls behind the walks wait, but
 * commands never do. There is one such snapshot at a time. */
#pragma once

#include "server/call.h"

/* Takes all the bytes, blocking for as long as it likes. Returns false, with errno set, to give up. */
struct snapshot_sink {
    bool (*write)(void *context, struct slice bytes);
    void *context;
};

struct snapshot_options {
    bool is_aof_base;
    struct slice aux_records; /* Further aux fields, already encoded. They are copied. */
    /* If not zero, the snapshot fails with ENOBUFS once this many bytes of small values wait for the sink. */
    size_t queue_limit_bytes;
};

/* Starts a snapshot at a frozen call that is not inside a transaction; journal_mark() finds the same place in
 * the journal. Then snapshot_write() must follow. Returns false if another has not ended yet, or if writers
 * of large keys had to be stopped first (see large_keys.h): in both cases try again from an errand, soon. */
bool snapshot_begin(struct call *call, const struct snapshot_options *options);

/* On a thread that is not a home: gives the whole file to the sink. Returns 0 or an errno value. After a
 * failure the shards still need a moment before the next snapshot can begin. */
int snapshot_write(struct snapshot_sink sink);

/* Makes the snapshot_write() of the current snapshot return ECANCELED soon. Any thread may call these. */
void snapshot_cancel(void);
bool snapshot_is_running(void);

/* Writes the data as it is now, on a thread for each shard, while nothing else runs: from a frozen call, or
 * after the homes have stopped. It works beside a running snapshot. Returns 0 or an errno value. */
int snapshot_write_now(const struct snapshot_options *options, struct snapshot_sink sink);
