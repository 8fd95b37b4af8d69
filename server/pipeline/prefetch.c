/* A lookup is a chain of misses: the bucket, the record, and for a collection its box, index and item. While
 * one group of tasks runs, the next group's records and the buckets of the one after are on their way. */
#include "server/pipeline/prefetch.h"

#include "storage/base/prefetch.h"
#include "storage/value.h"

/* A command with more keys prefetches the rest as it goes. */
enum { KEYS_PER_TASK_MAX = 16 };

struct task_range {
    const uint32_t *next;
    const uint32_t *end;
};

static struct task_range group_at(const uint32_t *indexes, uint32_t first, uint32_t count)
{
    first = first < count ? first : count;
    uint32_t end = count - first > PREFETCH_GROUP ? first + PREFETCH_GROUP : count;
    return (struct task_range){indexes + first, indexes + end};
}

static const struct table *table_of(const struct task *task, const struct routed_key *key)
{
    return &share_at(key->shard, task->db)->keyspace->table;
}

static inline void prefetch_keys(const struct batch *batch, struct task_range tasks, bool records)
{
    for (; tasks.next < tasks.end; tasks.next++) {
        const struct task *task = &batch->tasks[*tasks.next];
        uint32_t key_count = task->key_count < KEYS_PER_TASK_MAX ? task->key_count : KEYS_PER_TASK_MAX;
        for (uint32_t i = 0; i < key_count; i++) {
            const struct routed_key *key = &batch->keys[task->first_key + i];
            if (records)
                table_prefetch_record(table_of(task, key), key->hash);
            else
                table_prefetch_bucket(table_of(task, key), key->hash);
        }
    }
}

struct boxed_value {
    const struct value_ops *ops;
    const void *box;
    struct slice member;
    unsigned form;
};

/* Finds the box of the task's first key, or of another with the same tag, which is harmless. */
static bool find_box(const struct batch *batch, const struct task *task, struct boxed_value *value)
{
    if (task->key_count == 0 || task->command->acl & (ACL_STRING | ACL_KEYSPACE | ACL_PUBSUB))
        return false;
    const struct routed_key *key = &batch->keys[task->first_key];
    const struct table *table = table_of(task, key);
    record_id id = table_prefetch_record(table, key->hash);
    if (!id)
        return false;
    struct entry entry;
    entry_open(&entry, table_get(table, id));
    if (!entry_is_boxed(&entry))
        return false;

    *value =
        (struct boxed_value){value_ops[entry_type(&entry)], entry_box(&entry), .form = entry_form(&entry)};
    if (task->command->member && task->command->member < task->argc)
        value->member = batch->arguments.items[task->first_argument + task->command->member];
    prefetch_line(value->box);
    return value->ops->prefetch != NULL;
}

static void prefetch_values(const struct batch *batch, struct task_range tasks)
{
    struct boxed_value values[PREFETCH_GROUP];
    size_t count = 0;
    for (; tasks.next < tasks.end; tasks.next++)
        count += find_box(batch, &batch->tasks[*tasks.next], &values[count]);
    for (enum prefetch_stage stage = 0; stage < PREFETCH_STAGES; stage++) {
        for (size_t i = 0; i < count; i++)
            values[i].ops->prefetch(values[i].box, values[i].form, values[i].member, stage);
    }
}

void prefetch_group(const struct batch *batch, const uint32_t *indexes, uint32_t first, uint32_t count)
{
    struct task_range current = group_at(indexes, first, count);
    struct task_range next = group_at(indexes, first + PREFETCH_GROUP, count);
    if (first == 0) {
        prefetch_keys(batch, current, false);
        prefetch_keys(batch, next, false);
        prefetch_keys(batch, current, true);
    }
    prefetch_keys(batch, next, true);
    prefetch_keys(batch, group_at(indexes, first + 2 * PREFETCH_GROUP, count), false);
    prefetch_values(batch, current);
}
