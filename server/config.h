/* The settings in force. They change only while the server is frozen (see CMD_FREEZE), so handlers and
 * network code read them without a lock. config/settings.c declares their names, defaults and bounds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "net/tls_context.h"

enum io_backend_choice { IO_BACKEND_AUTO, IO_BACKEND_IO_URING, IO_BACKEND_EPOLL };

enum client_class { CLIENT_CLASS_NORMAL, CLIENT_CLASS_REPLICA, CLIENT_CLASS_PUBSUB, CLIENT_CLASS_COUNT };

/* Who may use a dangerous feature. */
enum protected_access { ACCESS_NO, ACCESS_YES, ACCESS_LOCAL };

enum channel_default { CHANNELS_ALL, CHANNELS_NONE };

/* The field of a client's certificate that names its user. */
enum tls_user_field { TLS_USER_COMMON_NAME, TLS_USER_OFF };

enum { LATENCY_PERCENTILES_MAX = 32 };

enum fsync_policy { FSYNC_EVERYSEC, FSYNC_ALWAYS, FSYNC_NO };

enum { SAVE_RULES_MAX = 32 };

struct save_rule {
    int64_t seconds;
    int64_t changes;
};

/* Zero means no limit. */
struct output_limit {
    int64_t hard_bytes;
    int64_t soft_bytes;
    int64_t soft_seconds;
};

/* Numbers and choices are int64_t, switches are bool, and texts are never nullptr. */
struct config {
    /* Fixed at start. */
    int64_t shards; /* Never zero once the configuration is loaded. */
    int64_t io_backend;
    char *server_cpulist;
    char *bio_cpulist;
    int64_t databases;
    int64_t http_port;
    char *http_bind;
    int64_t http_timeout_ms;
    char *unixsocket;
    int64_t unixsocketperm;
    int64_t tcp_backlog;
    bool daemonize;
    char *pidfile;
    char *logfile;
    char *file; /* The absolute path of the config file; empty if there is none. */
    int64_t enable_debug_command;
    int64_t enable_protected_configs;

    /* Connections. */
    int64_t port;
    int64_t tls_port;
    char *bind; /* Addresses separated by spaces. */
    bool protected_mode;
    char *requirepass;
    int64_t maxclients;
    int64_t timeout;
    int64_t tcp_keepalive;
    int64_t proto_max_bulk_len;
    int64_t client_query_buffer_limit;
    struct output_limit client_output_buffer_limit[CLIENT_CLASS_COUNT];
    int64_t busy_poll_us;

    /* Commands. */
    int64_t busy_reply_threshold;
    int64_t script_max_memory;
    int64_t notify_keyspace_events;
    int64_t tracking_table_max_keys;

    /* TLS. */
    struct tls_options tls;
    int64_t tls_auth_clients_user;

    /* Memory. */
    int64_t maxmemory;
    int64_t maxmemory_policy;
    int64_t maxmemory_samples;
    int64_t maxmemory_eviction_tenacity;
    int64_t memory_ceiling;
    int64_t maxmemory_clients; /* Bytes; or, if negative, a percentage of maxmemory. */
    int64_t lfu_log_factor;
    int64_t lfu_decay_time;
    bool activedefrag;
    int64_t active_defrag_ignore_bytes;
    int64_t active_defrag_threshold_lower;
    int64_t active_defrag_threshold_upper;
    int64_t active_defrag_cycle_min;
    int64_t active_defrag_cycle_max;

    /* Snapshots. */
    struct save_rule save_rules[SAVE_RULES_MAX];
    size_t save_rule_count;
    char *dbfilename;
    bool stop_writes_on_bgsave_error;
    bool rdbcompression;
    bool rdbchecksum;
    char *shutdown_on_sigint;
    char *shutdown_on_sigterm;

    /* The append-only file. Its two names are fixed at start. */
    bool appendonly;
    char *appendfilename;
    char *appenddirname;
    int64_t appendfsync;
    bool no_appendfsync_on_rewrite;
    int64_t auto_aof_rewrite_percentage;
    int64_t auto_aof_rewrite_min_size;
    bool aof_load_truncated;
    int64_t aof_load_corrupt_tail_max_size;

    /* Access control. */
    char *aclfile;
    int64_t acl_pubsub_default;
    int64_t acllog_max_len;

    /* Diagnostics. */
    int64_t slowlog_log_slower_than;
    int64_t slowlog_max_len;
    int64_t slowlog_entry_max_argc;
    int64_t slowlog_entry_max_string_len;
    int64_t latency_monitor_threshold;
    bool latency_tracking;
    double latency_percentiles[LATENCY_PERCENTILES_MAX];
    size_t latency_percentile_count;
    int64_t loglevel;
    bool crash_log_enabled;
};

extern struct config config;

/* Applies the defaults, then the file and flags on the command line. Prints and exits for --help and
 * --version, and on any error. The command table must have been built, as users' rules name commands. */
void config_load(int argc, char **argv);

/* Whether that file or those flags named the setting. */
bool config_mentions(const char *name);

/* Applies only the defaults, for tests. */
void config_load_defaults(void);
