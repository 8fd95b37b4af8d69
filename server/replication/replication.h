/* What the rest of the server needs of replication. docs/replication.md describes the behaviour.
 *
 *     primary ──► link ──► applier ──► data ──► journal
 *                  │                               │
 *                  └─ on a replica ─► history ◄────┘ on a primary
 *                                        │
 *                 snapshot ──► full sync ┴──► replicas, each fed by its home
 */
#pragma once

#include "server/call.h"

struct home;
struct info;

#define ERR_READ_ONLY "READONLY You can't write against a read only replica."
#define ERR_STALE "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."

enum propagation_errors { PROPAGATION_IGNORE, PROPAGATION_PANIC, PROPAGATION_PANIC_ON_REPLICAS };

/* As in `config`, these change only while frozen. Times are in seconds. */
struct replication_settings {
    char *primary_host; /* nullptr on a primary. */
    int primary_port;
    char *password;
    char *user;
    char *source_address;
    char *announce_ip;
    int64_t announce_port;
    bool announced;
    int64_t priority;
    bool read_only;
    bool serve_stale_data;
    int64_t propagation_errors;

    int64_t min_replicas;
    int64_t min_replicas_max_lag;
    int64_t backlog_bytes;
    int64_t backlog_ttl;
    int64_t timeout;
    int64_t ping_period;
    int64_t sync_delay;
    int64_t sync_max_replicas;
    int64_t shutdown_timeout;
};

extern struct replication_settings replication;

const char *replication_parse_primary(struct slice text);
void replication_format_primary(struct buffer *text);
const char *replication_apply_settings(void);

static inline bool server_is_replica(void)
{
    return replication.primary_host != nullptr;
}

/* The error that a client's write gets now, or nullptr. */
const char *replication_write_refusal(void);

/* Whether commands without CMD_STALE are to be refused. */
bool replication_is_stale(void);

/* Journals a command that changes no data, such as PUBLISH, if replicas may be listening. */
void replication_forward(struct call *call);

/* Before the homes start, once they run, and before they stop. Stopping gives the replicas shutdown-timeout
 * to catch up, unless some thread has asked it to hurry. */
void replication_setup(void);
void replication_start(void);
void replication_stop(void);
void replication_hurry_stop(void);

/* For a home, with its lock held: ten times a second, and at the end of each turn. */
void replication_tick(struct home *home, bool is_whole_second);
void replication_end_turn(struct home *home);

/* For a client that has a `replica`. Those that have only sent REPLCONF are not attached. */
bool replica_is_attached(const struct client *client);
size_t replica_owed_bytes(const struct client *client); /* What counts against its output limit. */
void replica_free(struct client *client);

/* The bytes of the stream that are held for the backlog and for slow replicas. Any thread may ask. */
size_t replication_buffer_bytes(void);

/* The lines of INFO stats, and CONFIG RESETSTAT. Only while frozen. */
void replication_info_stats(struct info *info);
void replication_reset_stats(void);
