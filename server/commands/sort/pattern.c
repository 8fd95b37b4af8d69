#include "server/commands/sort/pattern.h"

#include "server/commands/hash/fields.h"
#include "storage/types/string.h"

struct sort_pattern sort_pattern_parse(struct slice text)
{
    /* Redis looks for the special characters only up to a zero byte. */
    size_t searched = strnlen(text.data, text.len);
    if (searched == 1 && text.data[0] == '#')
        return (struct sort_pattern){.kind = PATTERN_ELEMENT};
    const char *star = memchr(text.data, '*', searched);
    if (!star)
        return (struct sort_pattern){.kind = PATTERN_NOTHING};

    const char *end = text.data + text.len;
    const char *search_end = text.data + searched;
    struct sort_pattern pattern = {.kind = PATTERN_STRING,
                                   .before = {text.data, (size_t)(star - text.data)},
                                   .after = {star + 1, (size_t)(end - star - 1)}};
    const char *arrow = memmem(star, (size_t)(search_end - star), "->", 2);
    if (arrow && arrow + 2 < search_end) {
        pattern.kind = PATTERN_FIELD;
        pattern.after.len = (size_t)(arrow - pattern.after.data);
        pattern.field = (struct slice){arrow + 2, (size_t)(end - arrow - 2)};
    }
    return pattern;
}

/* A field that is due is removed, or a replay of SORT STORE would still find it. */
static struct slice field_value(struct call *call, struct slice key, const struct slice *field,
                                struct entry *hash)
{
    struct hash_item item;
    if (!hash_find(hash, *field, &item))
        return (struct slice){};
    if (item.deadline_ms >= call_expiry_ms(call))
        return item.value;
    fields_remove_due(call, key, (struct fields){field, 1, 1}, hash);
    return (struct slice){};
}

struct slice sort_pattern_lookup(struct call *call, const struct sort_pattern *pattern, struct slice element,
                                 struct buffer *name)
{
    const struct slice nothing = {};
    if (!sort_pattern_reads_keys(pattern))
        return pattern->kind == PATTERN_ELEMENT ? element : nothing;

    name->len = 0;
    buffer_append(name, pattern->before);
    buffer_append(name, element);
    buffer_append(name, pattern->after);
    struct entry entry;
    if (!call_read(call, buffer_slice(name), &entry))
        return nothing;
    if (pattern->kind == PATTERN_STRING)
        return entry_type(&entry) == TYPE_STRING ? string_bytes(&entry) : nothing;
    return entry_type(&entry) == TYPE_HASH ? field_value(call, buffer_slice(name), &pattern->field, &entry)
                                           : nothing;
}
