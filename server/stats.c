#include "server/stats.h"

#include <pthread.h>
#include <stdlib.h>

#include "server/command.h"
#include "storage/base/alloc.h"
#include "storage/map.h"

/* Scripts can invent error codes without end. */
enum { ERROR_CODES_MAX = 128, ERROR_CODE_BYTES_MAX = 32 };

struct thread_stats {
    struct counters *counters;
    struct command_stats *commands;
    struct thread_stats *next;
};

struct shard_load shard_loads[SHARDS_MAX];
_Thread_local struct counters counters;
_Thread_local struct command_stats *command_stats;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the two below. */
static struct thread_stats *threads;
static struct map error_counts; /* Code to uint64_t. */

void stats_thread_start(void)
{
    command_stats = mem_zalloc_lines(command_count() * sizeof *command_stats);
    struct thread_stats *thread = mem_alloc(sizeof *thread);
    pthread_mutex_lock(&lock);
    *thread = (struct thread_stats){&counters, command_stats, threads};
    threads = thread;
    pthread_mutex_unlock(&lock);
}

/* A code goes into INFO as part of a field's name, so it must be one plain word. */
static struct slice code_of(struct slice text)
{
    for (size_t len = 0; len < text.len && len < ERROR_CODE_BYTES_MAX; len++) {
        char c = text.data[len];
        if (c == ' ' && len > 0)
            return (struct slice){text.data, len};
        if (c <= ' ' || c > '~' || strchr(":,=#", c))
            break;
    }
    return SLICE("ERR");
}

void stats_count_error(struct slice text)
{
    counters.error_replies++;
    struct slice code = code_of(text);
    pthread_mutex_lock(&lock);
    uint64_t *count = map_get(&error_counts, code);
    if (!count && map_count(&error_counts) < ERROR_CODES_MAX) {
        count = mem_zalloc(sizeof *count);
        map_put(&error_counts, code, count);
    }
    if (count)
        ++*count;
    pthread_mutex_unlock(&lock);
}

struct counters stats_total(void)
{
    uint64_t sums[sizeof(struct counters) / sizeof(uint64_t)] = {0};
    pthread_mutex_lock(&lock);
    for (const struct thread_stats *thread = threads; thread; thread = thread->next) {
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            sums[i] += load_u64((const char *)thread->counters + i * sizeof(uint64_t));
    }
    pthread_mutex_unlock(&lock);
    struct counters total;
    memcpy(&total, sums, sizeof total);
    return total;
}

struct command_stats stats_of_command(size_t id)
{
    struct command_stats total = {0};
    pthread_mutex_lock(&lock);
    for (const struct thread_stats *thread = threads; thread; thread = thread->next) {
        total.calls += thread->commands[id].calls;
        total.rejected += thread->commands[id].rejected;
        total.failed += thread->commands[id].failed;
    }
    pthread_mutex_unlock(&lock);
    return total;
}

static int by_name(const void *a, const void *b)
{
    return slice_compare(((const struct map_item *)a)->name, ((const struct map_item *)b)->name);
}

void stats_visit_errors(void (*visit)(void *context, struct slice code, uint64_t count), void *context)
{
    struct map_item items[ERROR_CODES_MAX];
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (struct map_item item = {0}; map_next(&error_counts, &item);)
        items[count++] = item;
    qsort(items, count, sizeof *items, by_name);
    for (size_t i = 0; i < count; i++)
        visit(context, items[i].name, *(uint64_t *)items[i].value);
    pthread_mutex_unlock(&lock);
}

void stats_reset(void)
{
    memset(shard_loads, 0, sizeof shard_loads);
    pthread_mutex_lock(&lock);
    for (struct thread_stats *thread = threads; thread; thread = thread->next) {
        /* The save rules count on `changes`. */
        *thread->counters = (struct counters){.changes = thread->counters->changes};
        memset(thread->commands, 0, command_count() * sizeof *thread->commands);
    }
    for (struct map_item item = {0}; map_next(&error_counts, &item);)
        mem_free(item.value);
    map_clear(&error_counts);
    pthread_mutex_unlock(&lock);
}
