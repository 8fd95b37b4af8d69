/* A stream of bytes in memory with one writer at a time and several readers, each at its own offset.
 *
 *     start              reader    reader     end        staged end
 *       │ kept for later ───┴─────────┴─────────┤ not yet readable │
 *
 * Bytes are freed once every reader has passed them and they are not among the last `keep_bytes`. Any thread
 * may call these, but resetting and retracting must not race with the writer. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "net/output.h"
#include "server/pipeline/doorbell.h"

struct log_reader {
    struct byte_log *log;  /* nullptr unless it is reading. */
    struct doorbell *bell; /* Rung when there is more. */
    uint64_t offset;
    struct log_block *block;
    struct log_reader *next;
};

struct byte_log {
    pthread_mutex_t lock;
    pthread_cond_t reader_moved;
    struct log_block *first;
    struct log_block *last;
    struct log_reader *readers;
    uint64_t staged_end;
    _Atomic uint64_t start; /* These two may be read without the lock. */
    _Atomic uint64_t end;
    size_t keep_bytes;
};

#define BYTE_LOG_INITIAL {.lock = PTHREAD_MUTEX_INITIALIZER, .reader_moved = PTHREAD_COND_INITIALIZER}

/* Frees all bytes, and goes on counting from `offset`. There must be no readers. */
void byte_log_reset(struct byte_log *log, uint64_t offset);
void byte_log_keep(struct byte_log *log, size_t bytes);

/* Both return the new end. */
uint64_t byte_log_append(struct byte_log *log, struct slice bytes);
uint64_t byte_log_append_output(struct byte_log *log, const struct output *output);

/* Appending in two steps. Retracting moves what was staged but not published to `to`. */
void byte_log_stage(struct byte_log *log, struct slice bytes);
void byte_log_publish(struct byte_log *log, uint64_t end);
void byte_log_retract(struct byte_log *log, struct buffer *to);

/* Blocks until no reader has more than `bytes` left to read. Returns false if there are no readers. */
bool byte_log_await_readers(struct byte_log *log, size_t bytes);

/* Returns false if the log does not hold that offset. Its end counts as held. */
bool log_reader_open(struct log_reader *reader, struct byte_log *log, uint64_t offset, struct doorbell *bell);
void log_reader_close(struct log_reader *reader);

/* Some of the next bytes, or none. They last until the reader moves on. */
struct slice log_reader_peek(struct log_reader *reader);
void log_reader_skip(struct log_reader *reader, size_t len);

static inline uint64_t log_reader_left(const struct log_reader *reader)
{
    return reader->log ? reader->log->end - reader->offset : 0;
}
