/* A large value on its way into a snapshot. Its bytes arrive in pieces, perhaps out of order, and must leave
 * in one run. So that they take no second copy in memory, they wait in a nameless file in the working
 * directory, which several spools share. One thread at a time may use a spool. */
#pragma once

#include "server/persistence/snapshot.h"
#include "storage/rdb/live.h"

/* Starts zeroed, but for `buffer_limit`. */
struct spool {
    size_t buffer_limit; /* Bytes go to the file when this many have gathered. */
    struct buffer buffer;
    struct spool_piece *pieces;
    size_t piece_count, piece_capacity;
    size_t flushed_count; /* The pieces after these are in the buffer. */
    struct spool_file *file;
    int error; /* An errno value, once bytes have been lost. */
};

/* As an rdb_receiver. */
struct buffer *spool_at(struct spool *spool, rdb_rank rank);

/* A finished spool of bytes that are in order already. It takes them, and leaves the buffer zeroed. */
struct spool spool_holding(struct buffer *bytes);

/* Moves the bytes of such a spool to the file. If that fails, they stay in memory. */
void spool_try_file(struct spool *spool);

/* Call after the last bytes. Those of a spool that needs no file yet stay in memory if they may. */
void spool_finish(struct spool *spool, bool may_stay_in_memory);

/* Gives all the bytes of a finished spool to the sink, by rank. Returns 0 or an errno value. */
int spool_copy(struct spool *spool, struct snapshot_sink sink);

void spool_free(struct spool *spool);
