#include "server/admin/gauges.h"

#include <stdatomic.h>

#include "server/command.h"
#include "server/stats.h"
#include "shard/shards.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

enum { WINDOW_US = 1000000 };

/* All these atomics are only statistics, and order nothing. */
static atomic_size_t memory_peak;
static atomic_size_t memory_at_start;

static struct thread_gauge {
    alignas(CACHE_LINE) _Atomic uint64_t commands_per_second;
    _Atomic uint64_t input_per_second;
    _Atomic uint64_t output_per_second;

    /* The thread's own: its counts when the current window began. */
    struct traffic start;
    int64_t start_us;
} gauges[SHARDS_MAX];

/* A count that has shrunk was reset during the window. */
static uint64_t per_second(uint64_t now, uint64_t start, int64_t elapsed_us)
{
    return (uint64_t)((double)(now >= start ? now - start : now) * 1e6 / (double)elapsed_us);
}

void gauges_sample(unsigned thread)
{
    gauges_memory_peak(mem_used());

    struct thread_gauge *gauge = &gauges[thread];
    int64_t now_us = clock_steady_us(), elapsed_us = now_us - gauge->start_us;
    if (elapsed_us < WINDOW_US)
        return;
    struct traffic now = {0, counters.net_input_bytes, counters.net_output_bytes};
    for (size_t id = 0; id < command_count(); id++)
        now.commands += command_stats[id].calls;
    gauge->commands_per_second = per_second(now.commands, gauge->start.commands, elapsed_us);
    gauge->input_per_second = per_second(now.input_bytes, gauge->start.input_bytes, elapsed_us);
    gauge->output_per_second = per_second(now.output_bytes, gauge->start.output_bytes, elapsed_us);
    gauge->start = now;
    gauge->start_us = now_us;
}

struct traffic gauges_traffic_per_second(void)
{
    struct traffic sum = {};
    for (const struct thread_gauge *gauge = gauges; gauge < gauges + SHARDS_MAX; gauge++) {
        sum.commands += gauge->commands_per_second;
        sum.input_bytes += gauge->input_per_second;
        sum.output_bytes += gauge->output_per_second;
    }
    return sum;
}

size_t gauges_memory_peak(size_t used)
{
    size_t peak = memory_peak;
    if (peak == 0)
        memory_at_start = used;
    while (used > peak && !atomic_compare_exchange_weak(&memory_peak, &peak, used))
        continue;
    return used > peak ? used : peak;
}

size_t gauges_memory_at_start(void)
{
    return memory_at_start;
}
