#include "storage/types/stream/group.h"

#include "storage/base/alloc.h"
#include "storage/types/stream/names.h"
#include "storage/value.h"

struct stream_group *stream_group_find(struct stream *stream, struct slice name)
{
    if (!stream->recent_group || !slice_equal(stream->recent_group->name, name))
        stream->recent_group = map_get(&stream->groups, name);
    return stream->recent_group;
}

struct stream_group *stream_group_add(struct stream *stream, struct slice name, struct stream_id last_id,
                                      int64_t entries_read)
{
    struct stream_group *group = mem_zalloc(sizeof *group + name.len);
    slice_copy((char *)(group + 1), name);
    group->name = (struct slice){(char *)(group + 1), name.len};
    map_put(&stream->groups, name, group);
    group->last_id = last_id;
    group->entries_read = entries_read;
    group->tally.total = &stream->of_groups;
    tally_change(&group->tally, 0, mem_size(group));
    id_tree_init(&group->pending, sizeof(struct stream_pending), &group->tally);
    return group;
}

void stream_group_remove(struct stream *stream, struct stream_group *group)
{
    stream->recent_group = nullptr;
    map_remove(&stream->groups, group->name);
    tally_change(&stream->of_groups, group->tally.bytes, 0);
    group->tally.total = nullptr;
    reclaim(stream_group_release, group, 0);
}

struct stream_consumer *stream_consumer_find(struct stream_group *group, struct slice name)
{
    if (!group->recent_consumer || !slice_equal(stream_consumer_name(group, group->recent_consumer), name))
        group->recent_consumer = map_get(&group->consumers, name);
    return group->recent_consumer;
}

static void recount_consumers(struct stream_group *group)
{
    tally_update(&group->tally, &group->consumers_bytes, table_bytes(&group->consumers.table));
}

struct stream_consumer *stream_consumer_add(struct stream_group *group, struct slice name, int64_t now_ms)
{
    struct stream_consumer *consumer = mem_alloc(sizeof *consumer);
    map_put(&group->consumers, name, consumer);
    consumer->name_id = table_find(&group->consumers.table, name, keyed_hash(name)).id;
    consumer->seen_ms = now_ms;
    consumer->active_ms = -1;
    id_tree_init(&consumer->pending, sizeof(struct stream_id), &group->tally);
    tally_change(&group->tally, 0, mem_size(consumer));
    recount_consumers(group);
    return consumer;
}

void stream_consumer_remove(struct stream_group *group, struct stream_consumer *consumer)
{
    for (const struct stream_id *id; (id = id_tree_first(&consumer->pending));)
        stream_pending_remove(group, *id);
    id_tree_clear(&consumer->pending);
    group->recent_consumer = nullptr;
    map_remove(&group->consumers, stream_consumer_name(group, consumer));
    tally_change(&group->tally, mem_size(consumer), 0);
    recount_consumers(group);
    mem_free(consumer);
}

void stream_group_copy(struct stream *to, const struct stream_group *group)
{
    struct stream_group *copy = stream_group_add(to, group->name, group->last_id, group->entries_read);
    for (struct map_item item = {}; map_next(&group->consumers, &item);) {
        const struct stream_consumer *consumer = item.value;
        stream_consumer_add(copy, item.name, consumer->seen_ms)->active_ms = consumer->active_ms;
    }
    for (struct id_walk walk = id_walk_from(&group->pending, STREAM_ID_MIN); walk.item; id_walk_step(&walk)) {
        const struct stream_pending *pending = walk.item;
        struct stream_consumer *owner =
            pending->owner ? stream_consumer_find(copy, stream_consumer_name(group, pending->owner))
                           : nullptr;
        struct stream_pending *twin = stream_pending_assign(copy, pending->id, owner, pending->delivered_ms);
        twin->deliveries = pending->deliveries;
        twin->turn = pending->turn;
    }
    copy->turns = group->turns;
}

static bool release_consumer(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct stream_consumer *consumer = box;
    if (!id_tree_release(&consumer->pending, budget))
        return false;
    mem_free(consumer);
    return true;
}

bool stream_group_release(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct stream_group *group = box;
    if (!id_tree_release(&group->pending, budget) || !id_tree_release(&group->by_age, budget) ||
        !stream_names_release(&group->consumers, &group->release_cursor, release_consumer, budget))
        return false;
    mem_free(group);
    return true;
}
