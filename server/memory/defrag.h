/* Background defragmentation.
 *
 * When enough memory is held but unused, a pass begins. Every shard first packs the records of sparse pages
 * into fewer pages. Then the emptiest chunks of the heap are set to drain (see storage/base/extents.h), and
 * every shard moves its blocks out of them. Shard 0's upkeep leads the pass from one phase to the next.
 * When there is nothing to do, the cost is a look at a few counters ten times a second. */
#pragma once

#include "server/pipeline/batch.h"

/* Does a slice of work on a held shard. Returns true if another should follow at once. */
bool defrag_step(struct call *call, unsigned shard);

/* If waste is carrying the server past maxmemory, as when values change size under heavy writes, adds slices
 * for every shard and returns true. The batch must then stay small, so that writes cannot outrun the pass. */
bool defrag_add_urgent_chores(struct batch *batch);

/* The percentage of each shard's time that the current pass may take, or zero between passes. */
unsigned defrag_effort(void);

/* Vacated slots in pages, and free extents in chunks: what a pass could win at most. */
size_t defrag_wasted_bytes(void);
