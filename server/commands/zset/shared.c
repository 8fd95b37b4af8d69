#include "server/commands/zset/shared.h"

void zset_format_scores(struct double_text *texts, const struct zset_item *items, size_t count)
{
    static_assert((int)ZSET_WALK_BATCH <= (int)DOUBLE_GROUP_MAX, "a batch is one group");
    double scores[ZSET_WALK_BATCH];
    for (size_t i = 0; i < count; i++)
        scores[i] = items[i].score;
    double_format_group(texts, scores, count);
}

static void reply_scored(struct reply *reply, const struct zset_item *items, size_t count,
                         enum item_shape shape)
{
    struct double_text scores[ZSET_WALK_BATCH];
    zset_format_scores(scores, items, count);
    for (size_t i = 0; i < count; i++) {
        zset_reply_member(reply, &items[i], shape);
        reply_double_text(reply, (struct slice){scores[i].data, scores[i].len});
    }
}

void zset_reply_items(struct reply *reply, const struct entry *entry, size_t first, size_t count,
                      bool reverse, enum item_shape shape)
{
    struct zset_walk walk;
    zset_walk_start(&walk, entry, first, count, reverse);
    while (zset_walk_refill(&walk)) {
        if (shape != SHAPE_MEMBERS) {
            reply_scored(reply, walk.batch, walk.batch_count, shape);
            continue;
        }
        for (size_t i = 0; i < walk.batch_count; i++)
            reply_bulk(reply, walk.batch[i].member);
    }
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
