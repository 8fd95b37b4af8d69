#include "storage/types/list/items.h"

static size_t remove_from_head(struct items *items, struct slice element, size_t most)
{
    size_t found = 0;
    const char *last_end = items->begin;
    struct slice item;
    for (const char *at = items->begin; at < items->end && found < most;) {
        at = item_read(at, &item);
        if (slice_equal(item, element)) {
            found++;
            last_end = at;
        }
    }

    /* Back from the last match, each item that stays moves up against those after it. */
    char *kept = items->begin + (last_end - items->begin);
    for (const char *end = last_end; end > items->begin;) {
        const char *start = item_read_before(end, &item);
        if (!slice_equal(item, element)) {
            kept -= end - start;
            memmove(kept, start, (size_t)(end - start));
        }
        end = start;
    }
    items->begin = kept;
    return found;
}

static size_t remove_from_tail(struct items *items, struct slice element, size_t most)
{
    size_t found = 0;
    const char *last_start = items->end;
    struct slice item;
    for (const char *at = items->end; at > items->begin && found < most;) {
        at = item_read_before(at, &item);
        if (slice_equal(item, element)) {
            found++;
            last_start = at;
        }
    }

    char *kept = items->begin + (last_start - items->begin);
    for (const char *start = last_start; start < items->end;) {
        const char *end = item_read(start, &item);
        if (!slice_equal(item, element)) {
            memmove(kept, start, (size_t)(end - start));
            kept += end - start;
        }
        start = end;
    }
    items->end = kept;
    return found;
}

size_t items_remove(struct items *items, enum list_end from, struct slice element, size_t most)
{
    size_t removed =
        from == LIST_HEAD ? remove_from_head(items, element, most) : remove_from_tail(items, element, most);
    items->count -= removed;
    return removed;
}
