/* Loads an RDB of Redis 6 to 8.8 or Valkey 7 to 9.1 into keyspaces that nobody else can see yet, so that a
 * failed load leaves the server's data as it was. The calling thread reads and splits the input, and a
 * short-lived thread for each shard decodes and inserts. Nothing in the input is trusted. */
#pragma once

#include <sys/types.h>

#include "server/call.h"
#include "storage/keyspace.h"

struct rdb_source {
    /* Waits for 1 to `len` bytes, as read(2) does: 0 is the end, and -1 a failure with errno set. It is
     * called only while the RDB is incomplete, but may be asked for more bytes than belong to it. */
    ssize_t (*read)(void *context, char *to, size_t len);
    /* Optional. Called on the calling thread after about each megabyte. Returning false cancels the load. */
    bool (*progress)(void *context, uint64_t bytes);
    void *context;

    uint64_t size; /* An upper bound on the RDB's length, or 0 if unknown. It only helps to size tables. */
    /* Keys and hash fields with an earlier deadline are dropped. Zero keeps them all, as a replica and the
     * base of an append-only file must. */
    int64_t drop_before_ms;
    bool skip_checksum; /* For rdbchecksum no. A checksum of zero is never checked. */
    /* Optional. Called on any of the load's threads, before a key that has so many bytes in the RDB is made.
     */
    void (*before_key)(void *context, size_t bytes);
};

struct rdb_dataset {
    struct keyspace **keyspaces; /* At shard * database_count + db. */
    struct buffer libraries;     /* Records, for libraries_restore(). */
    uint64_t keys_loaded, keys_expired;
    int replication_db; /* Selected in the stream of changes that follows, or -1. */

    uint64_t consumed;     /* The RDB's length, with its checksum. */
    struct buffer surplus; /* What was read beyond that. */
};

/* Blocks until the load is over; any thread may call it. On failure it appends "at offset N: cause" to
 * `error`. Either way, finish with rdb_dataset_free(). */
bool rdb_load(const struct rdb_source *source, struct rdb_dataset *dataset, struct buffer *error);

/* Replaces all databases and function libraries with the dataset's, and frees the old keys in the
 * background. `call` is that of a frozen task, in which watchers, waiters and tracking clients are told; or
 * nullptr before the server serves. If a library does not compile, nothing changes and `error` says why. */
bool rdb_dataset_install(struct rdb_dataset *dataset, struct call *call, struct buffer *error);

/* Frees whatever was not installed, at once. */
void rdb_dataset_free(struct rdb_dataset *dataset);
