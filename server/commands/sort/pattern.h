/* SORT's BY and GET patterns: "#" is the element itself; otherwise the first "*" stands for the element in
 * the name of a string, or of a hash if "->field" follows. */
#pragma once

#include "server/call.h"

struct sort_pattern {
    enum { PATTERN_NOTHING, PATTERN_ELEMENT, PATTERN_STRING, PATTERN_FIELD } kind;
    struct slice before; /* The key's name, around the element. */
    struct slice after;
    struct slice field;
};

struct sort_pattern sort_pattern_parse(struct slice text);

static inline bool sort_pattern_reads_keys(const struct sort_pattern *pattern)
{
    return pattern->kind == PATTERN_STRING || pattern->kind == PATTERN_FIELD;
}

/* The value has nullptr data if there is none, and lasts until its key changes. `name` is scratch space. */
struct slice sort_pattern_lookup(struct call *call, const struct sort_pattern *pattern, struct slice element,
                                 struct buffer *name);
