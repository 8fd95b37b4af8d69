/* Receives the snapshot of a full sync, on the link's thread. After a failure the wire's `problem` says why.
 */
#pragma once

#include "server/persistence/rdb_load.h"
#include "server/replication/handshake.h"
#include "server/replication/room.h"

/* How far a snapshot has come. Any thread may read it. */
struct snapshot_progress {
    _Atomic int64_t total_bytes; /* -1 if the primary does not say. */
    _Atomic int64_t read_bytes;
    _Atomic int64_t last_input_us;
};

/* Loads it as it arrives. On success the caller frees the dataset. */
bool download_directly(struct wire *wire, struct snapshot_progress *progress, struct rdb_dataset *dataset);

/* The same by way of an empty file, so that the link cannot make the load fail. So it may make room. */
bool download_by_file(struct wire *wire, struct snapshot_progress *progress, int fd, struct room *room,
                      struct rdb_dataset *dataset);
