/* A replica's side of the protocol, up to the start of the stream. Runs on the link's thread. */
#pragma once

#include "server/persistence/rdb_load.h"
#include "server/replication/history.h"
#include "server/replication/wire.h"

/* The texts are on the heap, and empty if unset. */
struct introduction {
    char *user;
    char *password;
    char *announce_ip;
    int64_t announce_port;
    char id[REPLICATION_ID_LEN + 1]; /* Of the stream to continue; empty to ask for a full sync. */
    uint64_t offset;
    bool takes_over; /* For FAILOVER: the other server is to become the primary first. */
};

struct sync_answer {
    bool is_full;
    char id[REPLICATION_ID_LEN + 1];
    uint64_t offset;
};

bool handshake_run(struct wire *wire, const struct introduction *introduction, struct sync_answer *answer);

/* How far a snapshot has come. Any thread may read it. */
struct snapshot_progress {
    _Atomic int64_t total_bytes; /* -1 if the primary does not say. */
    _Atomic int64_t read_bytes;
    _Atomic int64_t last_input_us;
};

/* Receives the snapshot of a full sync. On success the caller frees the dataset. */
bool handshake_load_snapshot(struct wire *wire, struct snapshot_progress *progress,
                             struct rdb_dataset *dataset);
