/* A lookup is a chain of misses: the bucket, the record, and for a collection its box, index and item. Each
 * link is fetched for a whole group of tasks in one tight loop, so that the misses overlap. */
#include "server/pipeline/prefetch.h"

#include "storage/base/prefetch.h"
#include "storage/value.h"

/* A command with more keys prefetches the rest as it goes. */
enum { KEYS_PER_TASK_MAX = 16 };

enum { ACL_COLLECTIONS = ACL_LIST | ACL_SET | ACL_SORTEDSET | ACL_HASH | ACL_GEO | ACL_STREAM | ACL_BLOOM };

enum { PREFETCH_GROUP = 64, LOOKUPS_MAX = PREFETCH_GROUP + KEYS_PER_TASK_MAX };

struct lookup {
    const struct keyspace *keyspace;
    const struct task *task; /* Set for its first key only. */
    struct routed_key *key;
};

struct boxed_value {
    const struct value_ops *ops;
    const void *box;
    struct slice member;
    unsigned form;
};

/* The record may belong to another key with the same tag, which is harmless. */
static bool find_box(const struct batch *batch, const struct lookup *lookup, struct boxed_value *value)
{
    const struct task *task = lookup->task;
    if (!task || !lookup->key->guess.version || !(task->command->acl & ACL_COLLECTIONS))
        return false;
    struct entry entry;
    entry_open(&entry, lookup->key->guess.record);
    if (!entry_is_boxed(&entry))
        return false;

    *value =
        (struct boxed_value){value_ops[entry_type(&entry)], entry_box(&entry), .form = entry_form(&entry)};
    if (task->command->member && task->command->member < task->argc)
        value->member = batch->arguments.items[task->first_argument + task->command->member];
    return value->ops->prefetch != NULL;
}

static void prefetch_values(const struct batch *batch, const struct lookup *lookups, size_t lookup_count)
{
    struct boxed_value values[LOOKUPS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < lookup_count; i++)
        count += find_box(batch, &lookups[i], &values[count]);
    for (size_t i = 0; i < count; i++)
        prefetch_line(values[i].box);
    for (enum prefetch_stage stage = 0; stage < PREFETCH_STAGES; stage++) {
        for (size_t i = 0; i < count; i++)
            values[i].ops->prefetch(values[i].box, values[i].form, values[i].member, stage);
    }
}

/* Leaves a guess with each key that seems to exist. */
static void fetch_records(const struct lookup *lookups, size_t count)
{
    const char *lines[2 * LOOKUPS_MAX];
    for (size_t i = 0; i < count; i++)
        lines[i] = table_bucket_address(&lookups[i].keyspace->table, lookups[i].key->hash);
    for (size_t i = 0; i < count; i++)
        touch_line(lines[i]);

    record_id ids[LOOKUPS_MAX];
    for (size_t i = 0; i < count; i++)
        ids[i] = table_guess(&lookups[i].keyspace->table, lookups[i].key->hash);

    size_t line_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!ids[i])
            continue;
        struct record record = table_get(&lookups[i].keyspace->table, ids[i]);
        lookups[i].key->guess = (struct keyspace_guess){record, lookups[i].keyspace->version};
        lines[line_count++] = record.data;
        lines[line_count++] = record.data + (record.size > CACHE_LINE ? CACHE_LINE : record.size - 1);
    }
    for (size_t i = 0; i < line_count; i++)
        touch_line(lines[i]);
}

__attribute__((flatten, noinline)) uint32_t prefetch_tasks(const struct batch *batch, const uint32_t *indexes,
                                                           uint32_t task_count)
{
    struct lookup lookups[LOOKUPS_MAX];
    size_t count = 0;
    uint32_t taken = 0;
    for (; taken < task_count && count < PREFETCH_GROUP; taken++) {
        const struct task *task = &batch->tasks[indexes[taken]];
        for (uint32_t i = 0; i < task->key_count && i < KEYS_PER_TASK_MAX; i++) {
            struct routed_key *key = &batch->keys[task->first_key + i];
            lookups[count++] =
                (struct lookup){share_at(key->shard, task->db)->keyspace, i == 0 ? task : NULL, key};
        }
    }
    if (count < 2)
        return taken;

    fetch_records(lookups, count);
    if (batch->categories & ACL_COLLECTIONS)
        prefetch_values(batch, lookups, count);
    return taken;
}
