#include "server/memory/growth.h"

/* COPY, BITOP, the STORE commands and so on: they only read some of their keys, and write another. */
static bool stores_what_it_reads(const struct task *task)
{
    const struct key_spec *keys = task->command->keys;
    return task->key_count > 1 && (keys[0].flags | keys[1].flags) & KEY_RO;
}

static bool repeats_previous_task(const struct batch *batch, const struct task *task)
{
    if (task == batch->tasks)
        return false;
    const struct task *previous = task - 1;
    return previous->command == task->command && previous->db == task->db && previous->key_count > 0 &&
           batch->keys[previous->first_key].hash == batch->keys[task->first_key].hash;
}

/* A run of commands on one value, such as a bitmap, pays only for the furthest that any of them reaches. */
static uint64_t further_growth(struct batch *batch, const struct task *task)
{
    uint64_t reach = task->command->most_growth(batch->arguments.items + task->first_argument, task->argc);
    uint64_t paid = repeats_previous_task(batch, task) ? batch->charged_reach : 0;
    batch->charged_reach = reach > paid ? reach : paid;
    return batch->charged_reach - paid;
}

void growth_charge_limited(struct batch *batch, const struct task *task)
{
    uint64_t bytes = 0;
    if (task->command->most_growth)
        bytes = further_growth(batch, task);
    else if (stores_what_it_reads(task))
        bytes = UINT64_MAX;
    int64_t left = batch->input_allowance - batch->input_bytes;
    if (left > 0)
        batch->input_bytes += bytes < (uint64_t)left ? (int64_t)bytes : left;
}
