/* Runs a batch's tasks. */
#pragma once

#include "server/pipeline/batch.h"

/* The order's `run` hook. */
void execute_tasks(struct plan *plan, const uint32_t *indexes, uint32_t count, shard_set held);

/* Runs a task that needs no shard, on its home thread, while the batch is being filled. */
void execute_now(struct batch *batch, uint32_t index);
