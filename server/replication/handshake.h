/* A replica's side of the protocol, up to the start of the stream or snapshot. Runs on the link's thread. */
#pragma once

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

/* How a full sync's snapshot ends. */
struct snapshot_head {
    int64_t size; /* -1 if the mark follows it instead. */
    char mark[REPLICATION_ID_LEN + 1];
};

bool handshake_read_snapshot_head(struct wire *wire, struct snapshot_head *head);
