/* The queue between the shards, which serialise a snapshot, and the thread that writes it out. A chunk is a
 * run of whole entries behind a select, so chunks may be written in any order. Any thread may call these. */
#pragma once

#include "server/persistence/spool.h"

enum {
    CHUNK_BYTES = 128 * 1024, /* A value that is larger becomes a chunk by itself, by way of a spool. */
    SPOOL_BUFFER_BYTES = 256 * 1024, /* For the spool that a shard is working on. */
    SNAPSHOT_STEP_BYTES = 64 * 1024, /* Some tens of microseconds of work. */
};

/* Readies the queue for a snapshot that starts with `head`, whose bytes it takes. */
void chunks_open(struct buffer *head, size_t limit_bytes, bool checksummed);

/* The first takes the bytes, and leaves the buffer zeroed. The second finishes the spool and takes it. */
void chunks_add(struct buffer *bytes);
void chunks_add_spool(struct spool *spool);

/* The snapshot is complete when all producers have ended. Each shard's walk is one from the start, and one
 * that has not ended may add others. */
void chunks_add_producer(void);
void chunks_end_producer(void);

/* Whether walks should go on. The homes are rung when this becomes true again. */
bool chunks_have_room(void);

/* Gives the snapshot up; the first error counts. From then on chunks are dropped. */
void chunks_fail(int error);
bool chunks_have_failed(void);

/* Whether it is worth adding more to a spool. */
static inline bool chunks_can_take(const struct spool *spool)
{
    return !spool->error && !chunks_have_failed();
}

/* Appends the header, aux fields, function libraries and database sizes. The caller holds every shard. */
void snapshot_write_head(struct buffer *to, const struct snapshot_options *options);

/* Ends a file whose bytes so far have the checksum `crc`. Returns 0 or an errno value. */
int snapshot_write_end(struct snapshot_sink sink, uint64_t crc, bool checksummed);
