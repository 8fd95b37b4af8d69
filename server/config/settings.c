/* Every setting. A row starts with the name, the default as it would be written, and the kind. */
#include "server/persistence/settings.h"
#include "server/acl/users.h"
#include "server/config.h"
#include "server/config/hooks.h"
#include "server/config/setting.h"
#include "server/config/tls.h"
#include "server/memory/client_eviction.h"
#include "server/memory/policy.h"
#include "server/observe/observe.h"
#include "shard/shards.h"
#include "storage/types/limits.h"

// clang-format off
#define TEXT(variable) .kind = SETTING_TEXT, .value = (variable)
#define SWITCH(variable) .kind = SETTING_SWITCH, .value = (variable)
#define NUMBER(variable, low, high) .kind = SETTING_NUMBER, .value = (variable), .min = (low), .max = (high)
#define BYTES(variable, low, high) .kind = SETTING_BYTES, .value = (variable), .min = (low), .max = (high)
#define CHOICE(variable, list) .kind = SETTING_CHOICE, .value = (variable), .choices = (list)
#define CUSTOM(parser, formatter) .kind = SETTING_CUSTOM, .parse = (parser), .format = (formatter)
#define TLS_TEXT(field) TEXT(&config.tls.field), .apply = tls_settings_apply

/* For settings that nothing reads. */
#define ANY_TEXT TEXT(NULL)
#define ANY_WORDS TEXT(NULL), .flags = SETTING_WORDS
#define ANY_SWITCH SWITCH(NULL)
#define ANY_NUMBER NUMBER(NULL, 0, INT32_MAX)
#define ANY_BYTES BYTES(NULL, 0, INT64_MAX)
#define FAMILY .kind = SETTING_FAMILY, .flags = SETTING_WORDS | SETTING_SENSITIVE

#define ALWAYS_INCREMENTAL "Snapshots are always flushed to disk as they grow."
#define NO_REPLICATION "sherd does not replicate."
#define NO_CLUSTER "sherd has no cluster mode."
#define NO_SYSLOG "sherd logs to standard output or to logfile."
#define NO_PINNING "Threads are not pinned; use taskset or a cpuset."
#define NO_TITLE "The process keeps its command line."
#define NO_TUNING "Background work paces itself."
#define ONE_DEFRAG_PACE "Defragmentation has one pace, active-defrag-cycle-max."
#define NO_FREEING "sherd decides by itself when to free in the background."
#define ONE_LOG_FORMAT "The log has one format, Redis's."

#define MB ((int64_t)1 << 20)

const struct setting settings[] = {
    /* Threads. */
    {"shards", "0", NUMBER(&config.shards, 0, SHARDS_MAX), .flags = SETTING_FIXED, .apply = hook_apply_shards,
     .help = "Threads, and parts of the keyspace. 0 means the cores that the affinity mask and CPU quota allow."},
    {"io-backend", "auto", CHOICE(&config.io_backend, "auto, io_uring, epoll"), .flags = SETTING_FIXED,
     .help = "How sockets are served. auto uses io_uring where the kernel permits it."},
    {"busy-poll-us", "50", NUMBER(&config.busy_poll_us, 0, 1000000),
     .help = "Microseconds that a thread keeps looking for work before it sleeps."},

    /* The network. */
    {"port", "6379", NUMBER(&config.port, 0, 65535), .flags = SETTING_FIXED,
     .help = "The TCP port. 0 turns TCP off."},
    {"bind", "* -::*", TEXT(&config.bind), .flags = SETTING_FIXED | SETTING_WORDS,
     .help = "Addresses to listen on. One that starts with - is skipped if it is unavailable."},
    {"unixsocket", "", TEXT(&config.unixsocket), .flags = SETTING_FIXED,
     .help = "The path of a Unix socket to listen on."},
    {"unixsocketperm", "0", .kind = SETTING_OCTAL, .value = &config.unixsocketperm, .max = 0777,
     .flags = SETTING_FIXED, .help = "The Unix socket's mode. 0 leaves it to the umask."},
    {"tcp-backlog", "511", NUMBER(&config.tcp_backlog, 0, INT32_MAX), .flags = SETTING_FIXED,
     .help = "Connections that may wait to be accepted."},
    {"tcp-keepalive", "300", NUMBER(&config.tcp_keepalive, 0, INT32_MAX),
     .help = "Seconds of silence before a peer is probed. 0 turns probes off."},
    {"timeout", "0", NUMBER(&config.timeout, 0, INT32_MAX),
     .help = "Seconds after which an idle client is closed. 0 means never."},
    {"maxclients", "10000", NUMBER(&config.maxclients, 1, UINT32_MAX),
     .help = "Clients that may be connected at once."},
    {"proto-max-bulk-len", "512mb", BYTES(&config.proto_max_bulk_len, MB, 2000 * MB),
     .help = "The longest argument or string value, from 1mb to 2000mb."},
    {"client-query-buffer-limit", "1gb", BYTES(&config.client_query_buffer_limit, MB, INT64_MAX),
     .help = "Unprocessed input at which a client is closed."},
    {"client-output-buffer-limit", "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60",
     CUSTOM(hook_parse_output_limits, hook_format_output_limits), .flags = SETTING_WORDS,
     .help = "Unsent output at which a client is closed: class, hard limit, soft limit and its seconds."},

    /* Access. */
    {"protected-mode", "yes", SWITCH(&config.protected_mode),
     .help = "Serve only local clients while the default user has no password."},
    {"requirepass", "", TEXT(&config.requirepass), .flags = SETTING_SENSITIVE, .apply = users_apply_requirepass,
     .help = "The default user's password."},
    {"enable-debug-command", "no", CHOICE(&config.enable_debug_command, "no, yes, local"),
     .flags = SETTING_FIXED, .help = "Which connections may use DEBUG."},
    {"enable-protected-configs", "no", CHOICE(&config.enable_protected_configs, "no, yes, local"),
     .flags = SETTING_FIXED, .help = "Which connections may change protected settings, such as dir."},
    {"aclfile", "", TEXT(&config.aclfile), .flags = SETTING_FIXED,
     .help = "The file of users that is read at start and by ACL LOAD, and written by ACL SAVE."},
    {"acl-pubsub-default", "resetchannels", CHOICE(&config.acl_pubsub_default, "allchannels, resetchannels"),
     .help = "Whether a new user may use all channels, or none."},
    {"acllog-max-len", "128", NUMBER(&config.acllog_max_len, 0, INT64_MAX), .help = "Entries that ACL LOG keeps."},

    /* The process. */
    {"dir", ".", CUSTOM(hook_parse_dir, hook_format_dir), .flags = SETTING_PROTECTED,
     .help = "The working directory."},
    {"daemonize", "no", SWITCH(&config.daemonize), .flags = SETTING_FIXED,
     .help = "Detach from the terminal and run in the background."},
    {"pidfile", "", TEXT(&config.pidfile), .flags = SETTING_FIXED,
     .help = "A file that holds the process id while the server runs."},
    {"logfile", "", TEXT(&config.logfile), .flags = SETTING_FIXED, .apply = hook_apply_logfile,
     .help = "The file to log to. Empty means standard output."},
    {"loglevel", "notice", CHOICE(&config.loglevel, "debug, verbose, notice, warning, nothing"),
     .apply = hook_apply_loglevel, .help = "The least important messages that are logged."},
    {"crash-log-enabled", "yes", SWITCH(&config.crash_log_enabled), .help = "Log a backtrace on a crash."},

    /* Commands. */
    {"databases", "16", NUMBER(&config.databases, 1, 16384), .flags = SETTING_FIXED,
     .help = "How many numbered databases there are."},
    {"busy-reply-threshold", "5000", NUMBER(&config.busy_reply_threshold, 0, INT64_MAX),
     .aliases = "lua-time-limit", .help = "Milliseconds that a script runs before other clients get BUSY."},
    {"notify-keyspace-events", "", CUSTOM(hook_parse_notify_flags, hook_format_notify_flags),
     .help = "The keyspace events to publish, in Redis's letters. Empty means none."},
    {"tracking-table-max-keys", "1000000", NUMBER(&config.tracking_table_max_keys, 0, INT64_MAX),
     .help = "Keys remembered for client-side caching. 0 means no limit."},

    /* Watching commands. */
    {"slowlog-log-slower-than", "10000", NUMBER(&config.slowlog_log_slower_than, -1, INT64_MAX),
     .apply = observe_choose_commands,
     .help = "Microseconds from which a command is logged; -1 for never. Below 1000, every command is timed."},
    {"slowlog-max-len", "128", NUMBER(&config.slowlog_max_len, 0, INT64_MAX),
     .help = "Entries that SLOWLOG keeps."},
    {"slowlog-entry-max-argc", "32", NUMBER(&config.slowlog_entry_max_argc, 2, INT32_MAX),
     .help = "Arguments that an entry of SLOWLOG keeps."},
    {"slowlog-entry-max-string-len", "128", NUMBER(&config.slowlog_entry_max_string_len, 1, INT64_MAX),
     .help = "Bytes of each argument that an entry of SLOWLOG keeps."},
    {"latency-monitor-threshold", "0", NUMBER(&config.latency_monitor_threshold, 0, INT64_MAX),
     .help = "Milliseconds from which LATENCY records an event. 0 means never."},
    {"latency-tracking", "yes", SWITCH(&config.latency_tracking),
     .help = "Show how the times of commands are spread, in INFO and LATENCY HISTOGRAM."},
    {"latency-tracking-info-percentiles", "50 99 99.9", CUSTOM(hook_parse_percentiles, hook_format_percentiles),
     .flags = SETTING_WORDS, .help = "The percentiles that INFO latencystats shows; at most 32."},

    /* Metrics and probes. */
    {"http-port", "0", NUMBER(&config.http_port, 0, 65535), .flags = SETTING_FIXED,
     .help = "The port for /metrics, /livez and /readyz, which ask for no password. 0 turns it off."},
    {"http-bind", "", TEXT(&config.http_bind), .flags = SETTING_FIXED | SETTING_WORDS,
     .help = "Addresses for http-port. Empty means those of bind."},
    {"http-timeout-ms", "4000", NUMBER(&config.http_timeout_ms, 1, 600000), .flags = SETTING_FIXED,
     .help = "How long an HTTP request waits for the shards before it is answered with 503."},

    /* Encodings. */
    {"hash-max-listpack-entries", "512", NUMBER(&type_limits.hash_max_listpack_entries, 0, INT64_MAX),
     .aliases = "hash-max-ziplist-entries", .help = "The most fields in a compact hash."},
    {"hash-max-listpack-value", "64", BYTES(&type_limits.hash_max_listpack_value, 0, INT64_MAX),
     .aliases = "hash-max-ziplist-value", .help = "The longest field or value in a compact hash."},
    {"list-max-listpack-size", "-2", NUMBER(&type_limits.list_max_listpack_size, INT32_MIN, INT32_MAX),
     .aliases = "list-max-ziplist-size",
     .help = "The most elements in a compact list; -1 to -5 limit it to 4, 8, 16, 32 or 64 KB instead."},
    {"set-max-intset-entries", "512", NUMBER(&type_limits.set_max_intset_entries, 0, INT64_MAX),
     .help = "The most members in a compact set of integers."},
    {"set-max-listpack-entries", "128", NUMBER(&type_limits.set_max_listpack_entries, 0, INT64_MAX),
     .help = "The most members in any other compact set."},
    {"set-max-listpack-value", "64", NUMBER(&type_limits.set_max_listpack_value, 0, INT64_MAX),
     .help = "The longest member in a compact set."},
    {"zset-max-listpack-entries", "128", NUMBER(&type_limits.zset_max_listpack_entries, 0, INT64_MAX),
     .aliases = "zset-max-ziplist-entries", .help = "The most members in a compact sorted set."},
    {"zset-max-listpack-value", "64", BYTES(&type_limits.zset_max_listpack_value, 0, INT64_MAX),
     .aliases = "zset-max-ziplist-value", .help = "The longest member in a compact sorted set."},
    {"stream-node-max-bytes", "4096", BYTES(&type_limits.stream_node_max_bytes, 0, INT64_MAX),
     .help = "The size of a stream's nodes. 0 means no limit."},
    {"stream-node-max-entries", "100", NUMBER(&type_limits.stream_node_max_entries, 0, INT64_MAX),
     .help = "The most entries in a stream's node. 0 means no limit."},
    {"stream-idmp-duration", "100", NUMBER(&type_limits.stream_idmp_duration, 1, 86400),
     .help = "Seconds for which a stream remembers an idempotent id."},
    {"stream-idmp-maxsize", "100", NUMBER(&type_limits.stream_idmp_maxsize, 1, 10000),
     .help = "Idempotent ids that a stream remembers for each producer."},
    {"hll-sparse-max-bytes", "3000", BYTES(&type_limits.hll_sparse_max_bytes, 0, INT64_MAX),
     .help = "The size at which a HyperLogLog becomes dense."},

    /* Memory. */
    {"maxmemory", "0", BYTES(&config.maxmemory, 0, INT64_MAX), .apply = policy_apply,
     .help = "The memory limit. 0 means none. If it is not given, 70% of the cgroup's limit, where there is one."},
    {"maxmemory-policy", "noeviction", CHOICE(&config.maxmemory_policy, POLICY_NAMES), .apply = policy_apply,
     .help = "Which keys are evicted at the limit. With none to evict, commands that need memory are refused."},
    {"maxmemory-samples", "5", NUMBER(&config.maxmemory_samples, 1, 64),
     .help = "How many keys are compared for each one evicted."},
    {"maxmemory-eviction-tenacity", "10", NUMBER(&config.maxmemory_eviction_tenacity, 0, 100),
     .help = "How long eviction may keep commands waiting: 10 is half a millisecond, and 100 has no limit."},
    {"maxmemory-clients", "0", CUSTOM(client_eviction_parse, client_eviction_format), .apply = client_eviction_apply,
     .help = "The limit on all clients' buffers together, in bytes or as a percentage of maxmemory. 0 means none."},
    {"lfu-log-factor", "10", NUMBER(&config.lfu_log_factor, 0, INT32_MAX),
     .help = "The higher, the more accesses it takes to raise a key's LFU count."},
    {"lfu-decay-time", "1", NUMBER(&config.lfu_decay_time, 0, INT32_MAX),
     .help = "The idle minutes that lower a key's LFU count by one. 0 means never."},
    {"activedefrag", "yes", SWITCH(&config.activedefrag),
     .help = "Move data together in the background, so that free memory can go back to the system."},
    {"active-defrag-ignore-bytes", "2mb", BYTES(&config.active_defrag_ignore_bytes, 1, INT64_MAX),
     .help = "The least free memory among the data that starts defragmentation."},
    {"active-defrag-threshold-lower", "5", NUMBER(&config.active_defrag_threshold_lower, 0, 1000),
     .help = "The same, as a percentage of the memory in use. Both must be passed."},
    {"active-defrag-cycle-max", "25", NUMBER(&config.active_defrag_cycle_max, 1, 99),
     .help = "The percentage of each shard's time that defragmentation may take."},
    {"active-defrag-cycle-min", "1", NUMBER(NULL, 1, 99), .ignored = ONE_DEFRAG_PACE},
    {"active-defrag-threshold-upper", "100", NUMBER(NULL, 0, 1000), .ignored = ONE_DEFRAG_PACE},
    {"active-defrag-max-scan-fields", "1000", NUMBER(NULL, 1, INT64_MAX),
     .ignored = "Every value is defragmented in slices."},

    /* Snapshots. */
    {"save", "", CUSTOM(persistence_parse_save_rules, persistence_format_save_rules), .flags = SETTING_WORDS,
     .apply = persistence_apply_settings,
     .help = "Pairs of seconds and changes after which a snapshot is saved; at most 32. With any, a shutdown saves too."},
    {"dbfilename", "dump.rdb", TEXT(&config.dbfilename), .flags = SETTING_PROTECTED,
     .apply = persistence_apply_settings, .help = "The name of the snapshot file in dir."},
    {"stop-writes-on-bgsave-error", "yes", SWITCH(&config.stop_writes_on_bgsave_error),
     .apply = persistence_apply_settings, .help = "With save rules, refuse writes while background saves fail."},
    {"rdbcompression", "yes", SWITCH(&config.rdbcompression), .help =
     "Compress strings of 64 bytes or more in snapshots and DUMP payloads."},
    {"rdbchecksum", "yes", SWITCH(&config.rdbchecksum), .help = "Write and check the checksums of snapshots."},
    {"rdb-del-sync-files", "no", ANY_SWITCH, .ignored = "Replication writes no files of its own."},
    {"rdb-save-incremental-fsync", "yes", ANY_SWITCH, .ignored = ALWAYS_INCREMENTAL},
    {"rdb-version-check", "strict", CHOICE(NULL, "strict, relaxed"), .ignored = "An unknown version is always refused."},
    {"shutdown-on-sigint", "default", TEXT(&config.shutdown_on_sigint), .flags = SETTING_WORDS,
     .apply = persistence_apply_settings, .help = "Whether SIGINT saves a snapshot: save, nosave or default."},
    {"shutdown-on-sigterm", "default", TEXT(&config.shutdown_on_sigterm), .flags = SETTING_WORDS,
     .apply = persistence_apply_settings, .help = "The same for SIGTERM."},

    /* The append-only file. */
    {"appendonly", "yes", SWITCH(&config.appendonly), .apply = persistence_apply_settings,
     .help = "Write every change to the append-only file before it is acknowledged."},
    {"appendfilename", "appendonly.aof", TEXT(&config.appendfilename), .flags = SETTING_FIXED,
     .help = "What the names of the append-only file's parts start with."},
    {"appenddirname", "appendonlydir", TEXT(&config.appenddirname), .flags = SETTING_FIXED,
     .help = "The directory of those parts, in dir."},
    {"appendfsync", "everysec", CHOICE(&config.appendfsync, "everysec, always, no"),
     .apply = persistence_apply_settings,
     .help = "When the file is synced: within a second, before each reply, or when the kernel likes."},
    {"no-appendfsync-on-rewrite", "no", SWITCH(&config.no_appendfsync_on_rewrite),
     .apply = persistence_apply_settings, .help = "Do not sync the file during a rewrite or background save."},
    {"auto-aof-rewrite-percentage", "100", NUMBER(&config.auto_aof_rewrite_percentage, 0, INT32_MAX),
     .help = "Growth since the last rewrite at which the next starts. 0 means never."},
    {"auto-aof-rewrite-min-size", "64mb", BYTES(&config.auto_aof_rewrite_min_size, 0, INT64_MAX),
     .help = "The size below which no rewrite starts by itself."},
    {"aof-load-truncated", "yes", SWITCH(&config.aof_load_truncated),
     .help = "At start, cut a torn tail off the file rather than refuse it."},
    {"aof-load-corrupt-tail-max-size", "0", BYTES(&config.aof_load_corrupt_tail_max_size, 0, INT64_MAX),
     .help = "The longest corrupt tail that is cut off too."},
    {"aof-use-rdb-preamble", "yes", ANY_SWITCH, .ignored = "A base is always written as an RDB."},
    {"aof-timestamp-enabled", "no", ANY_SWITCH, .ignored = "Timestamps are read past, but not written."},
    {"aof-rewrite-incremental-fsync", "yes", ANY_SWITCH, .ignored = ALWAYS_INCREMENTAL},

    /* Replication. */
    {"replicaof", "", TEXT(NULL), .aliases = "slaveof", .flags = SETTING_FIXED | SETTING_WORDS,
     .refused = NO_REPLICATION},
    {"min-replicas-to-write", "0", ANY_NUMBER, .aliases = "min-slaves-to-write", .refused = NO_REPLICATION},
    {"min-replicas-max-lag", "10", ANY_NUMBER, .aliases = "min-slaves-max-lag", .ignored = NO_REPLICATION},
    {"masterauth", "", ANY_TEXT, .aliases = "primaryauth", .flags = SETTING_SENSITIVE, .ignored = NO_REPLICATION},
    {"masteruser", "", ANY_TEXT, .aliases = "primaryuser", .flags = SETTING_SENSITIVE, .ignored = NO_REPLICATION},
    {"bind-source-addr", "", ANY_TEXT, .ignored = NO_REPLICATION},
    {"replica-serve-stale-data", "yes", ANY_SWITCH, .aliases = "slave-serve-stale-data", .ignored = NO_REPLICATION},
    {"replica-read-only", "yes", ANY_SWITCH, .aliases = "slave-read-only", .ignored = NO_REPLICATION},
    {"replica-priority", "100", ANY_NUMBER, .aliases = "slave-priority", .ignored = NO_REPLICATION},
    {"replica-announced", "yes", ANY_SWITCH, .ignored = NO_REPLICATION},
    {"replica-announce-ip", "", ANY_TEXT, .aliases = "slave-announce-ip", .ignored = NO_REPLICATION},
    {"replica-announce-port", "0", NUMBER(NULL, 0, 65535), .aliases = "slave-announce-port",
     .ignored = NO_REPLICATION},
    {"replica-ignore-maxmemory", "yes", ANY_SWITCH, .aliases = "slave-ignore-maxmemory", .ignored = NO_REPLICATION},
    {"replica-ignore-disk-write-errors", "no", ANY_SWITCH, .ignored = NO_REPLICATION},
    {"replica-full-sync-buffer-limit", "0", ANY_BYTES, .ignored = NO_REPLICATION},
    {"repl-backlog-size", "1mb", ANY_BYTES, .ignored = NO_REPLICATION},
    {"repl-backlog-ttl", "3600", ANY_NUMBER, .ignored = NO_REPLICATION},
    {"repl-timeout", "60", ANY_NUMBER, .ignored = NO_REPLICATION},
    {"repl-ping-replica-period", "10", ANY_NUMBER, .aliases = "repl-ping-slave-period", .ignored = NO_REPLICATION},
    {"repl-disable-tcp-nodelay", "no", ANY_SWITCH, .ignored = NO_REPLICATION},
    {"repl-diskless-sync", "yes", ANY_SWITCH, .ignored = NO_REPLICATION},
    {"repl-diskless-sync-delay", "5", ANY_NUMBER, .ignored = NO_REPLICATION},
    {"repl-diskless-sync-max-replicas", "0", ANY_NUMBER, .ignored = NO_REPLICATION},
    {"repl-diskless-load", "disabled", CHOICE(NULL, "disabled, on-empty-db, swapdb, flushdb, flush-before-load"),
     .ignored = NO_REPLICATION},
    {"dual-channel-replication-enabled", "no", ANY_SWITCH, .aliases = "repl-rdb-channel", .ignored = NO_REPLICATION},
    {"propagation-error-behavior", "ignore", CHOICE(NULL, "ignore, panic, panic-on-replicas"),
     .ignored = NO_REPLICATION},
    {"shutdown-timeout", "10", ANY_NUMBER, .ignored = NO_REPLICATION},

    /* TLS. */
    {"tls-port", "0", NUMBER(&config.tls_port, 0, 65535), .flags = SETTING_FIXED,
     .help = "The port for TLS, on the addresses of bind. 0 turns it off."},
    {"tls-cert-file", "", TLS_TEXT(server.cert_file),
     .help = "The server's certificate chain, in PEM. Setting it, even to the same path, reads all TLS files again."},
    {"tls-key-file", "", TLS_TEXT(server.key_file), .help = "The server's private key, in PEM."},
    {"tls-key-file-pass", "", TLS_TEXT(server.key_password), .flags = SETTING_SENSITIVE,
     .help = "The password of tls-key-file, if it is encrypted."},
    {"tls-client-cert-file", "", TLS_TEXT(client.cert_file),
     .help = "The certificate for outgoing connections. Empty means the server's."},
    {"tls-client-key-file", "", TLS_TEXT(client.key_file), .help = "The private key of tls-client-cert-file."},
    {"tls-client-key-file-pass", "", TLS_TEXT(client.key_password), .flags = SETTING_SENSITIVE,
     .help = "The password of tls-client-key-file, if it is encrypted."},
    {"tls-ca-cert-file", "", TLS_TEXT(ca_cert_file), .help = "The authorities that may sign peers' certificates."},
    {"tls-ca-cert-dir", "", TLS_TEXT(ca_cert_dir), .help = "A folder of such authorities, prepared by openssl rehash."},
    {"tls-auth-clients", "yes", CHOICE(&config.tls.auth_clients, "no, yes, optional"), .apply = tls_settings_apply,
     .help = "Whether clients must show a certificate. With optional, one that is shown must be valid."},
    {"tls-auth-clients-user", "off", CHOICE(&config.tls_auth_clients_user, "CN, off"),
     .help = "With CN, a client is logged in as the ACL user that its certificate's common name names."},
    {"tls-replication", "no", SWITCH(&config.tls.replication), .apply = tls_settings_apply,
     .help = "A replica connects to its primary with TLS."},
    {"tls-protocols", "", TLS_TEXT(protocols), .flags = SETTING_WORDS,
     .help = "Any of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3. Empty means the last two."},
    {"tls-ciphers", "", TLS_TEXT(ciphers), .help = "The ciphers for TLS 1.2 and older, in OpenSSL's syntax."},
    {"tls-ciphersuites", "", TLS_TEXT(ciphersuites), .help = "The cipher suites for TLS 1.3, in OpenSSL's syntax."},
    {"tls-prefer-server-ciphers", "no", SWITCH(&config.tls.prefer_server_ciphers), .apply = tls_settings_apply,
     .help = "Choose a cipher by the server's order, not the client's."},
    {"tls-dh-params-file", "", TLS_TEXT(dh_params_file),
     .help = "Parameters for finite-field Diffie-Hellman. Empty means OpenSSL's own."},
    {"tls-session-caching", "yes", SWITCH(&config.tls.session_caching), .apply = tls_settings_apply,
     .help = "Let clients resume TLS sessions."},
    {"tls-session-cache-size", "20480", NUMBER(&config.tls.session_cache_size, 0, INT32_MAX),
     .apply = tls_settings_apply, .help = "Sessions that are remembered. 0 means no limit."},
    {"tls-session-cache-timeout", "300", NUMBER(&config.tls.session_cache_timeout, 0, INT32_MAX),
     .apply = tls_settings_apply, .help = "Seconds for which a session can be resumed."},
    {"tls-cluster", "no", ANY_SWITCH, .ignored = NO_CLUSTER},
    {"tls-auto-reload-interval", "0", ANY_NUMBER, .refused = "Reload certificates with CONFIG SET tls-cert-file."},

    /* Features that are left out. */
    {"cluster-enabled", "no", ANY_SWITCH, .flags = SETTING_FIXED, .refused = NO_CLUSTER},
    {"cluster-*", "", FAMILY, .ignored = NO_CLUSTER},
    {"slot-migration-*", "", FAMILY, .ignored = NO_CLUSTER},
    {"rdma-port", "0", ANY_NUMBER, .refused = "sherd has no RDMA."},
    {"rdma-*", "", FAMILY, .ignored = "sherd has no RDMA."},
    {"array-*", "", FAMILY, .ignored = "sherd has no arrays."},
    {"vset-*", "", FAMILY, .ignored = "sherd has no vector sets."},
    {"commandlog-*", "", FAMILY, .ignored = "Use the slowlog settings."},
    {"enable-module-command", "no", CHOICE(NULL, "no, yes, local"), .flags = SETTING_FIXED,
     .ignored = "sherd has no modules."},
    {"gopher-enabled", "no", ANY_SWITCH, .ignored = "sherd does not speak Gopher."},
    {"import-mode", "no", ANY_SWITCH, .refused = "Expiry cannot be suspended for an import."},
    {"unixsocketgroup", "", ANY_TEXT, .refused = "Give the socket's folder the group and the setgid bit."},
    {"socket-mark-id", "0", NUMBER(NULL, 0, UINT32_MAX), .refused = "Sockets are not marked for firewall rules."},
    {"hash-seed", "", ANY_TEXT, .refused = "Keys are always hashed with a random secret."},
    {"mptcp", "no", ANY_SWITCH, .ignored = "Connections use plain TCP."},
    {"repl-mptcp", "no", ANY_SWITCH, .ignored = "Connections use plain TCP."},
    {"availability-zone", "", ANY_TEXT, .ignored = "HELLO and INFO answer as Redis does, without a zone."},
    {"extended-redis-compatibility", "no", ANY_SWITCH, .ignored = "sherd always presents itself as Redis."},

    /* Tuning for another design. */
    {"io-threads", "1", NUMBER(NULL, 1, 256), .ignored = "Every shard's thread serves sockets; see shards."},
    {"io-threads-do-reads", "no", ANY_SWITCH, .ignored = "Every shard's thread serves sockets; see shards."},
    {"hz", "10", ANY_NUMBER, .ignored = NO_TUNING},
    {"dynamic-hz", "yes", ANY_SWITCH, .ignored = NO_TUNING},
    {"active-expire-effort", "1", NUMBER(NULL, 1, 10), .ignored = NO_TUNING},
    {"activerehashing", "yes", ANY_SWITCH, .ignored = NO_TUNING},
    {"max-new-connections-per-cycle", "10", ANY_NUMBER, .ignored = NO_TUNING},
    {"max-new-tls-connections-per-cycle", "1", ANY_NUMBER, .ignored = NO_TUNING},
    {"lookahead", "16", ANY_NUMBER, .aliases = "prefetch-batch-max-size",
     .ignored = "Whole batches are always parsed and prefetched ahead."},
    {"lazyfree-lazy-eviction", "no", ANY_SWITCH, .ignored = NO_FREEING},
    {"lazyfree-lazy-expire", "no", ANY_SWITCH, .ignored = NO_FREEING},
    {"lazyfree-lazy-server-del", "no", ANY_SWITCH, .ignored = NO_FREEING},
    {"lazyfree-lazy-user-del", "no", ANY_SWITCH, .ignored = NO_FREEING},
    {"lazyfree-lazy-user-flush", "no", ANY_SWITCH, .ignored = NO_FREEING},
    {"replica-lazy-flush", "no", ANY_SWITCH, .aliases = "slave-lazy-flush", .ignored = NO_FREEING},
    {"list-compress-depth", "0", ANY_NUMBER, .ignored = "Lists are not compressed."},
    {"list-max-ziplist-entries", "512", ANY_NUMBER, .ignored = "Use list-max-listpack-size."},
    {"list-max-ziplist-value", "64", ANY_NUMBER, .ignored = "Use list-max-listpack-size."},
    {"lua-replicate-commands", "yes", ANY_SWITCH, .ignored = "Scripts are always journaled by their effects."},
    {"sanitize-dump-payload", "no", CHOICE(NULL, "no, yes, clients"),
     .ignored = "Serialised values are never used unchecked."},
    {"key-memory-histograms", "no", ANY_SWITCH, .ignored = "INFO has no histograms of key sizes."},
    {"jemalloc-bg-thread", "yes", ANY_SWITCH, .ignored = "The allocator is mimalloc."},
    {"disable-thp", "yes", ANY_SWITCH, .ignored = "Huge pages slow down forks, and sherd does not fork to save."},
    {"locale-collate", "", ANY_TEXT, .ignored = "Text is always compared byte by byte."},
    {"server-cpulist", "", ANY_TEXT, .aliases = "server_cpulist", .ignored = NO_PINNING},
    {"bio-cpulist", "", ANY_TEXT, .aliases = "bio_cpulist", .ignored = NO_PINNING},
    {"aof-rewrite-cpulist", "", ANY_TEXT, .aliases = "aof_rewrite_cpulist", .ignored = NO_PINNING},
    {"bgsave-cpulist", "", ANY_TEXT, .aliases = "bgsave_cpulist", .ignored = NO_PINNING},
    {"oom-score-adj", "no", CHOICE(NULL, "no, yes, relative, absolute"),
     .ignored = "Set the score in the service manager."},
    {"oom-score-adj-values", "0 200 800", ANY_WORDS, .ignored = "Set the score in the service manager."},
    {"supervised", "no", CHOICE(NULL, "upstart, systemd, auto, no"),
     .ignored = "sherd does not signal readiness; use Type=exec."},
    {"set-proc-title", "yes", ANY_SWITCH, .ignored = NO_TITLE},
    {"proc-title-template", "{title} {listen-addr} {server-mode}", ANY_TEXT, .ignored = NO_TITLE},
    {"syslog-enabled", "no", ANY_SWITCH, .ignored = NO_SYSLOG},
    {"syslog-ident", "redis", ANY_TEXT, .ignored = NO_SYSLOG},
    {"syslog-facility", "local0", ANY_TEXT, .ignored = NO_SYSLOG},
    {"log-format", "legacy", ANY_TEXT, .ignored = ONE_LOG_FORMAT},
    {"log-timestamp-format", "legacy", ANY_TEXT, .ignored = ONE_LOG_FORMAT},
    {"always-show-logo", "no", ANY_SWITCH, .ignored = "There is no logo."},
    {"ignore-warnings", "", ANY_WORDS, .ignored = "No warning stops the server from starting."},
    {"hide-user-data-from-log", "no", ANY_SWITCH, .ignored = "Keys and values are never logged."},
    {"crash-memcheck-enabled", "yes", ANY_SWITCH, .ignored = "Memory is not tested after a crash."},
};
// clang-format on

const size_t setting_count = COUNT_OF(settings);
