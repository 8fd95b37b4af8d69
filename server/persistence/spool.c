#include "server/persistence/spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/persistence/files.h"
#include "storage/base/alloc.h"

/* A file's space comes back when its last spool is freed, so one of this size takes no new spools. */
enum { FILE_BYTES_ENOUGH = 64 << 20 };

struct spool_file {
    int fd;
    _Atomic uint64_t size;
    unsigned users; /* Under the lock. */
};

struct spool_piece {
    rdb_rank rank;
    uint64_t offset; /* In the file, or else in the buffer. */
    size_t len;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spool_file *newest_file;

/* If the working directory takes no file, memory has to do. Returns nullptr, with errno set, on failure. */
static struct spool_file *open_file(void)
{
    int fd = file_open_nameless();
    fd = fd >= 0 ? fd : memfd_create("spool", MFD_CLOEXEC);
    if (fd < 0)
        return nullptr;
    struct spool_file *file = mem_zalloc(sizeof *file);
    file->fd = fd;
    return file;
}

static void join_file(struct spool *spool)
{
    pthread_mutex_lock(&lock);
    if (!newest_file || newest_file->size >= FILE_BYTES_ENOUGH)
        newest_file = open_file();
    spool->file = newest_file;
    if (spool->file)
        spool->file->users++;
    else
        spool->error = errno;
    pthread_mutex_unlock(&lock);
}

static void leave_file(struct spool_file *file)
{
    pthread_mutex_lock(&lock);
    bool is_unused = --file->users == 0;
    if (is_unused && file == newest_file)
        newest_file = nullptr;
    pthread_mutex_unlock(&lock);
    if (is_unused) {
        close(file->fd);
        mem_free(file);
    }
}

static struct spool_piece *open_piece(const struct spool *spool)
{
    return spool->piece_count > spool->flushed_count ? &spool->pieces[spool->piece_count - 1] : nullptr;
}

static void end_piece(struct spool *spool)
{
    struct spool_piece *piece = open_piece(spool);
    if (piece)
        piece->len = spool->buffer.len - piece->offset;
}

static void flush(struct spool *spool)
{
    end_piece(spool);
    if (!spool->file && !spool->error)
        join_file(spool);
    uint64_t start = 0;
    if (!spool->error) {
        start = atomic_fetch_add(&spool->file->size, spool->buffer.len);
        spool->error = file_write_at(spool->file->fd, buffer_slice(&spool->buffer), start);
    }
    while (spool->flushed_count < spool->piece_count)
        spool->pieces[spool->flushed_count++].offset += start;
    spool->buffer.len = 0;
}

struct buffer *spool_at(struct spool *spool, rdb_rank rank)
{
    if (unlikely(spool->buffer.len >= spool->buffer_limit))
        flush(spool);
    const struct spool_piece *piece = open_piece(spool);
    if (unlikely(!piece || piece->rank != rank)) {
        end_piece(spool);
        ARRAY_RESERVE(spool->pieces, spool->piece_capacity, spool->piece_count + 1);
        spool->pieces[spool->piece_count++] = (struct spool_piece){rank, spool->buffer.len};
    }
    return &spool->buffer;
}

void spool_finish(struct spool *spool, bool may_stay_in_memory)
{
    end_piece(spool);
    if (spool->file || !may_stay_in_memory) {
        flush(spool);
        buffer_free(&spool->buffer);
    } else if (spool->buffer.len < spool->buffer.capacity / 2) {
        /* Compression leaves the room that the whole value would have needed. */
        struct buffer fitted = {};
        buffer_append(&fitted, buffer_slice(&spool->buffer));
        buffer_free(&spool->buffer);
        spool->buffer = fitted;
    }
}

struct spool spool_holding(struct buffer *bytes)
{
    struct spool spool = {.buffer_limit = SIZE_MAX};
    *spool_at(&spool, 0) = *bytes;
    *bytes = (struct buffer){};
    end_piece(&spool);
    return spool;
}

void spool_try_file(struct spool *spool)
{
    struct spool in_memory = *spool;
    struct spool_piece piece = spool->pieces[0];
    flush(spool);
    if (!spool->error) {
        buffer_free(&spool->buffer);
        return;
    }
    if (spool->file)
        leave_file(spool->file);
    *spool = in_memory;
    spool->pieces[0] = piece;
}

/* Offsets rise with time, so they keep the pieces of one rank in their order. */
static int compare_pieces(const void *a, const void *b)
{
    const struct spool_piece *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

static int copy_run(const struct spool *spool, uint64_t offset, size_t len, struct snapshot_sink sink)
{
    if (spool->file)
        return file_copy_part(spool->file->fd, offset, len, sink.write, sink.context);
    return sink.write(sink.context, (struct slice){spool->buffer.data + offset, len}) ? 0 : errno;
}

int spool_copy(struct spool *spool, struct snapshot_sink sink)
{
    qsort(spool->pieces, spool->piece_count, sizeof *spool->pieces, compare_pieces);
    int error = spool->error;
    for (size_t i = 0; i < spool->piece_count && !error;) {
        uint64_t start = spool->pieces[i].offset, end = start;
        for (; i < spool->piece_count && spool->pieces[i].offset == end; i++)
            end += spool->pieces[i].len;
        error = copy_run(spool, start, end - start, sink);
    }
    return error;
}

void spool_free(struct spool *spool)
{
    if (spool->file)
        leave_file(spool->file);
    buffer_free(&spool->buffer);
    mem_free(spool->pieces);
}
