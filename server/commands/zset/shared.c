#include "server/commands/zset/shared.h"

void zset_reply_items(struct reply *reply, const struct entry *entry, size_t first, size_t count,
                      bool reverse, enum item_shape shape)
{
    struct zset_walk walk;
    zset_walk_start(&walk, entry, first, count, reverse);
    for (const struct zset_item *item; (item = zset_walk_next(&walk));)
        zset_reply_item(reply, item, shape);
}

void zset_remove_and_report(struct call *call, struct slice key, struct entry *entry, size_t first,
                            size_t count, const char *event)
{
    /* Deleting the key frees a whole set faster than removing its members would, and without a pause. */
    bool all = count == zset_count(entry);
    if (!all)
        zset_remove_ranks(entry, first, count);
    call_changed_many(call, key, EVENT_ZSET, event, count);
    if (all)
        call_delete_emptied(call, key, entry);
}

void zset_store_items(struct call *call, struct slice key, struct zset_item *items, size_t count,
                      const char *event)
{
    struct entry result;
    entry_init_detached(&result, TYPE_ZSET);
    zset_sort(items, count);
    zset_load(&result, items, count);
    call_store_result(call, key, &result, count == 0, EVENT_ZSET, event);
    reply_integer(call->reply, (int64_t)count);
}
