/* INFO's sections that count: commands, errors, keys and shards. */
#include <inttypes.h>

#include "server/acl/log.h"
#include "server/admin/gauges.h"
#include "server/admin/info.h"
#include "server/config.h"
#include "server/databases.h"
#include "server/lifecycle.h"
#include "server/observe/durations.h"
#include "server/pipeline/home.h"
#include "server/pubsub.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "server/tracking.h"

static void write_traffic(struct info *info, const struct counters *total)
{
    uint64_t commands = 0;
    for (size_t id = 0; id < command_count(); id++)
        commands += stats_of_command(id).calls;
    struct traffic per_second = gauges_traffic_per_second();

    info_number(info, "total_connections_received", total->connections_received);
    info_number(info, "total_commands_processed", commands);
    info_number(info, "instantaneous_ops_per_sec", per_second.commands);
    info_number(info, "total_net_input_bytes", total->net_input_bytes);
    info_number(info, "total_net_output_bytes", total->net_output_bytes);
    info_field(info, "instantaneous_input_kbps", "%.2f", (double)per_second.input_bytes / 1024);
    info_field(info, "instantaneous_output_kbps", "%.2f", (double)per_second.output_bytes / 1024);
    info_number(info, "rejected_connections", total->connections_rejected);
}

void info_stats(struct info *info)
{
    struct counters total = stats_total();
    struct tracking_totals tracking = tracking_totals();
    write_traffic(info, &total);
    replication_info_stats(info);
    info_number(info, "expired_subkeys", total.expired_subkeys);
    info_number(info, "expired_subkeys_active", total.expired_subkeys_active);
    info_number(info, "expired_keys", total.expired_keys);
    info_number(info, "expired_keys_active", total.expired_keys_active);
    info_number(info, "evicted_keys", total.evicted_keys);
    info_number(info, "evicted_clients", total.evicted_clients);
    info_number(info, "evicted_scripts", total.evicted_scripts);
    info_number(info, "active_defrag_hits", total.defrag_moves);
    info_number(info, "total_active_defrag_time", total.defrag_us / 1000);
    info_number(info, "keyspace_hits", total.keyspace_hits);
    info_number(info, "keyspace_misses", total.keyspace_misses);
    info_number(info, "migrate_cached_sockets", 0); /* MIGRATE keeps no connection. */
    info_number(info, "pubsub_channels", pubsub_name_count(SUBSCRIBED_CHANNEL));
    info_number(info, "pubsub_patterns", pubsub_name_count(SUBSCRIBED_PATTERN));
    info_number(info, "pubsubshard_channels", pubsub_name_count(SUBSCRIBED_SHARD_CHANNEL));
    info_number(info, "tracking_total_keys", tracking.keys);
    info_number(info, "tracking_total_items", tracking.items);
    info_number(info, "tracking_total_prefixes", tracking.prefixes);
    info_number(info, "total_error_replies", total.error_replies);
    info_number(info, "client_query_buffer_limit_disconnections", total.query_limit_disconnections);
    info_number(info, "client_output_buffer_limit_disconnections", total.output_limit_disconnections);
    info_number(info, "acl_access_denied_auth", acl_denials(DENIED_AUTH));
    info_number(info, "acl_access_denied_cmd", acl_denials(DENIED_COMMAND));
    info_number(info, "acl_access_denied_key", acl_denials(DENIED_KEY));
    info_number(info, "acl_access_denied_channel", acl_denials(DENIED_CHANNEL));
    info_number(info, "acl_access_denied_tls_cert", acl_denials(DENIED_CERTIFICATE));
}

void info_commandstats(struct info *info)
{
    for (size_t id = 0; id < command_count(); id++) {
        struct command_stats stats = stats_of_command(id);
        if (!stats.calls && !stats.rejected && !stats.failed)
            continue;
        struct durations timed;
        double mean_us = durations_of(id, &timed) ? (double)timed.total_ns / (double)timed.count / 1000 : 0;
        buffer_printf(&info->text,
                      "cmdstat_%s:calls=%" PRIu64 ",usec=%.0f,usec_per_call=%.2f,rejected_calls=%" PRIu64
                      ",failed_calls=%" PRIu64 "\r\n",
                      command_at(id)->name, stats.calls, mean_us * (double)stats.calls, mean_us,
                      stats.rejected, stats.failed);
    }
}

static void write_error(void *text, struct slice code, uint64_t count)
{
    buffer_printf(text, "errorstat_%.*s:count=%" PRIu64 "\r\n", SLICE_ARGS(code), count);
}

void info_errorstats(struct info *info)
{
    stats_visit_errors(write_error, &info->text);
}

void info_latencystats(struct info *info)
{
    for (size_t id = 0; config.latency_tracking && config.latency_percentile_count && id < command_count();
         id++) {
        struct durations timed;
        if (!durations_of(id, &timed))
            continue;
        buffer_printf(&info->text, "latency_percentiles_usec_%s:", command_at(id)->name);
        for (size_t i = 0; i < config.latency_percentile_count; i++) {
            double percent = config.latency_percentiles[i];
            buffer_printf(&info->text, "%sp%g=%.3f", i ? "," : "", percent,
                          (double)durations_percentile_ns(&timed, percent) / 1000);
        }
        buffer_append(&info->text, SLICE("\r\n"));
    }
}

struct key_totals {
    size_t keys;
    size_t expiring;
    __int128 deadline_sum;
};

static void add_share(struct key_totals *totals, unsigned shard, int db)
{
    const struct keyspace *keyspace = database_share(shard, db);
    totals->keys += keyspace_count(keyspace);
    totals->expiring += keyspace->expiring;
    totals->deadline_sum += keyspace->deadline_sum;
}

void info_shards(struct info *info)
{
    struct counters total = stats_total();
    info_number(info, "shards", shard_count);
    info_field(info, "io_backend", "%s", server_io_backend());
    info_number(info, "total_batches", total.batches);
    info_number(info, "cross_shard_commands", total.cross_shard_commands);
    info_number(info, "aof_commits", total.aof_commits);
    info_number(info, "shard_visits", total.shard_visits);
    info_number(info, "tasks_run_for_other_threads", total.foreign_tasks);
    uint64_t wake_ups = 0;
    for (unsigned index = 0; index < shard_count; index++)
        wake_ups += homes.all[index]->doorbell.wake_ups;
    info_number(info, "thread_wake_ups", wake_ups);
    for (unsigned shard = 0; shard < shard_count; shard++) {
        struct key_totals totals = {};
        for (int db = 0; db < database_count; db++)
            add_share(&totals, shard, db);
        buffer_printf(&info->text,
                      "shard%u:keys=%zu,expires=%zu,tasks=%" PRIu64 ",joint_tasks=%" PRIu64 "\r\n", shard,
                      totals.keys, totals.expiring, total.shard_loads[shard].tasks,
                      total.shard_loads[shard].joint_tasks);
    }
    for (unsigned index = 0; index < shard_count; index++) {
        struct timespec used = {};
        clock_gettime(homes.all[index]->cpu_clock, &used);
        buffer_printf(&info->text, "thread%u:clients=%zu,used_cpu=%ld.%06ld\r\n", index,
                      (size_t)homes.all[index]->client_count, (long)used.tv_sec, used.tv_nsec / 1000);
    }
}

void info_keyspace(struct info *info)
{
    for (int db = 0; db < database_count; db++) {
        struct key_totals totals = {};
        for (unsigned shard = 0; shard < shard_count; shard++)
            add_share(&totals, shard, db);
        if (totals.keys == 0)
            continue;
        int64_t mean_ttl_ms =
            totals.expiring ? (int64_t)(totals.deadline_sum / totals.expiring) - info->call->now_ms : 0;
        buffer_printf(&info->text, "db%d:keys=%zu,expires=%zu,avg_ttl=%" PRId64 "\r\n", db, totals.keys,
                      totals.expiring, mean_ttl_ms > 0 ? mean_ttl_ms : 0);
    }
}
