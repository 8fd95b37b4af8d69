/* INFO's figures that need watching over time: recent traffic, and the peak of memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct traffic {
    uint64_t commands;
    uint64_t input_bytes;
    uint64_t output_bytes;
};

/* Each serving thread calls this about ten times a second, with its number below SHARDS_MAX. */
void gauges_sample(unsigned thread);

/* Over the last second or so, on all threads. */
struct traffic gauges_traffic_per_second(void);

/* Takes `used` as one more sample, and returns the highest. */
size_t gauges_memory_peak(size_t used);

/* The first sample. */
size_t gauges_memory_at_start(void);
