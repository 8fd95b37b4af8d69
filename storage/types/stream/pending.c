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
    struct aged *aged = id_tree_put(&group->by_age, place_by_age(pending), nullptr);
    aged->id = pending->id;
}

/* Both are for the owner's tree, or the count of entries without one. */
static void give_to_owner(struct stream_group *group, const struct stream_pending *pending)
{
    if (pending->owner)
        id_tree_put(&pending->owner->pending, pending->id, nullptr);
    else
        group->released_count++;
}

static void take_from_owner(struct stream_group *group, const struct stream_pending *pending)
{
    if (pending->owner)
        id_tree_remove(&pending->owner->pending, pending->id, nullptr);
    else
        group->released_count--;
}

static void remove_by_age(struct stream_group *group, const struct stream_pending *pending)
{
    if (group->has_by_age)
        id_tree_remove(&group->by_age, place_by_age(pending), nullptr);
}

static void note_delivery(struct stream_group *group, struct stream_pending *pending, int64_t delivered_ms)
{
    pending->delivered_ms = delivered_ms;
    pending->turn = ++group->turns;
    if (group->has_by_age)
        add_by_age(group, pending);
}

void stream_pending_reassign(struct stream_group *group, struct stream_pending *pending,
                             struct stream_consumer *owner, int64_t delivered_ms)
{
    remove_by_age(group, pending);
    if (pending->owner != owner) {
        take_from_owner(group, pending);
        pending->owner = owner;
        give_to_owner(group, pending);
    }
    note_delivery(group, pending, delivered_ms);
}

struct stream_pending *stream_pending_assign(struct stream_group *group, struct stream_id id,
                                             struct stream_consumer *owner, int64_t delivered_ms)
{
    bool added;
    struct stream_pending *pending = id_tree_put(&group->pending, id, &added);
    if (added) {
        pending->deliveries = 0;
        pending->owner = owner;
        give_to_owner(group, pending);
        note_delivery(group, pending, delivered_ms);
    } else {
        stream_pending_reassign(group, pending, owner, delivered_ms);
    }
    return pending;
}

struct stream_pending *stream_pending_near(const struct stream_group *group, struct id_walk *walk,
                                           struct stream_id id)
{
    if (walk->item && walk->item != walk->last_in_leaf)
        id_walk_step(walk);
    if (!walk->item || !stream_id_equal(id_walk_id(walk), id))
        *walk = id_walk_from(&group->pending, id);
    return walk->item;
}

bool stream_pending_remove(struct stream_group *group, struct stream_id id)
{
    struct stream_pending removed;
    if (!id_tree_remove(&group->pending, id, &removed))
        return false;
    take_from_owner(group, &removed);
    remove_by_age(group, &removed);
    return true;
}

struct stream_pending *stream_pending_next_by_age(struct stream_group *group, struct stream_id *place)
{
    if (!group->has_by_age) {
        group->has_by_age = true;
        id_tree_init(&group->by_age, sizeof(struct aged), &group->tally);
        for (struct id_walk walk = id_walk_from(&group->pending, STREAM_ID_MIN); walk.item;
             id_walk_step(&walk))
            add_by_age(group, walk.item);
    }
    const struct aged *aged = id_tree_after(&group->by_age, *place);
    if (!aged)
        return nullptr;
    *place = aged->place;
    return id_tree_find(&group->pending, aged->id);
}

struct stream_id stream_read_by_all(const struct stream *stream)
{
    struct stream_id lowest = STREAM_ID_MAX;
    for (struct map_item item = {}; map_next(&stream->groups, &item);) {
        const struct stream_group *group = item.value;
        if (stream_id_less(group->last_id, lowest))
            lowest = group->last_id;
    }
    return lowest;
}

/* Goes round the groups from the one that last held an entry back. When each of many groups acknowledges an
 * entry and then asks, that makes one round in all rather than one for each. */
bool stream_is_referenced(struct stream *stream, struct stream_id id)
{
    struct map_item item = {.id = stream->referrer_cursor};
    for (size_t left = map_count(&stream->groups); left > 0; left--) {
        stream->referrer_cursor = item.id;
        if (!map_next(&stream->groups, &item)) {
            item.id = stream->referrer_cursor = 0;
            map_next(&stream->groups, &item);
        }
        const struct stream_group *group = item.value;
        if (stream_id_less(group->last_id, id) || id_tree_find(&group->pending, id))
            return true;
    }
    return false;
}

bool stream_delete_references(struct stream *stream, struct stream_id id)
{
    bool found = false;
    for (struct map_item item = {}; map_next(&stream->groups, &item);)
        found |= stream_pending_remove(item.value, id);
    return found;
}
