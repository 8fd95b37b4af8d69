/* Overlaps the cache misses of the tasks that are about to run. */
#pragma once

#include "server/pipeline/batch.h"

enum { PREFETCH_GROUP = 12 };

/* Call before running each group of tasks, which starts at `first` of the `count` listed. */
void prefetch_group(const struct batch *batch, const uint32_t *indexes, uint32_t first, uint32_t count);
