#include "server/commands/hash/report.h"

#include "server/pubsub.h"
#include "storage/base/alloc.h"

void changed_fields_init(struct changed_fields *changed, size_t most)
{
    bool fits = most <= COUNT_OF(changed->on_stack);
    changed->names = fits ? changed->on_stack : mem_alloc(most * sizeof *changed->names);
    changed->count = 0;
}

void changed_fields_init_all(struct changed_fields *changed, struct fields fields)
{
    changed_fields_init(changed, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        changed_fields_add(changed, *fields_at(fields, i, nullptr));
}

void changed_fields_free(struct changed_fields *changed)
{
    if (changed->names != changed->on_stack)
        mem_free(changed->names);
}

void fields_report(struct call *call, const char *event, struct fields fields)
{
    call_changed_many(call, call->argv[1], EVENT_HASH, event, fields.count);
    if (likely(!pubsub_wants_subkeys(EVENT_HASH)))
        return;

    struct changed_fields changed;
    changed_fields_init_all(&changed, fields);
    pubsub_notify_subkeys(call, event, call->argv[1], changed.names, changed.count);
    changed_fields_free(&changed);
}

void fields_journal(struct call *call, const struct slice *head, size_t head_count, struct fields fields)
{
    if (!call_is_journaling(call))
        return;

    struct slice on_stack[32];
    size_t count = head_count + fields.count * fields.step;
    struct slice *words = count <= COUNT_OF(on_stack) ? on_stack : mem_alloc(count * sizeof *words);
    memcpy(words, head, head_count * sizeof *words);
    memcpy(words + head_count, fields.first, (count - head_count) * sizeof *words);
    call_journal(call, words, (int)count);
    if (words != on_stack)
        mem_free(words);
}

void fields_report_removal(struct call *call, struct fields removed, struct entry *hash)
{
    struct slice key = call->argv[1];
    fields_journal(call, (struct slice[]){SLICE("HDEL"), key}, 2, removed);
    fields_report(call, "hdel", removed);
    if (hash_count(hash) == 0)
        call_delete_emptied(call, key, hash);
}
