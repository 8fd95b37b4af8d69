#include "server/persistence/rdb_fill.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#include "server/databases.h"
#include "server/memory/access.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/read.h"
#include "storage/types/string.h"
#include "storage/value.h"

enum { CHUNK_COUNT = 8, KEPT_CHUNK_BYTES = 8 << 20, LOOKAHEAD = 12, SHOWN_KEY_BYTES = 80 };

struct filler {
    alignas(CACHE_LINE) struct rdb_fill *fill;
    pthread_t thread;
    unsigned shard;
    struct keyspace **keyspaces; /* The shard's. */
    struct rdb_reader reader;
    struct buffer key_text;
    int64_t now_ms;
    uint64_t keys_loaded, keys_expired;
    struct buffer error;
};

struct rdb_fill {
    struct filler fillers[SHARDS_MAX];
    unsigned filler_count;
    const struct rdb_source *source;
    struct rdb_dataset *dataset;
    struct rdb_chunk chunks[CHUNK_COUNT];

    pthread_mutex_t lock; /* For the rest, and each chunk's `users`. */
    pthread_cond_t submitted, released;
    uint64_t submitted_count;
    bool ended;
    const struct filler *failed; /* The first to refuse a record. */
};

void rdb_describe_place(struct buffer *error, uint64_t offset, struct slice key)
{
    buffer_printf(error, "at offset %" PRIu64 ": ", offset);
    if (!key.data)
        return;
    buffer_printf(error, "the key '");
    for (size_t i = 0; i < key.len && i < SHOWN_KEY_BYTES; i++)
        buffer_printf(error, "%c", isprint((unsigned char)key.data[i]) ? key.data[i] : '?');
    buffer_printf(error, key.len > SHOWN_KEY_BYTES ? "...' " : "' ");
}

/* Strings are most of most files, and go straight into their records. */
static enum rdb_outcome add_string(struct rdb_reader *reader, const struct rdb_record *record,
                                   struct slice key, struct entry *entry)
{
    struct slice text;
    reader->problem = "is malformed";
    if (!rdb_read_string(&reader->input, &reader->packed, &text))
        return RDB_VALUE_REFUSED;
    keyspace_add(entry->keyspace, key, record->hash, TYPE_STRING, string_payload_size(text.len),
                 record->preface.deadline_ms, entry);
    string_fill(entry, text);
    return RDB_VALUE_READ;
}

static enum rdb_outcome add_collection(struct rdb_reader *reader, const struct rdb_record *record,
                                       struct slice key, struct entry *entry)
{
    keyspace_add(entry->keyspace, key, record->hash, rdb_value_type(record->type), 0,
                 record->preface.deadline_ms, entry);
    enum rdb_outcome outcome = rdb_fill_value(reader, record->type, entry);
    if (outcome != RDB_VALUE_READ)
        keyspace_remove(entry);
    else if (entry_type(entry) == TYPE_HASH || entry_type(entry) == TYPE_STREAM)
        entry_note_deadline(entry);
    return outcome;
}

static bool add_record(struct filler *filler, const struct rdb_chunk *chunk, const struct rdb_record *record)
{
    struct rdb_reader *reader = &filler->reader;
    struct slice key;
    reader->input = (struct slice){chunk->bytes.data + record->start, record->len};
    /* The reader has decoded the key once already, for its hash. */
    CHECK(rdb_read_string(&reader->input, &filler->key_text, &key));

    struct entry entry;
    bool is_repeated = keyspace_find(filler->keyspaces[record->db], key, record->hash, &entry);
    enum rdb_outcome outcome = RDB_VALUE_REFUSED;
    if (!is_repeated)
        outcome = record->type == RDB_STRING ? add_string(reader, record, key, &entry)
                                             : add_collection(reader, record, key, &entry);
    if (likely(outcome == RDB_VALUE_READ)) {
        access_restore(&entry, record->preface.idle_s, record->preface.frequency, filler->now_ms);
        filler->keys_loaded++;
    } else if (outcome == RDB_VALUE_EMPTY) {
        filler->keys_expired++;
    } else {
        rdb_describe_place(&filler->error, chunk->offset + record->start, key);
        if (is_repeated)
            buffer_printf(&filler->error, "comes twice");
        else
            buffer_printf(&filler->error, "has a value that %s", reader->problem);
    }
    return outcome != RDB_VALUE_REFUSED;
}

static bool add_records(struct filler *filler, const struct rdb_chunk *chunk)
{
    filler->now_ms = clock_unix_ms();
    const struct rdb_source *source = filler->fill->source;
    const struct rdb_records *records = &chunk->records[filler->shard];
    for (size_t i = 0; i < records->count; i++) {
        if (i + LOOKAHEAD < records->count) {
            const struct rdb_record *later = &records->at[i + LOOKAHEAD];
            table_prefetch_bucket(&filler->keyspaces[later->db]->table, later->hash);
            __builtin_prefetch(chunk->bytes.data + later->start);
        }
        if (unlikely(source->before_key))
            source->before_key(source->context, records->at[i].len);
        bool added = add_record(filler, chunk, &records->at[i]);
        /* At once, since `before_key` may wait on another thread until nothing is left to be freed. */
        while (reclaim_step())
            continue;
        if (!added)
            return false;
    }
    return true;
}

static void *run_filler(void *argument)
{
    struct filler *filler = argument;
    struct rdb_fill *fill = filler->fill;
    pthread_mutex_lock(&fill->lock);
    for (uint64_t next = 0;; next++) {
        while (next == fill->submitted_count && !fill->ended)
            pthread_cond_wait(&fill->submitted, &fill->lock);
        if (next == fill->submitted_count)
            break;
        struct rdb_chunk *chunk = &fill->chunks[next % CHUNK_COUNT];
        if (!fill->failed) {
            pthread_mutex_unlock(&fill->lock);
            bool added = add_records(filler, chunk);
            pthread_mutex_lock(&fill->lock);
            if (!added && !fill->failed)
                fill->failed = filler;
        }
        if (--chunk->users > 0)
            continue;
        /* Only a chunk that has held one huge value is this large. */
        if (chunk->bytes.capacity > KEPT_CHUNK_BYTES)
            buffer_free(&chunk->bytes);
        pthread_cond_signal(&fill->released);
    }
    pthread_mutex_unlock(&fill->lock);

    rdb_reader_free(&filler->reader);
    buffer_free(&filler->key_text);
    mem_settle();
    return nullptr;
}

struct rdb_fill *rdb_fill_start(struct rdb_dataset *dataset, const struct rdb_source *source)
{
    struct rdb_fill *fill = mem_zalloc_lines(sizeof *fill);
    fill->source = source;
    fill->dataset = dataset;
    pthread_mutex_init(&fill->lock, nullptr);
    pthread_cond_init(&fill->submitted, nullptr);
    pthread_cond_init(&fill->released, nullptr);
    for (unsigned shard = 0; shard < shard_count; shard++) {
        struct filler *filler = &fill->fillers[shard];
        filler->fill = fill;
        filler->shard = shard;
        filler->keyspaces = dataset->keyspaces + (size_t)shard * (size_t)database_count;
        filler->reader.drop_before_ms = source->drop_before_ms;
        int error = pthread_create(&filler->thread, nullptr, run_filler, filler);
        if (error) {
            rdb_fill_finish(fill, &(struct buffer){});
            errno = error;
            return nullptr;
        }
        pthread_setname_np(filler->thread, "rdb-fill");
        fill->filler_count++;
    }
    return fill;
}

struct rdb_chunk *rdb_fill_take_chunk(struct rdb_fill *fill)
{
    pthread_mutex_lock(&fill->lock);
    struct rdb_chunk *chunk = &fill->chunks[fill->submitted_count % CHUNK_COUNT];
    while (chunk->users > 0)
        pthread_cond_wait(&fill->released, &fill->lock);
    pthread_mutex_unlock(&fill->lock);

    chunk->bytes.len = 0;
    for (unsigned shard = 0; shard < fill->filler_count; shard++)
        chunk->records[shard].count = 0;
    return chunk;
}

bool rdb_fill_submit(struct rdb_fill *fill)
{
    pthread_mutex_lock(&fill->lock);
    fill->chunks[fill->submitted_count++ % CHUNK_COUNT].users = fill->filler_count;
    bool sound = !fill->failed;
    pthread_mutex_unlock(&fill->lock);
    pthread_cond_broadcast(&fill->submitted);
    return sound;
}

static void free_fill(struct rdb_fill *fill)
{
    for (unsigned shard = 0; shard < fill->filler_count; shard++)
        buffer_free(&fill->fillers[shard].error);
    for (struct rdb_chunk *chunk = fill->chunks; chunk < fill->chunks + CHUNK_COUNT; chunk++) {
        buffer_free(&chunk->bytes);
        for (unsigned shard = 0; shard < fill->filler_count; shard++)
            mem_free(chunk->records[shard].at);
    }
    pthread_cond_destroy(&fill->submitted);
    pthread_cond_destroy(&fill->released);
    pthread_mutex_destroy(&fill->lock);
    mem_free(fill);
}

bool rdb_fill_finish(struct rdb_fill *fill, struct buffer *error)
{
    pthread_mutex_lock(&fill->lock);
    fill->ended = true;
    pthread_mutex_unlock(&fill->lock);
    pthread_cond_broadcast(&fill->submitted);
    for (struct filler *filler = fill->fillers; filler < fill->fillers + fill->filler_count; filler++) {
        pthread_join(filler->thread, nullptr);
        fill->dataset->keys_loaded += filler->keys_loaded;
        fill->dataset->keys_expired += filler->keys_expired;
    }
    bool sound = !fill->failed;
    if (!sound)
        buffer_append(error, buffer_slice(&fill->failed->error));
    free_fill(fill);
    return sound;
}
