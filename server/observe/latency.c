#include "server/observe/latency.h"

#include <inttypes.h>
#include <pthread.h>

#include "server/admin/help.h"
#include "server/config.h"
#include "server/observe/durations.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

enum { EVENTS_MAX = 32, SAMPLES_MAX = 160, GRAPH_ROWS = 4 };

struct sample {
    int64_t unix_seconds;
    int64_t duration_ms;
};

struct event {
    const char *name;
    int64_t worst_ms;
    size_t count;
    struct sample samples[SAMPLES_MAX]; /* Oldest first; one a second at most. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the events. */
static struct event events[EVENTS_MAX];
static size_t event_count;

static struct event *event_named(struct slice name)
{
    for (size_t i = 0; i < event_count; i++) {
        if (slice_equal(slice_of(events[i].name), name))
            return &events[i];
    }
    return nullptr;
}

static void add_sample(struct event *event, struct sample sample)
{
    if (sample.duration_ms > event->worst_ms)
        event->worst_ms = sample.duration_ms;
    struct sample *last = event->count ? &event->samples[event->count - 1] : nullptr;
    if (last && last->unix_seconds == sample.unix_seconds) {
        if (sample.duration_ms > last->duration_ms)
            *last = sample;
        return;
    }
    if (event->count == SAMPLES_MAX)
        memmove(event->samples, event->samples + 1, --event->count * sizeof sample);
    event->samples[event->count++] = sample;
}

void latency_note(const char *name, int64_t duration_ms)
{
    if (config.latency_monitor_threshold == 0 || duration_ms < config.latency_monitor_threshold)
        return;
    pthread_mutex_lock(&lock);
    struct event *event = event_named(slice_of(name));
    if (!event) {
        CHECK(event_count < EVENTS_MAX);
        event = &events[event_count++];
        *event = (struct event){.name = name};
    }
    add_sample(event, (struct sample){clock_unix_ms() / 1000, duration_ms});
    pthread_mutex_unlock(&lock);
}

static void cmd_latency_latest(struct call *call)
{
    pthread_mutex_lock(&lock);
    reply_array(call->reply, event_count);
    for (const struct event *event = events; event < events + event_count; event++) {
        reply_array(call->reply, 4);
        reply_text(call->reply, event->name);
        reply_integer(call->reply, event->samples[event->count - 1].unix_seconds);
        reply_integer(call->reply, event->samples[event->count - 1].duration_ms);
        reply_integer(call->reply, event->worst_ms);
    }
    pthread_mutex_unlock(&lock);
}

static void cmd_latency_history(struct call *call)
{
    pthread_mutex_lock(&lock);
    const struct event *event = event_named(call->argv[2]);
    reply_array(call->reply, event ? event->count : 0);
    for (size_t i = 0; event && i < event->count; i++) {
        reply_array(call->reply, 2);
        reply_integer(call->reply, event->samples[i].unix_seconds);
        reply_integer(call->reply, event->samples[i].duration_ms);
    }
    pthread_mutex_unlock(&lock);
}

static void cmd_latency_reset(struct call *call)
{
    pthread_mutex_lock(&lock);
    size_t before = event_count;
    if (call->argc == 2)
        event_count = 0;
    for (int i = 2; i < call->argc; i++) {
        struct event *event = event_named(call->argv[i]);
        if (event)
            *event = events[--event_count];
    }
    reply_integer(call->reply, (int64_t)(before - event_count));
    pthread_mutex_unlock(&lock);
}

/* Appends the event's heading, and returns the longest of its samples. */
static int64_t summarize(const struct event *event, struct buffer *text)
{
    int64_t low = INT64_MAX, high = 0;
    for (size_t i = 0; i < event->count; i++) {
        int64_t duration_ms = event->samples[i].duration_ms;
        low = duration_ms < low ? duration_ms : low;
        high = duration_ms > high ? duration_ms : high;
    }
    buffer_printf(text, "%s - high %" PRId64 " ms, low %" PRId64 " ms (all time high %" PRId64 " ms)\n",
                  event->name, high, low, event->worst_ms);
    return high;
}

static void cmd_latency_graph(struct call *call)
{
    struct buffer text = {};
    pthread_mutex_lock(&lock);
    const struct event *event = event_named(call->argv[2]);
    int64_t high = event ? summarize(event, &text) : 0;
    for (int row = GRAPH_ROWS - 1; event && row >= 0; row--) {
        for (size_t i = 0; i < event->count; i++)
            buffer_append(&text,
                          event->samples[i].duration_ms * GRAPH_ROWS > high * row ? SLICE("#") : SLICE(" "));
        buffer_append(&text, SLICE("\n"));
    }
    pthread_mutex_unlock(&lock);

    if (event)
        reply_verbatim(call->reply, "txt", buffer_slice(&text));
    else
        reply_errorf(call->reply, "ERR No samples available for event '%.*s'", SLICE_ARGS(call->argv[2]));
    buffer_free(&text);
}

static void cmd_latency_doctor(struct call *call)
{
    struct buffer text = {};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < event_count; i++)
        summarize(&events[i], &text);
    pthread_mutex_unlock(&lock);

    if (text.len > 0)
        buffer_printf(&text, "\nSLOWLOG GET names the commands that ran for long.\n");
    else if (config.latency_monitor_threshold == 0)
        buffer_printf(&text,
                      "Latency monitoring is disabled. Turn it on with CONFIG SET latency-monitor-threshold "
                      "<milliseconds>.\n");
    else
        buffer_printf(&text, "Nothing has reached latency-monitor-threshold.\n");
    reply_verbatim(call->reply, "txt", buffer_slice(&text));
    buffer_free(&text);
}

/* One pair of a map, unless the command has never been timed. */
static bool reply_histogram(struct reply *reply, const struct command *command)
{
    struct durations durations;
    if (!config.latency_tracking || !durations_of(command->id, &durations))
        return false;
    reply_text(reply, command->name);
    reply_map(reply, 2);
    reply_text(reply, "calls");
    reply_integer(reply, (int64_t)durations.count);
    reply_text(reply, "histogram_usec");

    /* Redis's buckets end at 1024 ns and its doublings. */
    struct output_mark opened = reply_open(reply);
    size_t pairs = 0;
    for (uint64_t limit_ns = 1024, shown = 0; shown < durations.count; limit_ns *= 2) {
        uint64_t count = durations_below(&durations, limit_ns);
        if (count == shown)
            continue;
        reply_integer(reply, (int64_t)(limit_ns / 1000));
        reply_integer(reply, (int64_t)count);
        shown = count;
        pairs++;
    }
    reply_close_map(reply, opened, pairs);
    return true;
}

static void cmd_latency_histogram(struct call *call)
{
    bool *named = mem_zalloc(command_count() * sizeof *named);
    for (int i = 2; i < call->argc; i++) {
        const struct command *command = command_named(call->argv[i]);
        if (command)
            named[command->id] = true;
    }
    struct output_mark opened = reply_open(call->reply);
    size_t pairs = 0;
    for (size_t id = 0; id < command_count(); id++) {
        const struct command *command = command_at(id);
        if (call->argc == 2 || named[id] || (command->parent && named[command->parent->id]))
            pairs += reply_histogram(call->reply, command);
    }
    reply_close_map(call->reply, opened, pairs);
    mem_free(named);
}

#define FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_SOLO)
#define REPORT "nondeterministic_output request_policy:all_nodes response_policy:special"

static const struct command latency_commands[] = {
    {"latency", nullptr, .arity = -2, .since = "2.8.13", .summary = "Shows what has held the server up.",
     .differs = "The events are command and fast-command."},
    {"latency|doctor", cmd_latency_doctor, .arity = 2, .flags = FLAGS, .tips = REPORT, .since = "2.8.13",
     .summary = "Sums up the recorded events in words.", .differs = "The report is shorter."},
    {"latency|graph", cmd_latency_graph, .arity = 3, .flags = FLAGS, .tips = REPORT, .since = "2.8.13",
     .syntax = "event", .summary = "Draws an event's samples.", .differs = "The graph has no time axis."},
    {"latency|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "2.8.13",
     .summary = "Describes the subcommands."},
    {"latency|histogram", cmd_latency_histogram, .arity = -2, .flags = FLAGS, .tips = REPORT,
     .since = "7.0.0", .syntax = "[command [command ...]]",
     .summary = "Returns how the running times of commands are spread.",
     .differs = "It counts the calls that were timed; see SLOWLOG."},
    {"latency|history", cmd_latency_history, .arity = 3, .flags = FLAGS, .tips = REPORT, .since = "2.8.13",
     .syntax = "event", .summary = "Returns an event's samples."},
    {"latency|latest", cmd_latency_latest, .arity = 2, .flags = FLAGS, .tips = REPORT, .since = "2.8.13",
     .summary = "Returns the latest and the worst sample of each event."},
    {"latency|reset", cmd_latency_reset, .arity = -2, .flags = FLAGS,
     .tips = "request_policy:all_nodes response_policy:agg_sum", .since = "2.8.13",
     .syntax = "[event [event ...]]", .summary = "Forgets the samples of some events, or of all."},
};

COMMAND_FAMILY("server", latency_commands)
