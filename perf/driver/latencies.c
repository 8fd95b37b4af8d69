#include "perf/driver/latencies.h"

#include <err.h>
#include <stdlib.h>

void latencies_add(struct latencies *latencies, double seconds)
{
    if (latencies->count == latencies->capacity) {
        latencies->capacity = 2 * latencies->capacity + (1 << 20);
        double *grown = realloc(latencies->seconds, latencies->capacity * sizeof seconds);
        if (!grown)
            err(1, "realloc");
        latencies->seconds = grown;
    }
    latencies->seconds[latencies->count++] = seconds;
}

static int by_size(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double latencies_percentile(struct latencies *latencies, double percent)
{
    if (latencies->count == 0)
        return 0;
    qsort(latencies->seconds, latencies->count, sizeof(double), by_size);
    return latencies->seconds[(size_t)((double)(latencies->count - 1) * percent / 100)];
}
