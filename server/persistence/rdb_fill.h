/* The threads that decode an RDB's values and fill the keyspaces, one for each shard. The reader hands them
 * chunks: a run of whole records, with a list for each shard of where its keys are. Every thread sees every
 * chunk, in order, and a chunk is used again once all are done with it. */
#pragma once

#include "server/persistence/rdb_load.h"
#include "storage/rdb/format.h"

/* What the records before a key have said of it. */
struct rdb_preface {
    int64_t deadline_ms;
    int32_t idle_s, frequency; /* Or -1. */
};

struct rdb_record {
    size_t start, len; /* Of the key and value, in the chunk's bytes. */
    uint64_t hash;
    struct rdb_preface preface;
    int db;
    enum rdb_type type;
};

struct rdb_records {
    struct rdb_record *at;
    size_t count, capacity;
};

struct rdb_chunk {
    struct buffer bytes;
    uint64_t offset; /* Of its first byte in the input. */
    struct rdb_records records[SHARDS_MAX];
    unsigned users;
};

struct rdb_fill;

/* Returns nullptr, with errno set, if the threads cannot be started. */
struct rdb_fill *rdb_fill_start(struct rdb_dataset *dataset, const struct rdb_source *source);

/* Waits for an empty chunk, which must be submitted before another is taken. */
struct rdb_chunk *rdb_fill_take_chunk(struct rdb_fill *fill);

/* Returns false once a record has been refused. */
bool rdb_fill_submit(struct rdb_fill *fill);

/* Waits for the submitted chunks, adds to the dataset's counts and frees `fill`. If a record was refused, it
 * appends the reason to `error` and returns false. */
bool rdb_fill_finish(struct rdb_fill *fill, struct buffer *error);

/* Starts a message with the offset, and with the start of the key unless its data is nullptr. */
void rdb_describe_place(struct buffer *error, uint64_t offset, struct slice key);
