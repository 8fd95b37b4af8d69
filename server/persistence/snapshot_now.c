/* The snapshot of a server that stands still. It needs no marks, and no queue. */
#include <errno.h>
#include <pthread.h>

#include "server/config.h"
#include "server/databases.h"
#include "server/persistence/chunks.h"
#include "storage/base/alloc.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/write.h"

enum { GROUP_RECORDS = 64 };

struct shared_file {
    struct snapshot_sink sink;
    atomic_uint next_shard;
    pthread_mutex_t lock; /* Guards the sink and `crc`. */
    uint64_t crc;
    atomic_int error;
};

static uint64_t checksum(const struct buffer *bytes)
{
    return config.rdbchecksum ? crc64_update(0, buffer_slice(bytes)) : 0;
}

static void write_locked(struct shared_file *file, struct buffer *bytes, uint64_t crc)
{
    if (!file->error && !file->sink.write(file->sink.context, buffer_slice(bytes)))
        file->error = errno;
    file->crc = crc64_combine(file->crc, crc, bytes->len);
    bytes->len = 0;
}

static void write_chunk(struct shared_file *file, struct buffer *bytes)
{
    uint64_t crc = checksum(bytes);
    pthread_mutex_lock(&file->lock);
    write_locked(file, bytes, crc);
    pthread_mutex_unlock(&file->lock);
}

/* A value that takes several slices keeps the file to itself until its end. Returns whether it did. */
static bool write_boxed(struct shared_file *file, struct buffer *bytes, const struct entry *entry)
{
    struct rdb_slicer slicer;
    rdb_slicer_start(&slicer, bytes, entry, config.rdbcompression);
    if (rdb_slicer_step(&slicer, bytes, entry, CHUNK_BYTES))
        return false;
    pthread_mutex_lock(&file->lock);
    do {
        write_locked(file, bytes, checksum(bytes));
    } while (!file->error && !rdb_slicer_step(&slicer, bytes, entry, CHUNK_BYTES));
    write_locked(file, bytes, checksum(bytes));
    pthread_mutex_unlock(&file->lock);
    return true;
}

static void write_keyspace(struct shared_file *file, struct buffer *bytes, const struct keyspace *keyspace,
                           int db)
{
    struct record records[GROUP_RECORDS];
    size_t count;
    rdb_write_select(bytes, db);
    for (record_id after = 0;
         !file->error && (count = pool_next_many(&keyspace->table.pool, after, records, GROUP_RECORDS));
         after = records[count - 1].id) {
        for (size_t i = 0; i < count; i++) {
            struct entry entry = {};
            entry_open(&entry, records[i]);
            if (!entry_is_boxed(&entry))
                rdb_write_entry(bytes, &entry, config.rdbcompression);
            else if (write_boxed(file, bytes, &entry))
                rdb_write_select(bytes, db);
            if (bytes->len >= CHUNK_BYTES) {
                write_chunk(file, bytes);
                rdb_write_select(bytes, db);
            }
        }
    }
    write_chunk(file, bytes);
}

static void *write_shards(void *context)
{
    struct shared_file *file = context;
    struct buffer bytes = {};
    for (unsigned shard; (shard = file->next_shard++) < shard_count;) {
        for (int db = 0; db < database_count; db++) {
            if (keyspace_count(database_share(shard, db)))
                write_keyspace(file, &bytes, database_share(shard, db), db);
        }
    }
    buffer_free(&bytes);
    return nullptr;
}

int snapshot_write_now(const struct snapshot_options *options, struct snapshot_sink sink)
{
    struct shared_file file = {.sink = sink, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct buffer head = {};
    snapshot_write_head(&head, options);
    write_chunk(&file, &head);
    buffer_free(&head);

    /* This thread works too, and takes the shards of any that cannot be started. */
    pthread_t threads[SHARDS_MAX];
    unsigned started = 0;
    while (started + 1 < shard_count && pthread_create(&threads[started], nullptr, write_shards, &file) == 0)
        started++;
    write_shards(&file);
    while (started > 0)
        pthread_join(threads[--started], nullptr);
    return file.error ? file.error : snapshot_write_end(sink, file.crc, config.rdbchecksum);
}
