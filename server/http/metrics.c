#include "server/http/metrics.h"

#include "server/http/info_text.h"
#include "storage/base/real.h"

/* Names that start with redis_ are those of redis_exporter, so that its dashboards work. */
struct metric {
    const char *name; /* A counter's ends with _total. */
    const char *field;
    const char *help;

    /* If set, `field` is the start of several fields' names, and the rest of each name is this label's value.
     */
    const char *label;
    const char *item;       /* Which item of those fields' lists; all of them if nullptr... */
    const char *item_label; /* ...with this label for their names. */
    double scale;           /* To base units; zero means one. */
};

// clang-format off
#define BY_COMMAND(name) .label = "cmd", .item = (name)
#define BY_DATABASE(name) .label = "db", .item = (name)
#define BY_SHARD(name) .label = "shard", .item = (name)
#define BY_THREAD(name) .label = "thread", .item = (name)

static const struct metric metrics[] = {
    {"redis_uptime_in_seconds", "uptime_in_seconds", "Time since the server started."},
    {"redis_cpu_user_seconds_total", "used_cpu_user", "Processor time in the server's own code."},
    {"redis_cpu_sys_seconds_total", "used_cpu_sys", "Processor time in the kernel."},

    {"redis_connected_clients", "connected_clients", "Open connections."},
    {"redis_blocked_clients", "blocked_clients", "Clients that wait in a blocking command."},
    {"redis_tracking_clients", "tracking_clients", "Clients with client-side caching."},
    {"redis_config_maxclients", "maxclients", "The limit on open connections."},
    {"redis_connections_received_total", "total_connections_received", "Connections accepted."},
    {"redis_rejected_connections_total", "rejected_connections", "Connections turned away."},
    {"redis_client_output_buffer_limit_disconnections_total", "client_output_buffer_limit_disconnections",
     "Clients closed for unsent output."},
    {"redis_client_query_buffer_limit_disconnections_total", "client_query_buffer_limit_disconnections",
     "Clients closed for unprocessed input."},
    {"redis_net_input_bytes_total", "total_net_input_bytes", "Bytes received."},
    {"redis_net_output_bytes_total", "total_net_output_bytes", "Bytes sent."},
    {"redis_acl_access_denied_auth_total", "acl_access_denied_auth", "Failed logins."},
    {"redis_acl_access_denied_cmd_total", "acl_access_denied_cmd", "Refusals because of the command."},
    {"redis_acl_access_denied_key_total", "acl_access_denied_key", "Refusals because of a key."},
    {"redis_acl_access_denied_channel_total", "acl_access_denied_channel", "Refusals because of a channel."},

    {"redis_memory_used_bytes", "used_memory", "Memory allocated."},
    {"redis_memory_used_rss_bytes", "used_memory_rss", "Memory resident."},
    {"redis_memory_used_peak_bytes", "used_memory_peak", "The most memory that has been allocated."},
    {"redis_memory_used_lua_bytes", "used_memory_lua", "Memory of the Lua states."},
    {"redis_memory_max_bytes", "maxmemory", "The limit on allocated memory, or zero."},
    {"sherd_cgroup_memory_limit_bytes", "cgroup_memory_limit", "The container's memory limit, or zero."},
    {"redis_mem_fragmentation_ratio", "mem_fragmentation_ratio", "Resident over allocated memory."},
    {"redis_mem_clients_normal", "mem_clients_normal", "Bytes in clients' buffers."},
    {"redis_lazyfree_pending_objects", "lazyfree_pending_objects", "Large values that wait to be freed."},

    {"redis_commands_processed_total", "total_commands_processed", "Commands run."},
    {"redis_commands_total", "cmdstat_", "Calls of each command.", BY_COMMAND("calls")},
    {"redis_commands_rejected_calls_total", "cmdstat_", "Calls refused unrun.", BY_COMMAND("rejected_calls")},
    {"redis_commands_failed_calls_total", "cmdstat_", "Calls that gave an error.", BY_COMMAND("failed_calls")},
    {"redis_commands_duration_seconds_total", "cmdstat_", "Time in each command, estimated for the fast ones.",
     BY_COMMAND("usec"), .scale = 1e-6},
    {"sherd_command_latency_seconds", "latency_percentiles_usec_", "Percentiles of each command's time.",
     BY_COMMAND(nullptr), .item_label = "percentile", .scale = 1e-6},
    {"redis_errors_total", "errorstat_", "Error replies by their code.", .label = "err", .item = "count"},

    {"redis_db_keys", "db", "Keys in each database.", BY_DATABASE("keys")},
    {"redis_db_keys_expiring", "db", "Keys with a deadline.", BY_DATABASE("expires")},
    {"redis_db_avg_ttl_seconds", "db", "Their mean time to live.", BY_DATABASE("avg_ttl"), .scale = 1e-3},
    {"redis_keyspace_hits_total", "keyspace_hits", "Reads that found their key."},
    {"redis_keyspace_misses_total", "keyspace_misses", "Reads that did not find their key."},
    {"redis_expired_keys_total", "expired_keys", "Keys removed at their deadline."},
    {"redis_evicted_keys_total", "evicted_keys", "Keys removed to make room."},
    {"redis_pubsub_channels", "pubsub_channels", "Channels with a subscriber."},
    {"redis_pubsub_patterns", "pubsub_patterns", "Patterns with a subscriber."},

    {"redis_loading_dump_file", "loading", "Whether data is being loaded."},
    {"redis_rdb_changes_since_last_save", "rdb_changes_since_last_save", "Changes that no snapshot has."},
    {"redis_rdb_bgsave_in_progress", "rdb_bgsave_in_progress", "Whether a snapshot is being written."},
    {"redis_rdb_last_save_timestamp_seconds", "rdb_last_save_time", "When the last good snapshot was written."},
    {"redis_rdb_last_bgsave_status", "rdb_last_bgsave_status", "Whether the last snapshot succeeded."},
    {"redis_aof_enabled", "aof_enabled", "Whether the append-only file is on."},
    {"redis_aof_rewrite_in_progress", "aof_rewrite_in_progress", "Whether it is being rewritten."},
    {"redis_aof_last_bgrewrite_status", "aof_last_bgrewrite_status", "Whether its last rewrite succeeded."},
    {"redis_aof_last_write_status", "aof_last_write_status", "Whether the last write to it succeeded."},
    {"redis_aof_current_size_bytes", "aof_current_size", "Its size."},

    {"redis_connected_slaves", "connected_slaves", "Connected replicas."},
    {"redis_master_repl_offset", "master_repl_offset", "The position in the replication stream."},
    {"redis_master_link_up", "master_link_status", "Whether this replica follows its primary."},
    {"redis_master_sync_in_progress", "master_sync_in_progress", "Whether it is receiving a full copy."},
    {"redis_master_last_io_seconds_ago", "master_last_io_seconds_ago", "Time since it heard from its primary."},
    {"sherd_replica_offset_bytes", "slave", "Each replica's position.", .label = "replica", .item = "offset"},
    {"sherd_replica_lag_seconds", "slave", "Time since it last reported.", .label = "replica", .item = "lag"},
    {"sherd_full_syncs_total", "sync_full", "Full copies sent to replicas."},

    {"sherd_batches_total", "total_batches", "Batches put into the order."},
    {"sherd_cross_shard_commands_total", "cross_shard_commands", "Commands that needed several shards."},
    {"sherd_shard_keys", "shard", "Keys in each shard.", BY_SHARD("keys")},
    {"sherd_shard_tasks_total", "shard", "Commands and chores run on each shard.", BY_SHARD("tasks")},
    {"sherd_shard_joint_tasks_total", "shard", "Those that held other shards too.", BY_SHARD("joint_tasks")},
    {"sherd_thread_clients", "thread", "Connections that each thread serves.", BY_THREAD("clients")},
    {"sherd_thread_cpu_seconds_total", "thread", "Processor time of each thread.", BY_THREAD("used_cpu")},
};
// clang-format on

static bool parse_value(struct slice text, double *value)
{
    *value = slice_is(text, "ok") || slice_is(text, "up");
    return *value != 0 || slice_is(text, "err") || slice_is(text, "down") || double_parse(text, value);
}

static void write_heading(struct buffer *text, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');
    bool is_counter = last_word && strcmp(last_word, "_total") == 0;
    buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, is_counter ? "counter" : "gauge");
}

/* Error codes come from scripts, and may need escaping. */
static void write_escaped(struct buffer *text, struct slice value)
{
    for (size_t i = 0; i < value.len; i++)
        buffer_printf(text, "%s%c", value.data[i] == '"' || value.data[i] == '\\' ? "\\" : "", value.data[i]);
}

static void write_labelled(struct buffer *text, const struct metric *metric, struct info_pair field)
{
    size_t prefix_len = strlen(metric->field);
    if (field.name.len <= prefix_len || memcmp(field.name.data, metric->field, prefix_len) != 0)
        return;
    /* redis_exporter labels a database "db0". */
    size_t skipped = strcmp(metric->label, "db") == 0 ? 0 : prefix_len;
    double value;
    for (struct info_pair item; info_text_next_item(&field.value, &item);) {
        if ((metric->item && !slice_is(item.name, metric->item)) || !parse_value(item.value, &value))
            continue;
        buffer_printf(text, "%s{%s=\"", metric->name, metric->label);
        write_escaped(text, (struct slice){field.name.data + skipped, field.name.len - skipped});
        if (metric->item_label)
            buffer_printf(text, "\",%s=\"%.*s", metric->item_label, SLICE_ARGS(item.name));
        buffer_printf(text, "\"} %.15g\n", metric->scale != 0 ? value * metric->scale : value);
    }
}

/* A metric whose field INFO does not have just now is left out. */
static void write_metric(struct buffer *text, const struct metric *metric, struct slice info)
{
    size_t start = text->len;
    write_heading(text, metric->name, metric->help);
    size_t first_sample = text->len;
    double value;
    if (metric->label) {
        for (struct info_pair field; info_text_next_field(&info, &field);)
            write_labelled(text, metric, field);
    } else if (parse_value(info_text_value(info, metric->field), &value)) {
        buffer_printf(text, "%s %.15g\n", metric->name, value);
    }
    if (text->len == first_sample)
        text->len = start;
}

static void write_identity(struct buffer *text, struct slice info)
{
    static const char *const fields[] = {"redis_version", "sherd_version", "redis_mode", "role",
                                         "io_backend"};
    write_heading(text, "redis_up", "Always 1: a server that is down gives no metrics.");
    buffer_append(text, SLICE("redis_up 1\n"));
    write_heading(text, "redis_instance_info", "What this server is.");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct slice value = info_text_value(info, fields[i]);
        buffer_printf(text, "%s%s=\"%.*s\"", i ? "," : "redis_instance_info{", fields[i], SLICE_ARGS(value));
    }
    buffer_append(text, SLICE("} 1\n"));
}

void metrics_write(struct slice info, struct buffer *text)
{
    write_identity(text, info);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        write_metric(text, &metrics[i], info);
}
