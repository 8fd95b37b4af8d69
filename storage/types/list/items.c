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

    /* Back from the last match, each run of items that stay moves up against those after it. */
    size_t size = item_size(element), gap = 0;
    char *run_end = (char *)last_end;
    for (char *at = run_end; gap < found * size;) {
        at = (char *)item_read_before(at, &item);
        if (slice_equal(item, element)) {
            memmove(at + size + gap, at + size, (size_t)(run_end - at) - size);
            run_end = at;
            gap += size;
        }
    }
    if (found > 0)
        items->begin = memmove(items->begin + gap, items->begin, (size_t)(run_end - items->begin));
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

    size_t size = item_size(element), gap = 0;
    char *run = (char *)last_start;
    for (char *at = run; gap < found * size;) {
        at = (char *)item_read(at, &item);
        if (slice_equal(item, element)) {
            memmove(run - gap, run, (size_t)(at - run) - size);
            run = at;
            gap += size;
        }
    }
    if (found > 0)
        memmove(run - gap, run, (size_t)(items->end - run));
    items->end -= gap;
    return found;
}

size_t items_remove(struct items *items, enum list_end from, struct slice element, size_t most)
{
    size_t removed =
        from == LIST_HEAD ? remove_from_head(items, element, most) : remove_from_tail(items, element, most);
    items->count -= removed;
    return removed;
}
