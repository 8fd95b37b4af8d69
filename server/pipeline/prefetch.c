/* A lookup is a chain of misses: the bucket, the record, and for a collection its box, index and item. Each
 * link is fetched for a whole group of tasks in one tight loop, so that the misses overlap. */
#include "server/pipeline/prefetch.h"

#include "storage/base/prefetch.h"
#include "storage/value.h"

/* The commands that are likely to look into a box. */
enum {
    ACL_BOXES = ACL_LIST | ACL_SET | ACL_SORTEDSET | ACL_HASH | ACL_GEO | ACL_STREAM | ACL_BLOOM |
                ACL_BITMAP | ACL_HYPERLOGLOG
};

enum { LOOKUPS_MAX = TABLE_GUESSES_MAX, PREFETCH_GROUP = LOOKUPS_MAX - PREFETCH_KEYS_PER_TASK };

struct lookup {
    const struct keyspace *keyspace;
    const struct task *task; /* nullptr if the record is all that is wanted. */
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
    if (!task || !lookup->key->guess.version || !(task->command->acl & ACL_BOXES))
        return false;
    struct entry entry;
    entry_open(&entry, lookup->key->guess.record);
    if (!entry_is_boxed(&entry))
        return false;

    *value =
        (struct boxed_value){value_ops[entry_type(&entry)], entry_box(&entry), .form = entry_form(&entry)};
    bool is_first_key = lookup->key == &batch->keys[task->first_key];
    if (is_first_key && task->command->member && task->command->member < task->argc)
        value->member = batch->arguments.items[task->first_argument + task->command->member];
    return true;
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
        for (size_t i = 0; i < count; i++) {
            if (values[i].ops->prefetch)
                values[i].ops->prefetch(values[i].box, values[i].form, values[i].member, stage);
        }
    }
}

/* Leaves a guess with each key that seems to exist, and none with the others: a key may have one from an
 * earlier look, whose record has been freed since. */
[[gnu::flatten]] static void fetch_records(const struct lookup *lookups, size_t count)
{
    struct table_guess guesses[LOOKUPS_MAX];
    for (size_t i = 0; i < count; i++) {
        guesses[i].table = &lookups[i].keyspace->table;
        guesses[i].hash = lookups[i].key->hash;
    }
    table_guess_records(guesses, count);

    const char *lines[2 * LOOKUPS_MAX];
    size_t line_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!guesses[i].id) {
            lookups[i].key->guess.version = 0;
            continue;
        }
        struct record record = table_get(guesses[i].table, guesses[i].id);
        lookups[i].key->guess = (struct keyspace_guess){record, lookups[i].keyspace->version};
        lines[line_count++] = record.data;
        lines[line_count++] = record.data + (record.size > CACHE_LINE ? CACHE_LINE : record.size - 1);
    }
    for (size_t i = 0; i < line_count; i++)
        touch_line(lines[i]);
}

[[gnu::noinline]] uint32_t prefetch_tasks(const struct batch *batch, const uint32_t *indexes,
                                          uint32_t task_count)
{
    struct lookup lookups[LOOKUPS_MAX];
    size_t count = 0;
    uint32_t taken = 0;
    for (; taken < task_count && count < PREFETCH_GROUP; taken++) {
        const struct task *task = &batch->tasks[indexes[taken]];
        for (uint32_t i = 0; i < prefetched_key_count(task); i++) {
            struct routed_key *key = &batch->keys[task->first_key + i];
            lookups[count++] = (struct lookup){share_at(key->shard, task->db)->keyspace, task, key};
        }
    }
    if (count < 2)
        return taken;

    fetch_records(lookups, count);
    if (batch->categories & ACL_BOXES)
        prefetch_values(batch, lookups, count);
    return taken;
}

void prefetch_parts(struct plan *plan, shard_set held)
{
    uint32_t indexes[PREFETCH_GROUP];
    uint32_t count = 0;
    while (held) {
        const struct task_list *part = &plan->parts[shard_set_take(&held)];
        for (uint32_t i = 0; i < part->count && count < PREFETCH_GROUP; i++)
            indexes[count++] = part->items[i];
    }
    if (count > 0)
        prefetch_tasks((const struct batch *)plan, indexes, count);
}

[[gnu::noinline]] size_t prefetch_keys(struct routed_key *keys, size_t count, int db)
{
    struct lookup lookups[PREFETCH_GROUP];
    count = count < PREFETCH_GROUP ? count : PREFETCH_GROUP;
    for (size_t i = 0; i < count; i++)
        lookups[i] = (struct lookup){share_at(keys[i].shard, db)->keyspace, nullptr, &keys[i]};
    fetch_records(lookups, count);
    return count;
}
