/* Keeps every latency of a run, for exact percentiles. A zeroed one is empty. */
#pragma once

#include <stddef.h>

struct latencies {
    double *seconds;
    size_t count, capacity;
};

void latencies_add(struct latencies *latencies, double seconds);

/* Zero if there are none. */
double latencies_percentile(struct latencies *latencies, double percent);
