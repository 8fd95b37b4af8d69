#include "server/observe/hotkeys.h"

#include <stdatomic.h>
#include <sys/resource.h>

#include "server/admin/help.h"
#include "server/args.h"
#include "server/observe/observe.h"
#include "server/pipeline/errand.h"
#include "server/share.h"
#include "storage/base/number.h"
#include "storage/base/random.h"
#include "storage/heavy_hitters.h"

enum { TOP_COUNT_MAX = 64, DURATION_SECONDS_MAX = 1000000, KEY_BYTES_MAX = 1024, LAST_SLOT = 16383 };

enum metric { METRIC_CPU, METRIC_NET, METRIC_COUNT };

struct hotkeys_options {
    bool measures[METRIC_COUNT];
    int64_t top_count;
    int64_t duration_seconds;
    int64_t sample_ratio;
};

/* Whoever holds the shard writes it. The totals are atomic for the extra part at the end, which is shared by
 * the commands that hold no shard; they order nothing. Costs are in nanoseconds and bytes. */
struct hotkeys_part {
    alignas(CACHE_LINE) struct heavy_hitters keys[METRIC_COUNT];
    _Atomic uint64_t total[METRIC_COUNT];
    _Atomic uint64_t sampled_bytes;
};

struct moment {
    int64_t unix_ms;
    int64_t user_cpu_ms;
    int64_t system_cpu_ms;
};

struct session {
    struct hotkeys_options options;
    struct moment start;
    struct moment end;
    int64_t deadline_ms;
    atomic_bool end_is_ordered;
    struct hotkeys_part parts[];
};

bool hotkeys_running;
static struct session *session; /* From START to RESET. Changes only while frozen. */

static struct moment moment_at(int64_t unix_ms)
{
    struct rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return (struct moment){unix_ms, usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000,
                           usage.ru_stime.tv_sec * 1000 + usage.ru_stime.tv_usec / 1000};
}

static void stop_at(int64_t unix_ms)
{
    session->end = moment_at(unix_ms);
    hotkeys_running = false;
    observe_choose_commands();
}

static void stop_if_due(const struct call *call)
{
    if (hotkeys_running && call->now_ms >= session->deadline_ms)
        stop_at(session->deadline_ms);
}

static void run_stop_errand(struct call *call, void *)
{
    stop_if_due(call);
}

static void discard_session(void)
{
    for (unsigned shard = 0; session && shard < shard_count; shard++) {
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            heavy_hitters_clear(&session->parts[shard].keys[metric]);
    }
    mem_free(session);
    session = nullptr;
}

/* Counting. */

struct charge {
    const struct call *call;
    uint64_t cost[METRIC_COUNT];
    uint64_t key_count;
};

static void count_key(void *context, [[maybe_unused]] int index, unsigned key_flags)
{
    ((struct charge *)context)->key_count += !(key_flags & KEY_NOT_KEY);
}

/* A command's cost is divided evenly among its keys. */
static void charge_key(void *context, int index, unsigned key_flags)
{
    const struct charge *charge = context;
    struct slice key = charge->call->argv[index];
    unsigned shard = route_key(key).shard;
    if (key_flags & KEY_NOT_KEY || !(charge->call->held & shard_bit(shard)))
        return;
    key.len = key.len < KEY_BYTES_MAX ? key.len : KEY_BYTES_MAX;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (session->options.measures[metric])
            heavy_hitters_add(&session->parts[shard].keys[metric], key,
                              charge->cost[metric] / charge->key_count);
    }
}

static size_t request_bytes(const struct call *call)
{
    char digits[INT_TEXT_MAX];
    size_t bytes = strlen("*\r\n") + int_format(digits, call->argc);
    for (int i = 0; i < call->argc; i++)
        bytes += strlen("$\r\n\r\n") + uint_format(digits, call->argv[i].len) + call->argv[i].len;
    return bytes;
}

void hotkeys_note(const struct call *call, uint64_t duration_ns, size_t reply_bytes)
{
    /* As in Redis, a script is charged as a whole to the keys that it declares. */
    if (call->flags & CALL_IN_SCRIPT || call->command->parent == command_named(SLICE("hotkeys")))
        return;
    if (call->now_ms >= session->deadline_ms) {
        if (!atomic_exchange(&session->end_is_ordered, true))
            errand_post(run_stop_errand, nullptr);
        return;
    }
    struct charge charge = {call,
                            {[METRIC_CPU] = duration_ns, [METRIC_NET] = request_bytes(call) + reply_bytes}};
    struct hotkeys_part *part = &session->parts[call->held ? shard_set_first(call->held) : shard_count];
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        part->total[metric] += charge.cost[metric];

    if (random_below((uint64_t)session->options.sample_ratio) != 0)
        return;
    command_visit_keys(call->command, call->argv, call->argc, count_key, &charge);
    if (charge.key_count == 0)
        return;
    part->sampled_bytes += charge.cost[METRIC_NET] / charge.key_count * charge.key_count;
    command_visit_keys(call->command, call->argv, call->argc, charge_key, &charge);
}

/* HOTKEYS START. */

/* Leaves `next` after the metrics. As in Redis, an unknown one is passed over. */
static bool parse_metrics(struct call *call, struct hotkeys_options *options, int *next)
{
    static const char *const names[] = {[METRIC_CPU] = "cpu", [METRIC_NET] = "net"};
    static const char *const repeated[] = {[METRIC_CPU] = "ERR METRICS CPU defined more than once!",
                                           [METRIC_NET] = "ERR METRICS NET defined more than once!"};
    if (call->argc < 4 || !slice_is(call->argv[2], "metrics"))
        return arg_refuse(call, "ERR METRICS parameter is required");
    int64_t count;
    if (!arg_integer_between(call, call->argv[3], 1, METRIC_COUNT, &count,
                             "ERR METRICS count must be > 0 and <= 2"))
        return false;
    *next = 4 + (int)count;
    if (*next > call->argc)
        return arg_refuse(call, "ERR METRICS count does not match number of metric types provided");
    for (int i = 4; i < *next; i++) {
        for (int metric = 0; metric < METRIC_COUNT; metric++) {
            if (!slice_is(call->argv[i], names[metric]))
                continue;
            if (options->measures[metric])
                return arg_refuse(call, repeated[metric]);
            options->measures[metric] = true;
        }
    }
    return options->measures[METRIC_CPU] || options->measures[METRIC_NET] ||
           arg_refuse(call, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
}

static bool parse_option(struct call *call, int index, struct hotkeys_options *options)
{
    if (index + 1 == call->argc)
        return arg_refuse(call, ERR_SYNTAX);
    struct slice name = call->argv[index], value = call->argv[index + 1];
    if (slice_is(name, "count"))
        return arg_integer_between(call, value, 1, TOP_COUNT_MAX, &options->top_count,
                                   "ERR COUNT must be between 1 and 64");
    if (slice_is(name, "duration"))
        return arg_integer_between(call, value, 1, DURATION_SECONDS_MAX, &options->duration_seconds,
                                   "ERR DURATION must be between 1 and 1000000");
    if (slice_is(name, "sample"))
        return arg_integer_between(call, value, 1, INT32_MAX, &options->sample_ratio,
                                   "ERR SAMPLE ratio must be positive");
    if (slice_is(name, "slots"))
        return arg_refuse(call, "ERR SLOTS parameter cannot be used in non-cluster mode");
    return arg_refuse(call, ERR_SYNTAX);
}

static void cmd_hotkeys_start(struct call *call)
{
    stop_if_due(call);
    if (hotkeys_running) {
        reply_error(call->reply, "ERR hotkey tracking session already in progress");
        return;
    }
    struct hotkeys_options options = {.top_count = 10, .sample_ratio = 1};
    int next = 0;
    if (!parse_metrics(call, &options, &next))
        return;
    for (; next < call->argc; next += 2) {
        if (!parse_option(call, next, &options))
            return;
    }
    discard_session();
    session = mem_zalloc_lines(sizeof *session + (shard_count + 1) * sizeof *session->parts);
    session->options = options;
    session->start = moment_at(call->now_ms);
    session->deadline_ms =
        options.duration_seconds ? call->now_ms + options.duration_seconds * 1000 : INT64_MAX;
    hotkeys_running = true;
    observe_choose_commands();
    reply_ok(call->reply);
}

static void cmd_hotkeys_stop(struct call *call)
{
    stop_if_due(call);
    if (!hotkeys_running) {
        reply_null(call->reply);
        return;
    }
    stop_at(call->now_ms);
    reply_ok(call->reply);
}

static void cmd_hotkeys_reset(struct call *call)
{
    stop_if_due(call);
    if (hotkeys_running) {
        reply_error(call->reply, "ERR hotkey tracking session in progress, stop tracking first");
        return;
    }
    discard_session();
    reply_ok(call->reply);
}

/* HOTKEYS GET. */

static void reply_number(struct reply *reply, const char *name, int64_t value)
{
    reply_text(reply, name);
    reply_integer(reply, value);
}

static void reply_top_keys(struct reply *reply, const char *name, enum metric metric, uint64_t unit)
{
    struct heavy_hitter top[TOP_COUNT_MAX];
    size_t count = 0;
    for (unsigned shard = 0; shard < shard_count; shard++)
        count = heavy_hitters_rank(&session->parts[shard].keys[metric], top, count,
                                   (size_t)session->options.top_count);
    reply_text(reply, name);
    reply_array(reply, 2 * count);
    for (size_t i = 0; i < count; i++) {
        reply_bulk(reply, top[i].name);
        reply_integer(reply, (int64_t)((top[i].weight + unit - 1) / unit));
    }
}

static void cmd_hotkeys_get(struct call *call)
{
    struct reply *reply = call->reply;
    stop_if_due(call);
    if (!session) {
        reply_null(reply);
        return;
    }
    uint64_t all_ns = 0, all_bytes = 0, sampled_bytes = 0;
    for (const struct hotkeys_part *part = session->parts; part <= session->parts + shard_count; part++) {
        all_ns += part->total[METRIC_CPU];
        all_bytes += part->total[METRIC_NET];
        sampled_bytes += part->sampled_bytes;
    }
    struct moment start = session->start, end = hotkeys_running ? moment_at(call->now_ms) : session->end;
    bool cpu = session->options.measures[METRIC_CPU], net = session->options.measures[METRIC_NET];

    reply_array(reply, 1);
    reply_map(reply, 7 + (cpu ? 3 : 0) + (net ? 2 : 0));
    reply_number(reply, "tracking-active", hotkeys_running);
    reply_number(reply, "sample-ratio", session->options.sample_ratio);
    reply_text(reply, "selected-slots");
    reply_array(reply, 1);
    reply_array(reply, 2);
    reply_integer(reply, 0);
    reply_integer(reply, LAST_SLOT);
    reply_number(reply, "all-commands-all-slots-us", (int64_t)all_ns / 1000);
    reply_number(reply, "net-bytes-all-commands-all-slots", (int64_t)all_bytes);
    reply_number(reply, "collection-start-time-unix-ms", start.unix_ms);
    reply_number(reply, "collection-duration-ms", end.unix_ms - start.unix_ms);
    if (cpu) {
        reply_number(reply, "total-cpu-time-user-ms", end.user_cpu_ms - start.user_cpu_ms);
        reply_number(reply, "total-cpu-time-sys-ms", end.system_cpu_ms - start.system_cpu_ms);
    }
    if (net)
        reply_number(reply, "total-net-bytes", (int64_t)sampled_bytes);
    if (cpu)
        reply_top_keys(reply, "by-cpu-time-us", METRIC_CPU, 1000);
    if (net)
        reply_top_keys(reply, "by-net-bytes", METRIC_NET, 1);
}

void info_hotkeys(struct info *info)
{
    stop_if_due(info->call);
    if (session)
        info_number(info, "hotkeys-tracking-active", hotkeys_running);
}

#define HOTKEYS_ROW .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_FREEZE, .since = "8.6.0"
#define ONE_NODE "request_policy:special"

static const struct command hotkeys_commands[] = {
    {"hotkeys", nullptr, .arity = -2, .since = "8.6.0", .summary = "Finds the keys that cost the most."},
    {"hotkeys|start", cmd_hotkeys_start, .arity = -2, HOTKEYS_ROW, .tips = ONE_NODE,
     .syntax = "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio]",
     .summary = "Starts measuring keys by time, traffic or both."},
    {"hotkeys|stop", cmd_hotkeys_stop, .arity = 2, HOTKEYS_ROW, .tips = ONE_NODE,
     .summary = "Stops measuring, and keeps the results."},
    {"hotkeys|get", cmd_hotkeys_get, .arity = 2, HOTKEYS_ROW,
     .tips = "nondeterministic_output " ONE_NODE " response_policy:special",
     .summary = "Returns the keys that have cost the most.",
     .differs = "Keys are cut to 1024 bytes. Requests count as their size in RESP, even if sent inline."},
    {"hotkeys|reset", cmd_hotkeys_reset, .arity = 2, HOTKEYS_ROW, .tips = ONE_NODE,
     .summary = "Discards the results."},
    {"hotkeys|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "8.6.1",
     .summary = "Describes the subcommands."},
};

COMMAND_FAMILY("server", hotkeys_commands)
