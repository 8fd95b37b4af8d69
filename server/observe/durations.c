#include "server/observe/durations.h"

#include <stdatomic.h>

#include "server/command.h"
#include "storage/base/alloc.h"

enum { STEPS = 1 << DURATION_STEP_BITS };

/* Only its thread writes; the fields are atomic so that others may read meanwhile. */
struct histogram {
    _Atomic uint64_t total_ns;
    _Atomic uint64_t buckets[DURATION_BUCKETS];
};

/* Kept for the life of the process, like the threads. */
struct thread_histograms {
    struct thread_histograms *next;
    _Atomic(struct histogram *) by_command[]; /* nullptr until first needed. */
};

static _Atomic(struct thread_histograms *) all_threads;
static thread_local struct thread_histograms *own;

static size_t bucket_of(uint64_t ns)
{
    if (ns < STEPS)
        return ns;
    if (ns >> DURATION_BITS)
        return DURATION_BUCKETS - 1;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - DURATION_STEP_BITS;
    return (size_t)shift * STEPS + (ns >> shift);
}

static uint64_t bucket_start_ns(size_t bucket)
{
    return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

[[gnu::cold]] static struct histogram *new_histogram(size_t command_id)
{
    if (!own) {
        own = mem_zalloc(sizeof *own + command_count() * sizeof own->by_command[0]);
        own->next = all_threads;
        while (!atomic_compare_exchange_weak(&all_threads, &own->next, own))
            continue;
    }
    struct histogram *histogram = mem_zalloc_lines(sizeof *histogram);
    own->by_command[command_id] = histogram;
    return histogram;
}

static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void durations_add(size_t command_id, uint64_t ns)
{
    struct histogram *histogram = own ? own->by_command[command_id] : nullptr;
    if (unlikely(!histogram))
        histogram = new_histogram(command_id);
    add(&histogram->total_ns, ns);
    add(&histogram->buckets[bucket_of(ns)], 1);
}

bool durations_of(size_t command_id, struct durations *sum)
{
    *sum = (struct durations){};
    for (struct thread_histograms *thread = all_threads; thread; thread = thread->next) {
        struct histogram *histogram = thread->by_command[command_id];
        if (!histogram)
            continue;
        sum->total_ns += histogram->total_ns;
        for (size_t i = 0; i < DURATION_BUCKETS; i++) {
            uint64_t count = histogram->buckets[i];
            sum->buckets[i] += count;
            sum->count += count;
        }
    }
    return sum->count > 0;
}

uint64_t durations_below(const struct durations *durations, uint64_t limit_ns)
{
    uint64_t count = 0;
    for (size_t i = 0; i < DURATION_BUCKETS && bucket_start_ns(i) < limit_ns; i++)
        count += durations->buckets[i];
    return count;
}

uint64_t durations_percentile_ns(const struct durations *durations, double percent)
{
    uint64_t count = 0;
    size_t bucket = 0;
    while (bucket < DURATION_BUCKETS &&
           (count == 0 || (double)count * 100 < percent * (double)durations->count))
        count += durations->buckets[bucket++];
    return bucket_start_ns(bucket) - 1;
}

void durations_reset(void)
{
    for (struct thread_histograms *thread = all_threads; thread; thread = thread->next) {
        for (size_t id = 0; id < command_count(); id++)
            mem_free(atomic_exchange(&thread->by_command[id], nullptr));
    }
}
