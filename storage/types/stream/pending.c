/* Keeps the trees of a group's pending entries in step. */
#include "storage/types/stream/group.h"

/* The item of group->by_age. */
struct aged {
    struct stream_id place;
    struct stream_id id;
};

static struct stream_id place_by_age(const struct stream_pending *pending)
{
    return (struct stream_id){pending->owner ? (uint64_t)pending->delivered_ms + 1 : 0, pending->turn};
}

static void add_by_age(struct stream_group *group, const struct stream_pending *pending)
{
    struct aged *aged = id_tree_put(&group->by_age, place_by_age(pending), NULL);
    aged->id = pending->id;
}

static void disown(struct stream_group *group, const struct stream_pending *pending)
{
    if (pending->owner)
        id_tree_remove(&pending->owner->pending, pending->id, NULL);
    else
        group->released_count--;
    if (group->has_by_age)
        id_tree_remove(&group->by_age, place_by_age(pending), NULL);
}

struct stream_pending *stream_pending_assign(struct stream_group *group, struct stream_id id,
                                             struct stream_consumer *owner, int64_t delivered_ms)
{
    bool added;
    struct stream_pending *pending = id_tree_put(&group->pending, id, &added);
    if (added)
        pending->deliveries = 0;
    else
        disown(group, pending);

    pending->owner = owner;
    pending->delivered_ms = delivered_ms;
    pending->turn = ++group->turns;
    if (owner)
        id_tree_put(&owner->pending, id, NULL);
    else
        group->released_count++;
    if (group->has_by_age)
        add_by_age(group, pending);
    return pending;
}

bool stream_pending_remove(struct stream_group *group, struct stream_id id)
{
    struct stream_pending removed;
    if (!id_tree_remove(&group->pending, id, &removed))
        return false;
    disown(group, &removed);
    return true;
}

struct stream_pending *stream_pending_next_by_age(struct stream_group *group, struct stream_id *place)
{
    if (!group->has_by_age) {
        group->has_by_age = true;
        id_tree_init(&group->by_age, sizeof(struct aged));
        for (const struct stream_pending *pending = id_tree_first(&group->pending); pending;
             pending = id_tree_after(&group->pending, pending->id))
            add_by_age(group, pending);
    }
    const struct aged *aged = id_tree_after(&group->by_age, *place);
    if (!aged)
        return NULL;
    *place = aged->place;
    return id_tree_find(&group->pending, aged->id);
}

struct stream_id stream_read_by_all(const struct stream *stream)
{
    struct stream_id lowest = STREAM_ID_MAX;
    for (struct map_item item = {0}; map_next(&stream->groups, &item);) {
        const struct stream_group *group = item.value;
        if (stream_id_less(group->last_id, lowest))
            lowest = group->last_id;
    }
    return lowest;
}

bool stream_is_referenced(const struct stream *stream, struct stream_id id)
{
    for (struct map_item item = {0}; map_next(&stream->groups, &item);) {
        const struct stream_group *group = item.value;
        if (stream_id_less(group->last_id, id) || id_tree_find(&group->pending, id))
            return true;
    }
    return false;
}

bool stream_delete_references(struct stream *stream, struct stream_id id)
{
    bool found = false;
    for (struct map_item item = {0}; map_next(&stream->groups, &item);)
        found |= stream_pending_remove(item.value, id);
    return found;
}
