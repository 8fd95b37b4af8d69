/* Reading INFO's text back: lines of "name:value", where a value may be a list such as "keys=3,expires=1". */
#pragma once

#include "storage/base/slice.h"

struct info_pair {
    struct slice name;
    struct slice value;
};

/* Each takes the next pair from `rest`, and returns false at its end. */
bool info_text_next_field(struct slice *rest, struct info_pair *field);
bool info_text_next_item(struct slice *rest, struct info_pair *item);

/* Empty if there is no such field. */
struct slice info_text_value(struct slice info, const char *name);

static inline bool info_text_has(struct slice info, const char *name, const char *value)
{
    return slice_equal(info_text_value(info, name), slice_of(value));
}
