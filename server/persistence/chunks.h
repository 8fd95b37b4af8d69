/* The queue between the shards, which serialise a snapshot, and the thread that writes it out. A chunk is a
 * run of whole entries behind a select, so chunks may be written in any order. Any thread may call these. */
#pragma once

#include "server/persistence/snapshot.h"

enum { CHUNK_BYTES = 128 * 1024 };

/* Readies the queue for a snapshot that starts with `head`, whose bytes it takes. */
void chunks_open(struct buffer *head, size_t limit_bytes, bool checksummed);

/* Takes the bytes, and leaves the buffer zeroed. */
void chunks_add(struct buffer *bytes);

/* Each shard calls this after its last chunk. */
void chunks_end_shard(void);

/* Whether walks should go on. The homes are rung when this becomes true again. */
bool chunks_have_room(void);

/* Gives the snapshot up; the first error counts. From then on chunks are dropped. */
void chunks_fail(int error);
bool chunks_have_failed(void);

/* One value that is too large to keep in memory. It collects in a nameless temporary file, or in memory after
 * all if the working directory takes none, and is queued as one chunk. */
struct spool {
    struct buffer bytes; /* Append here, and then call spool_flush(). */
    int fd;
};

void spool_open(struct spool *spool);
void spool_flush(struct spool *spool);
void spool_close(struct spool *spool);

/* Appends the header, aux fields, function libraries and database sizes. The caller holds every shard. */
void snapshot_write_head(struct buffer *to, const struct snapshot_options *options);

/* Ends a file whose bytes so far have the checksum `crc`. Returns 0 or an errno value. */
int snapshot_write_end(struct snapshot_sink sink, uint64_t crc, bool checksummed);
