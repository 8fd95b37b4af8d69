#include "server/stats.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "server/command.h"
#include "storage/base/alloc.h"

enum { ERROR_CODE_BYTES_MAX = 32 };

struct thread_stats {
    struct counters *counters;
    struct command_stats *commands;
    struct thread_stats *next;
};

thread_local struct counters counters;
thread_local struct command_stats *command_stats;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the threads, and adding a code. */
static struct thread_stats *threads;

/* In the order of first use, which is that of the counters' `errors`. */
static char error_codes[ERROR_CODES_MAX][ERROR_CODE_BYTES_MAX];
static atomic_size_t error_code_count;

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

/* Returns `count` if it is not among the first so many. */
static size_t find_code(struct slice code, size_t count)
{
    size_t index = 0;
    while (index < count && !slice_equal(slice_of(error_codes[index]), code))
        index++;
    return index;
}

static size_t add_code(struct slice code)
{
    pthread_mutex_lock(&lock);
    size_t index = find_code(code, error_code_count);
    if (index == error_code_count && index < ERROR_CODES_MAX) {
        *slice_copy(error_codes[index], code) = '\0';
        error_code_count++;
    }
    pthread_mutex_unlock(&lock);
    return index;
}

void stats_count_error(struct slice text)
{
    counters.error_replies++;
    struct slice code = code_of(text);
    size_t count = error_code_count;
    size_t index = find_code(code, count);
    if (index == count && count < ERROR_CODES_MAX)
        index = add_code(code);
    if (index < ERROR_CODES_MAX)
        counters.errors[index]++;
}

struct counters stats_total(void)
{
    uint64_t sums[sizeof(struct counters) / sizeof(uint64_t)] = {};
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
    struct command_stats total = {};
    pthread_mutex_lock(&lock);
    for (const struct thread_stats *thread = threads; thread; thread = thread->next) {
        total.calls += thread->commands[id].calls;
        total.rejected += thread->commands[id].rejected;
        total.failed += thread->commands[id].failed;
    }
    pthread_mutex_unlock(&lock);
    return total;
}

static int by_code(const void *a, const void *b)
{
    return strcmp(error_codes[*(const size_t *)a], error_codes[*(const size_t *)b]);
}

void stats_visit_errors(void (*visit)(void *context, struct slice code, uint64_t count), void *context)
{
    struct counters total = stats_total();
    size_t indexes[ERROR_CODES_MAX];
    size_t count = error_code_count;
    for (size_t i = 0; i < count; i++)
        indexes[i] = i;
    qsort(indexes, count, sizeof *indexes, by_code);
    for (size_t i = 0; i < count; i++)
        visit(context, slice_of(error_codes[indexes[i]]), total.errors[indexes[i]]);
}

void stats_reset(void)
{
    pthread_mutex_lock(&lock);
    for (struct thread_stats *thread = threads; thread; thread = thread->next) {
        /* The save rules count on `changes`. */
        *thread->counters = (struct counters){.changes = thread->counters->changes};
        memset(thread->commands, 0, command_count() * sizeof *thread->commands);
    }
    error_code_count = 0;
    pthread_mutex_unlock(&lock);
}
