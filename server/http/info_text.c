#include "server/http/info_text.h"

#include "server/config/text_file.h"

/* Takes the text before the first `separator`, or all of it, and drops the separator. */
static struct slice take_until(struct slice *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->len);
    struct slice taken = {rest->data, end ? (size_t)(end - rest->data) : rest->len};
    size_t used = taken.len + (end != nullptr);
    *rest = (struct slice){rest->data + used, rest->len - used};
    return taken;
}

bool info_text_next_field(struct slice *rest, struct info_pair *field)
{
    while (text_next_line(rest, &field->value)) {
        field->name = take_until(&field->value, ':');
        if (field->value.len > 0)
            return true;
    }
    return false;
}

bool info_text_next_item(struct slice *rest, struct info_pair *item)
{
    item->value = take_until(rest, ',');
    item->name = take_until(&item->value, '=');
    return item->name.len > 0;
}

struct slice info_text_value(struct slice info, const char *name)
{
    for (struct info_pair field; info_text_next_field(&info, &field);) {
        if (slice_equal(field.name, slice_of(name)))
            return field.value;
    }
    return SLICE("");
}
