#include "server/replication/byte_log.h"

#include "server/memory/exempt.h"
#include "storage/base/alloc.h"

/* With its header, a block is 16 KB. All but the last are full. */
enum { BLOCK_BYTES = 16 * 1024 - 16 };

struct log_block {
    struct log_block *next;
    uint64_t start;
    char bytes[BLOCK_BYTES];
};

static uint64_t block_end(const struct log_block *block)
{
    return block->start + BLOCK_BYTES;
}

static void add_block(struct byte_log *log)
{
    struct log_block *block = mem_alloc(sizeof *block);
    exempt_resize(0, mem_size(block));
    block->next = nullptr;
    block->start = log->staged_end;
    *(log->last ? &log->last->next : &log->first) = block;
    log->last = block;
}

static void free_block(struct log_block *block)
{
    exempt_resize(mem_size(block), 0);
    mem_free(block);
}

static void free_blocks(struct log_block *block)
{
    while (block) {
        struct log_block *next = block->next;
        free_block(block);
        block = next;
    }
}

/* An offset between two blocks belongs to the earlier one, as the later one may not exist yet. */
static struct log_block *block_at(const struct byte_log *log, uint64_t offset)
{
    struct log_block *block = log->first;
    while (block_end(block) < offset)
        block = block->next;
    return block;
}

static uint64_t slowest_offset(const struct byte_log *log)
{
    uint64_t offset = log->end;
    for (const struct log_reader *reader = log->readers; reader; reader = reader->next)
        offset = reader->offset < offset ? reader->offset : offset;
    return offset;
}

static void trim(struct byte_log *log)
{
    uint64_t needed_from = slowest_offset(log);
    while (log->first && block_end(log->first) < needed_from &&
           log->end - block_end(log->first) >= log->keep_bytes) {
        struct log_block *passed = log->first;
        log->first = passed->next;
        log->start = block_end(passed);
        free_block(passed);
    }
}

void byte_log_reset(struct byte_log *log, uint64_t offset)
{
    pthread_mutex_lock(&log->lock);
    CHECK(!log->readers);
    free_blocks(log->first);
    log->first = log->last = nullptr;
    log->start = log->end = log->staged_end = offset;
    pthread_mutex_unlock(&log->lock);
}

void byte_log_keep(struct byte_log *log, size_t bytes)
{
    pthread_mutex_lock(&log->lock);
    log->keep_bytes = bytes;
    trim(log);
    pthread_mutex_unlock(&log->lock);
}

static void stage(struct byte_log *log, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        if (!log->last || log->staged_end == block_end(log->last))
            add_block(log);
        size_t used = log->staged_end - log->last->start;
        size_t len = bytes.len - done < BLOCK_BYTES - used ? bytes.len - done : BLOCK_BYTES - used;
        memcpy(log->last->bytes + used, bytes.data + done, len);
        log->staged_end += len;
        done += len;
    }
}

static void publish(struct byte_log *log, uint64_t end)
{
    log->end = end;
    trim(log);
    for (const struct log_reader *reader = log->readers; reader; reader = reader->next)
        doorbell_ring(reader->bell);
}

uint64_t byte_log_append_output(struct byte_log *log, const struct output *output)
{
    pthread_mutex_lock(&log->lock);
    for (struct output_position position = {}; position.total < output_size(output);) {
        struct slice piece = output_piece_at(output, &position);
        stage(log, piece);
        output_advance(output, &position, piece.len);
    }
    uint64_t end = log->staged_end;
    publish(log, end);
    pthread_mutex_unlock(&log->lock);
    return end;
}

uint64_t byte_log_append(struct byte_log *log, struct slice bytes)
{
    struct output output = output_of(bytes);
    return byte_log_append_output(log, &output);
}

void byte_log_stage(struct byte_log *log, struct slice bytes)
{
    pthread_mutex_lock(&log->lock);
    stage(log, bytes);
    pthread_mutex_unlock(&log->lock);
}

void byte_log_publish(struct byte_log *log, uint64_t end)
{
    pthread_mutex_lock(&log->lock);
    CHECK(end >= log->end && end <= log->staged_end);
    publish(log, end);
    pthread_mutex_unlock(&log->lock);
}

static struct slice bytes_between(const struct log_block *block, uint64_t from, uint64_t to)
{
    to = to < block_end(block) ? to : block_end(block);
    return (struct slice){block->bytes + (from - block->start), to - from};
}

void byte_log_retract(struct byte_log *log, struct buffer *to)
{
    pthread_mutex_lock(&log->lock);
    if (log->staged_end > log->end) {
        log->last = block_at(log, log->end);
        buffer_append(to, bytes_between(log->last, log->end, log->staged_end));
        for (const struct log_block *block = log->last->next; block; block = block->next)
            buffer_append(to, bytes_between(block, block->start, log->staged_end));
        free_blocks(log->last->next);
        log->last->next = nullptr;
        log->staged_end = log->end;
    }
    pthread_mutex_unlock(&log->lock);
}

bool byte_log_await_readers(struct byte_log *log, size_t bytes)
{
    pthread_mutex_lock(&log->lock);
    while (log->end - slowest_offset(log) > bytes)
        pthread_cond_wait(&log->reader_moved, &log->lock);
    bool has_readers = log->readers != nullptr;
    pthread_mutex_unlock(&log->lock);
    return has_readers;
}

bool log_reader_open(struct log_reader *reader, struct byte_log *log, uint64_t offset, struct doorbell *bell)
{
    pthread_mutex_lock(&log->lock);
    if (!log->first)
        add_block(log);
    bool is_held = offset >= log->start && offset <= log->end;
    if (is_held) {
        *reader = (struct log_reader){log, bell, offset, block_at(log, offset), log->readers};
        log->readers = reader;
    }
    pthread_mutex_unlock(&log->lock);
    return is_held;
}

void log_reader_close(struct log_reader *reader)
{
    struct byte_log *log = reader->log;
    if (!log)
        return;
    pthread_mutex_lock(&log->lock);
    struct log_reader **link = &log->readers;
    while (*link != reader)
        link = &(*link)->next;
    *link = reader->next;
    trim(log);
    pthread_cond_signal(&log->reader_moved);
    pthread_mutex_unlock(&log->lock);
    reader->log = nullptr;
}

struct slice log_reader_peek(struct log_reader *reader)
{
    struct byte_log *log = reader->log;
    if (reader->offset == log->end)
        return SLICE("");
    pthread_mutex_lock(&log->lock);
    if (reader->offset == block_end(reader->block))
        reader->block = reader->block->next;
    struct slice bytes = bytes_between(reader->block, reader->offset, log->end);
    pthread_mutex_unlock(&log->lock);
    return bytes;
}

void log_reader_skip(struct log_reader *reader, size_t len)
{
    struct byte_log *log = reader->log;
    pthread_mutex_lock(&log->lock);
    reader->offset += len;
    trim(log);
    pthread_mutex_unlock(&log->lock);
    pthread_cond_signal(&log->reader_moved);
}
