/* A lookup is a chain of misses: the bucket, the record, and for a collection its box, index and item. Each
 * link is started a few tasks before the next is needed. The first two are spread between the tasks, one of
 * each at a time, because a burst of them would fill the core's queue of misses and stall it. */
#include "server/pipeline/prefetch.h"

#include "storage/base/prefetch.h"
#include "storage/value.h"

/* A command with more keys prefetches the rest as it goes. */
enum { KEYS_PER_TASK_MAX = 16 };

enum { ACL_COLLECTIONS = ACL_LIST | ACL_SET | ACL_SORTEDSET | ACL_HASH | ACL_GEO | ACL_STREAM | ACL_BLOOM };

/* In tasks. */
enum { VALUE_GROUP = 12, RECORD_LEAD = 16, BUCKET_LEAD = 24 };

static const struct table *table_of(const struct task *task, const struct routed_key *key)
{
    return &share_at(key->shard, task->db)->keyspace->table;
}

static ALWAYS_INLINE void prefetch_keys(const struct batch *batch, uint32_t index, bool records)
{
    const struct task *task = &batch->tasks[index];
    uint32_t key_count = task->key_count < KEYS_PER_TASK_MAX ? task->key_count : KEYS_PER_TASK_MAX;
    for (uint32_t i = 0; i < key_count; i++) {
        const struct routed_key *key = &batch->keys[task->first_key + i];
        if (records)
            table_prefetch_record(table_of(task, key), key->hash);
        else
            table_prefetch_bucket(table_of(task, key), key->hash);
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
    if (task->key_count == 0 || !(task->command->acl & ACL_COLLECTIONS))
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

__attribute__((noinline)) static void prefetch_values(const struct batch *batch, const uint32_t *indexes,
                                                      uint32_t task_count)
{
    struct boxed_value values[VALUE_GROUP];
    size_t count = 0;
    for (uint32_t i = 0; i < task_count && i < VALUE_GROUP; i++)
        count += find_box(batch, &batch->tasks[indexes[i]], &values[count]);
    for (enum prefetch_stage stage = 0; stage < PREFETCH_STAGES; stage++) {
        for (size_t i = 0; i < count; i++)
            values[i].ops->prefetch(values[i].box, values[i].form, values[i].member, stage);
    }
}

void prefetch_first(const struct batch *batch, const uint32_t *indexes, uint32_t count)
{
    for (uint32_t i = 0; i < count && i < BUCKET_LEAD; i++)
        prefetch_keys(batch, indexes[i], false);
    for (uint32_t i = 0; i < count && i < RECORD_LEAD; i++)
        prefetch_keys(batch, indexes[i], true);
}

__attribute__((flatten)) void prefetch_ahead(const struct batch *batch, const uint32_t *indexes,
                                             uint32_t next, uint32_t count)
{
    if (next + BUCKET_LEAD < count)
        prefetch_keys(batch, indexes[next + BUCKET_LEAD], false);
    if (next + RECORD_LEAD < count)
        prefetch_keys(batch, indexes[next + RECORD_LEAD], true);
    if (next % VALUE_GROUP == 0 && batch->categories & ACL_COLLECTIONS && next + 1 < count)
        prefetch_values(batch, indexes + next, count - next);
}
