#include "server/memory/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/admin/clients.h"
#include "server/admin/gauges.h"
#include "server/admin/process.h"
#include "server/databases.h"
#include "server/memory/defrag.h"
#include "server/memory/eviction.h"
#include "server/memory/exempt.h"
#include "server/memory/policy.h"
#include "server/memory/trim.h"
#include "server/replication/replication.h"
#include "server/scripting/usage.h"
#include "storage/base/alloc.h"
#include "storage/base/extents.h"

/* One reading, so that the figures of a report agree. */
struct usage {
    size_t used;
    size_t peak;
    size_t resident;
    size_t active; /* Used, plus the free room among it. */
    size_t startup;
    size_t clients;
    size_t exempt;
    size_t indexes;
    size_t overhead;
    size_t dataset;
    size_t keys;
    struct scripting_usage scripting;
};

static size_t excess(size_t bytes, size_t over)
{
    return bytes > over ? bytes - over : 0;
}

static double ratio(size_t part, size_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static size_t index_bytes_of(int db)
{
    size_t bytes = 0;
    for (unsigned shard = 0; shard < shard_count; shard++)
        bytes += database_share(shard, db)->table.index_bytes;
    return bytes;
}

static struct usage read_usage(size_t client_bytes)
{
    struct usage usage = {.used = mem_used(),
                          .resident = process_resident_bytes(),
                          .startup = gauges_memory_at_start(),
                          .clients = client_bytes,
                          .exempt = exempt_bytes(),
                          .scripting = scripting_usage()};
    usage.peak = gauges_memory_peak(usage.used);
    usage.active = usage.used + defrag_wasted_bytes();
    for (int db = 0; db < database_count; db++) {
        usage.indexes += index_bytes_of(db);
        usage.keys += database_size(db);
    }
    usage.overhead = usage.startup + usage.clients + usage.exempt + usage.indexes +
                     usage.scripting.script_source_bytes + usage.scripting.library_source_bytes;
    usage.overhead = usage.overhead < usage.used ? usage.overhead : usage.used;
    usage.dataset = usage.used - usage.overhead;
    return usage;
}

static double dataset_percent(const struct usage *usage)
{
    return 100 * ratio(usage->dataset, excess(usage->used, usage->startup));
}

static void write_gap(struct info *info, const char *ratio_name, const char *bytes_name, size_t more,
                      size_t less)
{
    info_field(info, ratio_name, "%.2f", ratio(more, less));
    info_field(info, bytes_name, "%" PRId64, (int64_t)more - (int64_t)less);
}

void memory_write_info(struct info *info, size_t client_bytes)
{
    struct usage usage = read_usage(client_bytes);
    info_bytes(info, "used_memory", usage.used);
    info_bytes(info, "used_memory_rss", usage.resident);
    info_bytes(info, "used_memory_peak", usage.peak);
    info_field(info, "used_memory_peak_perc", "%.2f%%", 100 * ratio(usage.used, usage.peak));
    info_number(info, "used_memory_overhead", usage.overhead);
    info_number(info, "used_memory_startup", usage.startup);
    info_number(info, "used_memory_dataset", usage.dataset);
    info_field(info, "used_memory_dataset_perc", "%.2f%%", dataset_percent(&usage));
    info_number(info, "allocator_allocated", usage.used);
    info_number(info, "allocator_active", usage.active);
    info_bytes(info, "maxmemory", (uint64_t)config.maxmemory);
    info_field(info, "maxmemory_policy", "%s", policy_now()->name);
    write_gap(info, "allocator_frag_ratio", "allocator_frag_bytes", usage.active, usage.used);
    write_gap(info, "mem_fragmentation_ratio", "mem_fragmentation_bytes", usage.resident, usage.used);
    info_number(info, "mem_not_counted_for_evict", usage.exempt);
    info_number(info, "mem_total_replication_buffers", replication_buffer_bytes());
    info_number(info, "mem_clients_normal", usage.clients);
    info_field(info, "mem_allocator", "%s", mem_allocator_name());
    info_number(info, "active_defrag_running", defrag_effort());
}

static bool add_client_bytes(void *context, struct client *client)
{
    *(size_t *)context += client_bytes(client);
    return true;
}

static struct usage read_usage_frozen(void)
{
    size_t bytes = 0;
    clients_visit(add_client_bytes, &bytes);
    return read_usage(bytes);
}

static void reply_databases(struct reply *reply)
{
    for (int db = 0; db < database_count; db++) {
        if (database_size(db) == 0)
            continue;
        char name[16];
        snprintf(name, sizeof name, "db.%d", db);
        reply_text(reply, name);
        reply_map(reply, 2);
        reply_text(reply, "overhead.hashtable.main");
        reply_integer(reply, (int64_t)index_bytes_of(db));
        reply_text(reply, "overhead.hashtable.expires"); /* Deadlines need no table of their own. */
        reply_integer(reply, 0);
    }
}

static void cmd_memory_stats(struct call *call)
{
    struct usage usage = read_usage_frozen();
    const struct {
        const char *name;
        size_t value;
    } counts[] = {
        {"peak.allocated", usage.peak},
        {"total.allocated", usage.used},
        {"startup.allocated", usage.startup},
        {"clients.normal", usage.clients},
        {"lua.caches", usage.scripting.script_source_bytes},
        {"functions.caches", usage.scripting.library_source_bytes},
        {"script.VMs", usage.scripting.script_lua_bytes + usage.scripting.function_lua_bytes},
        {"overhead.db.hashtable.lut", usage.indexes},
        {"overhead.total", usage.overhead},
        {"keys.count", usage.keys},
        {"keys.bytes-per-key", usage.keys ? excess(usage.used, usage.startup) / usage.keys : 0},
        {"dataset.bytes", usage.dataset},
        {"allocator.allocated", usage.used},
        {"allocator.active", usage.active},
        {"allocator-fragmentation.bytes", usage.active - usage.used},
        {"fragmentation.bytes", usage.resident - usage.used},
    };
    const struct {
        const char *name;
        double value;
    } ratios[] = {
        {"dataset.percentage", dataset_percent(&usage)},
        {"peak.percentage", 100 * ratio(usage.used, usage.peak)},
        {"allocator-fragmentation.ratio", ratio(usage.active, usage.used)},
        {"fragmentation", ratio(usage.resident, usage.used)},
    };
    size_t databases = 0;
    for (int db = 0; db < database_count; db++)
        databases += database_size(db) > 0;

    reply_map(call->reply, COUNT_OF(counts) + COUNT_OF(ratios) + databases);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        reply_text(call->reply, counts[i].name);
        reply_integer(call->reply, (int64_t)counts[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        reply_text(call->reply, ratios[i].name);
        reply_double(call->reply, ratios[i].value);
    }
    reply_databases(call->reply);
}

static void diagnose(const struct usage *usage, struct buffer *text)
{
    const size_t noteworthy_bytes = 16 << 20;
    size_t wasted = usage->active - usage->used, outside = excess(usage->resident, usage->active);
    if (wasted > noteworthy_bytes && wasted > usage->used / 4)
        buffer_printf(text, "Fragmentation: %zu MB lie free among the data. %s\n", wasted >> 20,
                      config.activedefrag ? "Defragmentation wins back what it can in the background."
                                          : "Set activedefrag to yes to win them back.");
    if (outside > 2 * noteworthy_bytes && outside > usage->used / 4)
        buffer_printf(text,
                      "Resident memory: %zu MB are neither data nor free room among it. Scripts' Lua states, "
                      "or small blocks that cannot be moved, may hold them. MEMORY PURGE may help.\n",
                      outside >> 20);
    if (usage->clients > noteworthy_bytes && usage->clients > usage->used / 8)
        buffer_printf(text, "Clients: their buffers hold %zu MB. See CLIENT LIST, and maxmemory-clients.\n",
                      usage->clients >> 20);
    if (usage->exempt > noteworthy_bytes && usage->exempt > usage->used / 8)
        buffer_printf(text, "Journal: %zu MB wait for replicas or the disk, outside maxmemory.\n",
                      usage->exempt >> 20);
    size_t limit = (size_t)config.maxmemory;
    if (limit && policy_now()->order == EVICT_NOTHING && eviction_counted_bytes() > limit - limit / 10)
        buffer_printf(text,
                      "Limit: over 90%% of maxmemory is used, and noeviction refuses writes beyond it.\n");
}

static void reply_report(struct reply *reply, struct buffer *text)
{
    reply_verbatim(reply, "txt", buffer_slice(text));
    buffer_free(text);
}

static void cmd_memory_doctor(struct call *call)
{
    struct usage usage = read_usage_frozen();
    struct buffer text = {};
    diagnose(&usage, &text);
    if (text.len == 0)
        buffer_printf(&text, "No memory problem was found.\n");
    reply_report(call->reply, &text);
}

static void append_text(const char *text, void *context)
{
    buffer_append(context, slice_of(text));
}

static void cmd_memory_malloc_stats(struct call *call)
{
    struct extents_usage extents = extents_usage();
    struct buffer text = {};
    buffer_printf(&text, "Heap of stored data: %zu bytes in chunks, %zu in blocks, %zu free\n",
                  extents.chunk_bytes, extents.block_bytes, extents.free_bytes);
    buffer_printf(&text, "Free slots in pages of records: %zu bytes\n\n", mem_spare());
    mem_report(append_text, &text);
    reply_report(call->reply, &text);
}

static void cmd_memory_purge(struct call *call)
{
    trim_request();
    mem_trim();
    reply_ok(call->reply);
}

#define REPORT                    \
    .arity = 2, .since = "4.0.0", \
    .tips = "nondeterministic_output request_policy:all_shards response_policy:special"

static const struct command memory_report_rows[] = {
    {"memory|stats", cmd_memory_stats, REPORT, .flags = CMD_FREEZE,
     .summary = "Breaks down the memory in use.",
     .differs = "It has no fields for cluster mode, rehashing or jemalloc's own state."},
    {"memory|doctor", cmd_memory_doctor, REPORT, .flags = CMD_FREEZE,
     .summary = "Looks for memory problems, and says what to do about them."},
    {"memory|malloc-stats", cmd_memory_malloc_stats, REPORT, .summary = "Gives the allocators' own reports."},
    {"memory|purge", cmd_memory_purge, .arity = 2, .since = "4.0.0",
     .tips = "request_policy:all_shards response_policy:all_succeeded",
     .summary = "Gives free memory back to the system.",
     .differs = "Threads other than the connection's do so after the reply."},
};

COMMAND_FAMILY("server", memory_report_rows)
