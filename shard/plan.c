#include "shard/plan.h"

/* Joints with no more than this many tasks between them are run as one, since that is what handing their
 * shards over again would cost. */
enum { JOINT_GAP_TASKS = 12, JOINT_GAP_TASKS_PER_SHARD = 2 };

static inline void list_add(struct task_list *list, uint32_t item)
{
    ARRAY_RESERVE(list->items, list->capacity, list->count + 1);
    list->items[list->count++] = item;
}

static bool reaches(const struct joint *joint, uint32_t task)
{
    return task - joint->end_task <=
           JOINT_GAP_TASKS + JOINT_GAP_TASKS_PER_SHARD * shard_set_count(joint->shards);
}

/* Puts the unit around `task` in a joint, and returns the task after it. */
static uint32_t join_unit(struct plan *plan, uint32_t task)
{
    while (plan->needs[task].continues)
        task--;
    if (plan->joint_count == 0 || !reaches(&plan->joints[plan->joint_count - 1], task)) {
        ARRAY_RESERVE(plan->joints, plan->joint_capacity, plan->joint_count + 1);
        plan->joints[plan->joint_count++] = (struct joint){.first_task = task};
    }
    struct joint *joint = &plan->joints[plan->joint_count - 1];
    do {
        joint->shards |= plan->needs[task].shards;
    } while (++task < plan->task_count && plan->needs[task].continues);
    joint->end_task = task;
    return task;
}

static void share_out(struct plan *plan, uint32_t first, uint32_t end)
{
    shard_set used = 0;
    for (uint32_t task = first; task < end; task++) {
        shard_set shards = plan->needs[task].shards;
        used |= shards;
        if (shards)
            list_add(&plan->parts[shard_set_first(shards)], task);
    }
    plan->shards |= used;
}

static void fill_joint(struct plan *plan, uint32_t number)
{
    struct joint *joint = &plan->joints[number];
    joint->first_item = plan->joint_tasks.count;
    for (uint32_t task = joint->first_task; task < joint->end_task; task++) {
        if (plan->needs[task].shards & joint->shards)
            list_add(&plan->joint_tasks, task);
        else
            share_out(plan, task, task + 1);
    }
    joint->item_count = plan->joint_tasks.count - joint->first_item;
    atomic_init(&joint->missing, shard_set_count(joint->shards));
    plan->shards |= joint->shards;
    for (shard_set rest = joint->shards; rest;)
        list_add(&plan->parts[shard_set_take(&rest)], number | ITEM_IS_JOINT);
}

void plan_build(struct plan *plan)
{
    while (plan->shards)
        plan->parts[shard_set_take(&plan->shards)].count = 0;
    plan->joint_count = 0;
    plan->joint_tasks.count = 0;

    for (uint32_t task = 0; task < plan->task_count;)
        task = shard_set_is_several(plan->needs[task].shards) ? join_unit(plan, task) : task + 1;

    uint32_t next_task = 0;
    for (uint32_t number = 0; number < plan->joint_count; number++) {
        share_out(plan, next_task, plan->joints[number].first_task);
        fill_joint(plan, number);
        next_task = plan->joints[number].end_task;
    }
    share_out(plan, next_task, plan->task_count);
}

void plan_free(struct plan *plan)
{
    for (unsigned shard = 0; shard < SHARDS_MAX; shard++)
        mem_free(plan->parts[shard].items);
    mem_free(plan->needs);
    mem_free(plan->joint_tasks.items);
    mem_free(plan->joints);
    *plan = (struct plan){};
}
