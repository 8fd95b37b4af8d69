/* Telling the journal and subscribers which fields of a hash changed. The key is the call's first argument.
 */
#pragma once

#include "server/commands/hash/fields.h"

/* call_changed(), and the subkey notification that names the fields. */
void fields_report(struct call *call, const char *event, struct fields fields);

/* Journals `head` followed by the fields, with their values if they have any. */
void fields_journal(struct call *call, const struct slice *head, size_t head_count, struct fields fields);

/* Journals and reports removed fields as HDEL does, and deletes the key if they were its last. */
void fields_report_removal(struct call *call, struct fields removed, struct entry *hash);

/* The fields that a command really changed, among those that it named. */
struct changed_fields {
    struct slice *names;
    size_t count;
    struct slice on_stack[16];
};

/* With room for `most` names. */
void changed_fields_init(struct changed_fields *changed, size_t most);
/* With the name of every one of `fields`. */
void changed_fields_init_all(struct changed_fields *changed, struct fields fields);
void changed_fields_free(struct changed_fields *changed);

static inline void changed_fields_add(struct changed_fields *changed, struct slice name)
{
    changed->names[changed->count++] = name;
}

static inline struct fields changed_fields_view(const struct changed_fields *changed)
{
    return (struct fields){changed->names, changed->count, 1};
}
