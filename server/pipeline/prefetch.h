/* Overlaps the cache misses of the tasks that are about to run. */
#pragma once

#include "server/pipeline/batch.h"

/* Prefetches for a group from the start of the listed tasks, and returns how many it took: at least one. */
uint32_t prefetch_tasks(const struct batch *batch, const uint32_t *indexes, uint32_t task_count);

/* The same for the later keys of a command that has many. */
size_t prefetch_keys(struct routed_key *keys, size_t count, int db);

enum { PREFETCH_KEYS_PER_TASK = 16 };

/* How many of a task's keys prefetch_tasks() covers. */
static inline uint32_t prefetched_key_count(const struct task *task)
{
    return task->key_count < PREFETCH_KEYS_PER_TASK ? task->key_count : PREFETCH_KEYS_PER_TASK;
}

/* For the order's `prefetch` hook. */
void prefetch_parts(struct plan *plan, shard_set held);
