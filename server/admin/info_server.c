/* INFO's sections about the process: what it is, and its clients, memory and processor time. */
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "server/admin/clients.h"
#include "server/admin/gauges.h"
#include "server/admin/info.h"
#include "server/admin/process.h"
#include "server/blocking.h"
#include "server/config/machine.h"
#include "server/config/setting.h"
#include "server/lifecycle.h"
#include "server/memory/ceiling.h"
#include "server/memory/report.h"
#include "server/pubsub.h"
#include "server/scripting/usage.h"
#include "server/stats.h"
#include "server/tracking.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/value.h"

void info_server(struct info *info)
{
    struct utsname system = {};
    uname(&system);
    char executable[PATH_MAX];
    ssize_t executable_len = readlink("/proc/self/exe", executable, sizeof executable);
    uint64_t uptime_seconds = (uint64_t)(clock_steady_us() - process.started_steady_us) / 1000000;

    info_field(info, "redis_version", REDIS_VERSION);
    info_field(info, "sherd_version", SHERD_VERSION);
    info_field(info, "redis_mode", "standalone");
    info_field(info, "os", "%s %s %s", system.sysname, system.release, system.machine);
    info_number(info, "arch_bits", sizeof(void *) * CHAR_BIT);
    info_field(info, "multiplexing_api", "%s", server_io_backend());
    info_number(info, "process_id", (uint64_t)getpid());
    info_field(info, "process_supervised", "no");
    info_field(info, "run_id", "%s", process.run_id);
    info_number(info, "tcp_port", (uint64_t)(config.port ? config.port : config.tls_port));
    info_number(info, "server_time_usec", (uint64_t)clock_unix_us());
    info_number(info, "uptime_in_seconds", uptime_seconds);
    info_number(info, "uptime_in_days", uptime_seconds / 86400);
    info_field(info, "executable", "%.*s", executable_len > 0 ? (int)executable_len : 0, executable);
    info_field(info, "config_file", "%s", config.file);
    info_number(info, "io_threads_active", config.shards > 1);
}

struct client_totals {
    size_t blocked;
    size_t watching;
    size_t bytes;
    size_t longest_input;
    size_t longest_output;
};

static bool add_client(void *context, struct client *client)
{
    struct client_totals *totals = context;
    size_t input = connection_unparsed(&client->connection), output = connection_unsent(&client->connection);
    totals->blocked += client_is_blocked(client);
    totals->watching += client_watched_keys(client) > 0;
    totals->bytes += client_bytes(client);
    totals->longest_input = input > totals->longest_input ? input : totals->longest_input;
    totals->longest_output = output > totals->longest_output ? output : totals->longest_output;
    return true;
}

void info_clients(struct info *info)
{
    struct client_totals totals = {};
    clients_visit(add_client, &totals);
    info_number(info, "connected_clients", clients_connected());
    info_number(info, "cluster_connections", 0);
    info_number(info, "maxclients", (uint64_t)config.maxclients);
    info_number(info, "client_recent_max_input_buffer", totals.longest_input);
    info_number(info, "client_recent_max_output_buffer", totals.longest_output);
    info_number(info, "blocked_clients", totals.blocked);
    info_number(info, "watching_clients", totals.watching);
    info_number(info, "tracking_clients", tracking_clients);
    info_number(info, "pubsub_clients", pubsub_subscriber_count());
    info_number(info, "total_blocking_keys", blocking_key_count());
    info_number(info, "total_blocking_keys_on_nokey", blocking_loss_key_count());
}

static void write_scripting_memory(struct info *info)
{
    struct scripting_usage usage = scripting_usage();
    info_bytes(info, "used_memory_lua", usage.script_lua_bytes);
    info_number(info, "used_memory_vm_eval", usage.script_lua_bytes);
    info_number(info, "used_memory_scripts_eval", usage.script_source_bytes);
    info_number(info, "number_of_cached_scripts", usage.cached_scripts);
    info_number(info, "number_of_functions", usage.functions);
    info_number(info, "number_of_libraries", usage.libraries);
    info_number(info, "used_memory_vm_functions", usage.function_lua_bytes);
    info_bytes(info, "used_memory_vm_total", usage.script_lua_bytes + usage.function_lua_bytes);
    info_number(info, "used_memory_functions", usage.library_source_bytes);
    info_bytes(info, "used_memory_scripts", usage.script_source_bytes + usage.library_source_bytes);
}

void info_memory(struct info *info)
{
    struct client_totals totals = {};
    clients_visit(add_client, &totals);
    memory_write_info(info, totals.bytes);
    info_bytes(info, "total_system_memory", machine_memory());
    info_bytes(info, "cgroup_memory_limit", machine_memory_limit());
    info_bytes(info, "memory_ceiling", ceiling_bytes());
    write_scripting_memory(info);
    info_number(info, "lazyfree_pending_objects", reclaim_pending());
    info_number(info, "lazyfreed_objects", reclaim_finished());
}

static void write_seconds(struct info *info, const char *name, struct timeval time)
{
    info_field(info, name, "%ld.%06ld", (long)time.tv_sec, (long)time.tv_usec);
}

void info_cpu(struct info *info)
{
    struct rusage own = {}, children = {};
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    write_seconds(info, "used_cpu_sys", own.ru_stime);
    write_seconds(info, "used_cpu_user", own.ru_utime);
    write_seconds(info, "used_cpu_sys_children", children.ru_stime);
    write_seconds(info, "used_cpu_user_children", children.ru_utime);
}

void info_cluster(struct info *info)
{
    info_number(info, "cluster_enabled", 0);
}
