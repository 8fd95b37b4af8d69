/* ROLE and INFO. Sentinel reads these fields by name and position, so they keep Redis's words. */
#include <inttypes.h>
#include <stdio.h>

#include "server/admin/info.h"
#include "server/replication/failover.h"
#include "server/replication/follow.h"
#include "server/replication/link.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "storage/base/clock.h"
#include "storage/base/number.h"

static int64_t seconds_since(int64_t then_us)
{
    return (clock_steady_us() - then_us) / 1000000;
}

static int64_t acknowledged_offset(const struct replica *replica)
{
    return replica->ack.offset > 0 ? replica->ack.offset : 0;
}

static bool is_listed(const struct replica *replica)
{
    return !replica->client->killed;
}

static void write_sync_progress(struct info *info)
{
    int64_t total = link_status.snapshot.total_bytes, read = link_status.snapshot.read_bytes;
    info_field(info, "master_sync_total_bytes", "%" PRId64, total);
    info_field(info, "master_sync_read_bytes", "%" PRId64, read);
    info_field(info, "master_sync_left_bytes", "%" PRId64, total - read);
    info_field(info, "master_sync_perc", "%.2f", total > 0 ? 100.0 * (double)read / (double)total : 0);
    info_field(info, "master_sync_last_io_seconds_ago", "%" PRId64,
               seconds_since(link_status.snapshot.last_input_us));
}

static void write_link(struct info *info)
{
    bool is_up = link_status.phase == LINK_UP;
    uint64_t offset = history_offset(), read_offset = is_up ? follow_read_offset() : 0;
    int64_t last_input_us = follow_last_input_us();
    last_input_us = last_input_us > link_status.up_since_us ? last_input_us : link_status.up_since_us;
    int64_t down_seconds = link_status.down_since_us ? seconds_since(link_status.down_since_us) : -1;

    info_field(info, "master_host", "%s", replication.primary_host);
    info_field(info, "master_port", "%d", replication.primary_port);
    info_field(info, "master_link_status", "%s", is_up ? "up" : "down");
    info_field(info, "master_last_io_seconds_ago", "%" PRId64, is_up ? seconds_since(last_input_us) : -1);
    info_number(info, "master_sync_in_progress", link_status.phase == LINK_SYNCING);
    info_number(info, "slave_read_repl_offset", read_offset > offset ? read_offset : offset);
    info_number(info, "slave_repl_offset", offset);
    info_number(info, "master_current_sync_attempts", link_status.attempts);
    info_number(info, "master_total_sync_attempts", link_status.total_attempts);
    if (link_status.phase == LINK_SYNCING)
        write_sync_progress(info);
    if (is_up)
        info_field(info, "master_link_up_since_seconds", "%" PRId64, seconds_since(link_status.up_since_us));
    else
        info_field(info, "master_link_down_since_seconds", "%" PRId64, down_seconds);
    info_field(info, "total_disconnect_time_sec", "%" PRId64,
               link_status.total_down_us / 1000000 + (!is_up && down_seconds > 0 ? down_seconds : 0));
    info_field(info, "slave_priority", "%" PRId64, replication.priority);
    info_number(info, "slave_read_only", replication.read_only);
    info_number(info, "replica_announced", replication.announced);
}

static void write_replicas(struct info *info)
{
    uint64_t count = 0;
    for (const struct replica *replica = replicas_first(); replica; replica = replica->next)
        count += is_listed(replica);
    info_number(info, "connected_slaves", count);
    if (replication.min_replicas && replication.min_replicas_max_lag)
        info_field(info, "min_slaves_good_slaves", "%" PRId64, replicas_good_count());

    unsigned index = 0;
    for (const struct replica *replica = replicas_first(); replica; replica = replica->next) {
        if (!is_listed(replica))
            continue;
        const char *state = replica->state == REPLICA_RECEIVING ? "send_bulk" : "wait_bgsave";
        char name[32];
        snprintf(name, sizeof name, "slave%u", index++);
        info_field(info, name, "ip=%s,port=%" PRId64 ",state=%s,offset=%" PRId64 ",lag=%" PRId64,
                   replica->host, replica->port, replica->is_online ? "online" : state,
                   acknowledged_offset(replica), replica->is_online ? seconds_since(replica->ack.at_us) : 0);
    }
}

void info_replication(struct info *info)
{
    static const char *const failover_names[] = {"no-failover", "waiting-for-sync", "failover-in-progress"};
    info_field(info, "role", "%s", server_is_replica() ? "slave" : "master");
    if (server_is_replica())
        write_link(info);
    write_replicas(info);
    info_field(info, "master_failover_state", "%s", failover_names[failover_state()]);
    info_field(info, "master_replid", "%s", history.id);
    info_field(info, "master_replid2", "%s", history.earlier_id);
    info_number(info, "master_repl_offset", history_offset());
    info_field(info, "second_repl_offset", "%" PRId64,
               history.earlier_end < 0 ? -1 : history.earlier_end + 1);
    info_number(info, "repl_backlog_active", history.is_kept);
    info_field(info, "repl_backlog_size", "%" PRId64, replication.backlog_bytes);
    info_number(info, "repl_backlog_first_byte_offset", history.is_kept ? history.backlog.start + 1 : 0);
    info_number(info, "repl_backlog_histlen", replication_buffer_bytes());
}

void replication_info_stats(struct info *info)
{
    info_number(info, "total_net_repl_input_bytes", replication_counters.input_bytes);
    info_number(info, "total_net_repl_output_bytes", replication_counters.output_bytes);
    info_number(info, "sync_full", replication_counters.full_syncs);
    info_number(info, "sync_partial_ok", replication_counters.partial_syncs);
    info_number(info, "sync_partial_err", replication_counters.refused_partial_syncs);
    info_number(info, "unexpected_error_replies", replication_counters.failed_commands);
}

void replication_reset_stats(void)
{
    struct replication_counters *all = &replication_counters;
    all->full_syncs = all->partial_syncs = all->refused_partial_syncs = 0;
    all->input_bytes = all->output_bytes = all->failed_commands = 0;
}

static void reply_number_as_text(struct reply *reply, int64_t number)
{
    char text[INT_TEXT_MAX];
    reply_bulk(reply, (struct slice){text, int_format(text, number)});
}

static void reply_as_primary(struct reply *reply)
{
    reply_array(reply, 3);
    reply_text(reply, "master");
    reply_integer(reply, (int64_t)history_offset());
    struct output_mark opened = reply_open(reply);
    size_t count = 0;
    for (const struct replica *replica = replicas_first(); replica; replica = replica->next) {
        if (!is_listed(replica) || !replica->is_online)
            continue;
        reply_array(reply, 3);
        reply_text(reply, replica->host);
        reply_number_as_text(reply, replica->port);
        reply_number_as_text(reply, acknowledged_offset(replica));
        count++;
    }
    reply_close_array(reply, opened, count);
}

static void reply_as_replica(struct reply *reply)
{
    static const char *const phase_names[] = {"connect", "connecting", "handshake", "sync", "connected"};
    reply_array(reply, 5);
    reply_text(reply, "slave");
    reply_text(reply, replication.primary_host);
    reply_integer(reply, replication.primary_port);
    reply_text(reply, phase_names[link_status.phase]);
    reply_integer(reply, link_status.phase == LINK_UP ? (int64_t)history_offset() : -1);
}

static void cmd_role(struct call *call)
{
    if (server_is_replica())
        reply_as_replica(call->reply);
    else
        reply_as_primary(call->reply);
}

static const struct command report_commands[] = {
    {"role", cmd_role, .arity = 1, .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_FREEZE,
     .acl = ACL_ADMIN | ACL_DANGEROUS, .since = "2.8.12",
     .summary = "Tells whether the server is a primary or a replica, and how far replication has come."},
};

COMMAND_FAMILY("server", report_commands)
