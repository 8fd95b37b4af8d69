#include "server/memory/growth.h"

enum { SCRIPT_BYTES_MIN = 4096, SCRIPT_BYTES_AT_FIRST = 64 << 20, SCRIPT_DECAY_DIVISOR = 16 };

/* Nothing tells what a script will store, so each is charged a fading peak of what the latest ones did.
 * Relaxed: a lost update only makes the guess a little older. */
static alignas(CACHE_LINE) _Atomic int64_t script_bytes = SCRIPT_BYTES_AT_FIRST;

void growth_note_script(int64_t added_bytes)
{
    int64_t old = atomic_load_explicit(&script_bytes, memory_order_relaxed);
    int64_t faded = old > SCRIPT_BYTES_MIN ? old - old / SCRIPT_DECAY_DIVISOR : old;
    int64_t peak = added_bytes > faded ? added_bytes : faded;
    if (peak != old)
        atomic_store_explicit(&script_bytes, peak, memory_order_relaxed);
}

static bool runs_writing_script(const struct command *command)
{
    return command->acl & ACL_SCRIPTING && command->flags & CMD_NO_MANDATORY_KEYS &&
           !(command->flags & CMD_READONLY);
}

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

static uint64_t growth_of(struct batch *batch, const struct task *task)
{
    if (runs_writing_script(task->command))
        return (uint64_t)atomic_load_explicit(&script_bytes, memory_order_relaxed);
    if (!(task->command->flags & CMD_DENYOOM))
        return 0;
    if (task->command->most_growth)
        return further_growth(batch, task);
    return stores_what_it_reads(task) ? UINT64_MAX : 0;
}

void growth_charge_limited(struct batch *batch, const struct task *task)
{
    uint64_t bytes = growth_of(batch, task);
    int64_t left = batch->input_allowance - batch->input_bytes;
    if (left > 0)
        batch->input_bytes += bytes < (uint64_t)left ? (int64_t)bytes : left;
}
