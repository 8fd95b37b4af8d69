/* How the tasks of one batch are shared out among the shards.
 *
 * The caller numbers its tasks and says which shards each needs. A shard's "part" lists, in order, the tasks
 * that need it alone, and the "joints" that it takes part in. A joint is a run of tasks that need several
 * shards, together with the few between them that need one of those: all its shards are lent to one thread,
 * which runs it from start to end.
 *
 * The thread that builds a plan may touch it again only when the order hands it back. */
#pragma once

#include <stdatomic.h>

#include "shard/shards.h"
#include "storage/base/alloc.h"

struct task_need {
    shard_set shards; /* None for a task that has run already. */
    /* It and the task before are one unit. If any task of a unit needs several shards, all run in one joint.
     */
    bool continues;
};

struct task_list {
    uint32_t *items;
    uint32_t count;
    uint32_t capacity;
};

/* Set in a part's item that is the number of a joint, not of a task. */
constexpr uint32_t ITEM_IS_JOINT = UINT32_C(1) << 31;

struct joint {
    shard_set shards;
    uint32_t first_task;
    uint32_t end_task;
    uint32_t first_item; /* In the plan's `joint_tasks`. */
    uint32_t item_count;
    atomic_uint missing; /* Shards that have not reached it. The decrement to zero acquires them all. */
};

struct plan {
    /* Filled in by the caller. */
    struct task_need *needs;
    uint32_t task_count;
    uint32_t task_capacity;
    unsigned home;  /* The thread that waits for it. */
    uint64_t epoch; /* order_epoch(), read before the needs were worked out. */
    /* Hand it back only after all earlier batches. A task may set this while it runs. */
    atomic_bool in_order;

    /* Filled in by plan_build(). */
    shard_set shards;
    struct task_list parts[SHARDS_MAX];
    struct task_list joint_tasks;
    struct joint *joints;
    uint32_t joint_count;
    uint32_t joint_capacity;

    /* Filled in by the order. */
    uint64_t position;
    int64_t now_ms;
    _Atomic shard_set unfinished; /* Each part's end clears its bit, and the last acquires all their work. */
};

/* Has the batch handed back only after all earlier ones. */
static inline void plan_keep_in_order(struct plan *plan)
{
    atomic_store_explicit(&plan->in_order, true, memory_order_relaxed);
}

/* May be called again after the needs have changed. */
void plan_build(struct plan *plan);

/* Frees the plan's memory and leaves it zeroed. */
void plan_free(struct plan *plan);
