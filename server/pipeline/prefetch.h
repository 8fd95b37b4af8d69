/* Overlaps the cache misses of the tasks that are about to run. */
#pragma once

#include "server/pipeline/batch.h"

/* For the `count` tasks listed in `indexes`: call the first once, and the second before running each. */
void prefetch_first(const struct batch *batch, const uint32_t *indexes, uint32_t count);
void prefetch_ahead(const struct batch *batch, const uint32_t *indexes, uint32_t next, uint32_t count);
