/* The replicas of this server. Each is an ordinary client whose home copies bytes from a log to its output,
 * a window at a time, so nothing that writes ever waits for one. Like its client, a replica belongs to its
 * home and to frozen calls. */
#pragma once

#include "net/address.h"
#include "server/client.h"
#include "server/replication/history.h"

enum replica_state {
    REPLICA_UNATTACHED, /* It has only sent REPLCONF, or it has been dropped. */
    REPLICA_ASKING,     /* Its PSYNC is answered when a change of role is complete. */
    REPLICA_WAITING,    /* For a snapshot to begin. */
    REPLICA_RECEIVING,  /* The snapshot. */
    REPLICA_LOADING,    /* The stream is held back until its first ACK, so that the end mark ends a read. */
    REPLICA_ONLINE,
};

/* What a replica has confirmed. */
struct replica_ack {
    int64_t offset; /* Both are -1 until it has. */
    int64_t synced_offset;
    int64_t at_us;
};

struct replica {
    struct client *client;
    enum replica_state state;

    /* From REPLCONF. */
    char host[256];
    int64_t port;
    bool takes_end_mark;
    bool takes_new_id;
    bool wants_snapshot_only;
    enum snapshot_filter { FILTER_NONE, FILTER_LIBRARIES_ONLY, FILTER_EVERYTHING } filter;

    /* From PSYNC. After a plain SYNC it never acknowledges. */
    bool used_psync;
    char asked_id[REPLICATION_ID_LEN + 1];
    int64_t asked_offset; /* Or -1. */

    struct buffer preamble; /* Goes out before anything from the logs. */
    struct log_reader snapshot;
    struct log_reader stream;

    int64_t attached_us;
    int64_t last_progress_us;
    uint64_t progress_bytes;

    /* Other homes read these through the functions below, so they change under a lock. */
    struct replica_ack ack;
    bool is_online;
    struct replica *next;

    struct replica *next_in_home;
};

struct replication_counters {
    uint64_t full_syncs, partial_syncs, refused_partial_syncs; /* Changed while frozen. */
    _Atomic uint64_t input_bytes, output_bytes, failed_commands;
};

extern struct replication_counters replication_counters;

/* Gives the client a replica if it has none. */
struct replica *replica_of(struct client *client);

void replica_note_ack(struct replica *replica, int64_t offset, int64_t synced_offset);

/* Closes its connection, and logs why. */
void replica_drop(struct replica *replica, const char *reason);

/* For frozen calls. */

/* The attached replicas, oldest first; go on with `next`. */
struct replica *replicas_first(void);

void replica_attach(struct replica *replica);
void replica_set_state(struct replica *replica, enum replica_state state);

/* Continues the stream for each replica that is asking, or has it wait for a snapshot. */
void replicas_answer(void);

/* Drops all but those that are still asking. */
void replicas_drop_all(const char *reason);

/* For a home. */
void replicas_feed(struct home *home);
void replicas_check(struct home *home);

/* For any thread. */

struct replica_counts {
    int64_t attached;
    int64_t online;
    int64_t acknowledging; /* Online ones that speak PSYNC. */
    int64_t fresh;         /* Online, and heard from within the lag. */
    int64_t reached;       /* Online, and have confirmed the offset. */
    int64_t synced;        /* The same, for their append-only files. */
};

struct replica_counts replicas_count(uint64_t offset, int64_t max_lag_seconds);

/* The `fresh` count under min-replicas-max-lag, as of the last recount. */
int64_t replicas_good_count(void);
void replicas_recount(void);

/* Has the replicas confirm `offset` soon. Only with a home's lock held. */
void replicas_request_acks(uint64_t offset);
