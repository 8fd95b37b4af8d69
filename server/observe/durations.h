/* How long each command's timed calls took. Each thread adds to its own histograms, and any thread may sum
 * them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Eight buckets for each doubling of the nanoseconds, up to 2^40 (18 minutes). */
enum { DURATION_STEP_BITS = 3, DURATION_BITS = 40 };
enum { DURATION_BUCKETS = (DURATION_BITS - DURATION_STEP_BITS + 1) << DURATION_STEP_BITS };

struct durations {
    uint64_t count;
    uint64_t total_ns;
    uint64_t buckets[DURATION_BUCKETS];
};

void durations_add(size_t command_id, uint64_t ns);

/* Sums all threads. Returns false if no call was timed. */
bool durations_of(size_t command_id, struct durations *sum);

/* How many took less than `limit_ns`, which must be a power of two. */
uint64_t durations_below(const struct durations *durations, uint64_t limit_ns);

/* A time that `percent` of the calls stayed within, at most an eighth too high. */
uint64_t durations_percentile_ns(const struct durations *durations, double percent);

/* While frozen. */
void durations_reset(void);
