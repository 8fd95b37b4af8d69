#include "server/persistence/chunks.h"

#include <errno.h>

#include "server/config.h"
#include "server/lifecycle.h"
#include "server/memory/exempt.h"
#include "server/pipeline/home.h"
#include "server/scripting/libraries.h"
#include "storage/base/clock.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/write.h"

/* Walks stop when this much waits, and go on at half of it. A large value in a file counts as a sixteenth. */
enum { ROOM_BYTES = 4 << 20, FILE_WEIGHT = ROOM_BYTES / 16 };

struct chunk {
    struct chunk *next;
    struct spool spool;
    size_t bytes; /* Zero for a large value that is in a file. */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chunk *first;
    struct chunk *last;
    size_t bytes;
    size_t memory_bytes;
    size_t files;      /* Large values that are in a file. */
    size_t room_bytes; /* ROOM_BYTES, or less under a small maxmemory. */
    size_t limit_bytes;
    unsigned producers;
    bool is_open; /* Until snapshot_write() returns. */
    bool checksummed;
    /* These change under the lock, and are read without it. */
    atomic_bool is_full;
    atomic_bool overflows; /* Commands save keys even so. While this is set, their chunks wait in a file. */
    atomic_int error;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

void snapshot_write_head(struct buffer *to, const struct snapshot_options *options)
{
    rdb_write_header(to);
    rdb_write_aux(to, "redis-ver", SLICE(REDIS_VERSION));
    rdb_write_aux(to, "sherd-ver", SLICE(SHERD_VERSION));
    rdb_write_aux_int(to, "redis-bits", 64);
    rdb_write_aux_int(to, "ctime", clock_unix_ms() / 1000);
    rdb_write_aux_int(to, "used-mem", (int64_t)mem_used());
    rdb_write_aux_int(to, "aof-base", options->is_aof_base);
    if (options->aux_records.len)
        buffer_append(to, options->aux_records);
    libraries_write_records(to);

    for (int db = 0; db < database_count; db++) {
        size_t keys = database_size(db), expiring = 0;
        if (keys == 0)
            continue;
        for (unsigned shard = 0; shard < shard_count; shard++)
            expiring += database_share(shard, db)->expiring;
        rdb_write_select(to, db);
        rdb_write_sizes(to, keys, expiring);
    }
}

int snapshot_write_end(struct snapshot_sink sink, uint64_t crc, bool checksummed)
{
    struct buffer end = {};
    rdb_write_end(&end, crc, checksummed);
    int error = sink.write(sink.context, buffer_slice(&end)) ? 0 : errno;
    buffer_free(&end);
    return error;
}

static size_t queue_weight(void)
{
    return queue.bytes + queue.files * FILE_WEIGHT;
}

static void count_memory(size_t change)
{
    queue.memory_bytes += change;
    queue.overflows = queue.memory_bytes > queue.room_bytes + queue.room_bytes / 2;
}

static void free_chunk(struct chunk *chunk)
{
    size_t capacity = chunk->spool.buffer.capacity;
    spool_free(&chunk->spool);
    exempt_resize(capacity, 0);
    mem_free(chunk);
}

static void add(const struct spool *spool, size_t bytes)
{
    struct chunk *chunk = mem_alloc(sizeof *chunk);
    *chunk = (struct chunk){.spool = *spool, .bytes = bytes};
    exempt_resize(0, spool->buffer.capacity);

    pthread_mutex_lock(&queue.lock);
    if (!queue.error)
        queue.error =
            queue.limit_bytes && queue.bytes > ROOM_BYTES + queue.limit_bytes ? ENOBUFS : spool->error;
    bool is_wanted = !queue.error;
    if (is_wanted) {
        *(queue.first ? &queue.last->next : &queue.first) = chunk;
        queue.last = chunk;
        queue.bytes += bytes;
        queue.files += bytes == 0;
        count_memory(spool->buffer.capacity);
        if (queue_weight() >= queue.room_bytes)
            queue.is_full = true;
    }
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.changed);
    if (!is_wanted)
        free_chunk(chunk);
}

void chunks_add(struct buffer *bytes)
{
    struct spool spool = spool_holding(bytes);
    size_t len = spool.buffer.len;
    if (queue.overflows && !chunks_have_failed())
        spool_try_file(&spool);
    add(&spool, len);
}

void chunks_add_spool(struct spool *spool)
{
    spool_finish(spool, chunks_have_room());
    add(spool, spool->buffer.len);
}

void chunks_open(struct buffer *head, size_t limit_bytes, bool checksummed)
{
    pthread_mutex_lock(&queue.lock);
    size_t small_room = (size_t)config.maxmemory / 256 + 3 * (size_t)CHUNK_BYTES;
    queue.room_bytes = config.maxmemory && small_room < ROOM_BYTES ? small_room : ROOM_BYTES;
    queue.limit_bytes = limit_bytes;
    queue.producers = shard_count;
    queue.is_open = true;
    queue.checksummed = checksummed;
    queue.error = 0;
    pthread_mutex_unlock(&queue.lock);
    chunks_add(head);
}

void chunks_add_producer(void)
{
    pthread_mutex_lock(&queue.lock);
    queue.producers++;
    pthread_mutex_unlock(&queue.lock);
}

void chunks_end_producer(void)
{
    pthread_mutex_lock(&queue.lock);
    queue.producers--;
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.changed);
}

bool chunks_have_room(void)
{
    return !queue.is_full || queue.error;
}

void chunks_fail(int error)
{
    pthread_mutex_lock(&queue.lock);
    if (!queue.error)
        queue.error = error;
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.changed);
}

bool chunks_have_failed(void)
{
    return atomic_load_explicit(&queue.error, memory_order_relaxed);
}

void snapshot_cancel(void)
{
    chunks_fail(ECANCELED);
}

bool snapshot_is_running(void)
{
    pthread_mutex_lock(&queue.lock);
    bool running = queue.is_open || queue.producers > 0;
    pthread_mutex_unlock(&queue.lock);
    return running;
}

/* nullptr once no more will come. */
static struct chunk *take(void)
{
    pthread_mutex_lock(&queue.lock);
    while (!queue.first && queue.producers > 0 && !queue.error)
        pthread_cond_wait(&queue.changed, &queue.lock);
    struct chunk *chunk = queue.first;
    if (chunk) {
        queue.first = chunk->next;
        queue.bytes -= chunk->bytes;
        queue.files -= chunk->bytes == 0;
        count_memory(-chunk->spool.buffer.capacity);
    }
    bool has_made_room = queue.is_full && queue_weight() < queue.room_bytes / 2;
    if (has_made_room)
        queue.is_full = false;
    pthread_mutex_unlock(&queue.lock);
    if (has_made_room)
        homes_ring_all();
    return chunk;
}

struct summing_sink {
    struct snapshot_sink sink;
    uint64_t crc;
};

static bool sum_and_write(void *context, struct slice bytes)
{
    struct summing_sink *summing = context;
    int error = queue.error;
    if (error) {
        errno = error;
        return false;
    }
    if (queue.checksummed)
        summing->crc = crc64_update(summing->crc, bytes);
    return summing->sink.write(summing->sink.context, bytes);
}

int snapshot_write(struct snapshot_sink sink)
{
    struct summing_sink summing = {sink, 0};
    for (struct chunk *chunk; (chunk = take()); free_chunk(chunk)) {
        int error = spool_copy(&chunk->spool, (struct snapshot_sink){sum_and_write, &summing});
        if (error)
            chunks_fail(error);
    }
    int error = queue.error;
    error = error ? error : snapshot_write_end(sink, summing.crc, queue.checksummed);

    pthread_mutex_lock(&queue.lock);
    queue.is_open = false;
    pthread_mutex_unlock(&queue.lock);
    return error;
}
