#include "server/commands/sort/pattern.h"

#include "storage/types/hash.h"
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

struct slice sort_pattern_lookup(struct call *call, const struct sort_pattern *pattern, struct slice element,
                                 struct buffer *name)
{
    const struct slice nothing = {0};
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

    struct slice value;
    bool found =
        entry_type(&entry) == TYPE_HASH && hash_get(&entry, pattern->field, call_expiry_ms(call), &value);
    return found ? value : nothing;
}
