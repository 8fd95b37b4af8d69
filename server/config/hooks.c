#include "server/config/hooks.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "net/request.h"
#include "server/config.h"
#include "server/config/machine.h"
#include "server/config/setting.h"
#include "server/config/text_file.h"
#include "server/pinning.h"
#include "server/pubsub.h"
#include "shard/shards.h"
#include "storage/base/alloc.h"
#include "storage/base/log.h"
#include "storage/base/number.h"
#include "storage/base/real.h"

/* As in Redis, this takes effect at once, so a later `include` is relative to it. */
const char *hook_parse_dir(struct slice text)
{
    char *path = mem_strndup(text.data, text.len);
    const char *error = chdir(path) == 0 ? nullptr : strerror(errno);
    mem_free(path);
    return error;
}

void hook_format_dir(struct buffer *text)
{
    char path[PATH_MAX];
    if (getcwd(path, sizeof path))
        buffer_append(text, slice_of(path));
}

static const char *const class_names[CLIENT_CLASS_COUNT] = {"normal", "slave", "pubsub"};

/* words: class, hard limit, soft limit, seconds. */
static const char *parse_output_limit(const struct slice words[4], struct output_limit *limits)
{
    struct slice name = slice_is(words[0], "replica") ? SLICE("slave") : words[0];
    for (size_t class = 0; class < CLIENT_CLASS_COUNT; class++) {
        if (!slice_is(name, class_names[class]))
            continue;
        struct output_limit *limit = &limits[class];
        bool valid = bytes_parse(words[1], &limit->hard_bytes) && bytes_parse(words[2], &limit->soft_bytes) &&
                     int_parse(words[3], &limit->soft_seconds) && limit->soft_seconds >= 0 &&
                     limit->soft_seconds <= INT32_MAX;
        return valid ? nullptr : "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
    }
    return "Invalid client class specified in buffer limit configuration.";
}

/* Classes that the text does not name keep their limits. */
const char *hook_parse_output_limits(struct slice text)
{
    struct output_limit limits[CLIENT_CLASS_COUNT];
    memcpy(limits, config.client_output_buffer_limit, sizeof limits);

    char *copy = mem_strndup(text.data, text.len);
    struct arguments words = {};
    const char *error = nullptr;
    if (!request_split_line(copy, text.len, &words) || words.count == 0 || words.count % 4 != 0)
        error = "Wrong number of arguments in buffer limit configuration.";
    for (size_t i = 0; !error && i < words.count; i += 4)
        error = parse_output_limit(words.items + i, limits);
    mem_free(words.items);
    mem_free(copy);

    if (!error)
        memcpy(config.client_output_buffer_limit, limits, sizeof limits);
    return error;
}

void hook_format_output_limits(struct buffer *text)
{
    for (size_t class = 0; class < CLIENT_CLASS_COUNT; class++) {
        const struct output_limit *limit = &config.client_output_buffer_limit[class];
        buffer_printf(text, "%s%s %" PRId64 " %" PRId64 " %" PRId64, class ? " " : "", class_names[class],
                      limit->hard_bytes, limit->soft_bytes, limit->soft_seconds);
    }
}

const char *hook_parse_notify_flags(struct slice text)
{
    return pubsub_parse_notify_flags(text, &config.notify_keyspace_events) ? nullptr : NOTIFY_FLAGS_ERROR;
}

void hook_format_notify_flags(struct buffer *text)
{
    char letters[NOTIFY_FLAGS_TEXT_MAX];
    pubsub_format_notify_flags(config.notify_keyspace_events, letters);
    buffer_printf(text, "%s", letters);
}

const char *hook_parse_percentiles(struct slice text)
{
    double percentiles[LATENCY_PERCENTILES_MAX];
    size_t count = 0;
    for (struct slice word; text_next_word(&text, &word); count++) {
        if (count == LATENCY_PERCENTILES_MAX || !double_parse(word, &percentiles[count]))
            return "Invalid latency-tracking-info-percentiles parameters";
        if (percentiles[count] < 0 || percentiles[count] > 100)
            return "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]";
    }
    memcpy(config.latency_percentiles, percentiles, count * sizeof percentiles[0]);
    config.latency_percentile_count = count;
    return nullptr;
}

void hook_format_percentiles(struct buffer *text)
{
    for (size_t i = 0; i < config.latency_percentile_count; i++)
        buffer_printf(text, "%s%.9g", i ? " " : "", config.latency_percentiles[i]);
}

/* Worked out at the start, because a pinned thread sees only its own CPU. */
static unsigned default_shards;

int64_t hook_default_shards(void)
{
    return default_shards;
}

const char *hook_apply_shards(void)
{
    unsigned cores = machine_cores(), listed = pinning_server_cpu_count();
    cores = listed && listed < cores ? listed : cores;
    default_shards = cores < SHARDS_MAX ? cores : SHARDS_MAX;
    if (config.shards == 0)
        config.shards = hook_default_shards();
    return nullptr;
}

const char *hook_apply_loglevel(void)
{
    log_set_level((enum log_level)config.loglevel);
    return nullptr;
}

const char *hook_apply_logfile(void)
{
    return log_set_file(config.logfile) ? nullptr : strerror(errno);
}
