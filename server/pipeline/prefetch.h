/* Overlaps the cache misses of the tasks that are about to run. */
#pragma once

#include "server/pipeline/batch.h"

/* Prefetches for a group from the start of the listed tasks, and returns how many it took: at least one. */
uint32_t prefetch_tasks(const struct batch *batch, const uint32_t *indexes, uint32_t task_count);
