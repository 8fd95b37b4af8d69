/* A stream is many trees and tables, which are taken one kind after another. The cursor's stage and place
 * belong to the one in hand, and its parts say which that is. */
#include "storage/types/stream/defrag.h"

#include "storage/types/stream/group.h"

/* The kind; and the map ids of the last finished group or producer, and of the last finished consumer. */
enum part { PART_KIND, PART_OWNER, PART_CONSUMER };

/* Each group points to its stream, so one with more of them would take too long to move. */
enum { MOVED_GROUPS_MAX = 4096 };

struct walk {
    struct defrag *defrag;
    struct defrag_cursor *cursor;
};

/* Works on a stream, group, consumer or producer. Returns false if the budget ran out first. */
typedef bool walker(struct walk walk, void *subject);

static void start_afresh(struct walk walk)
{
    walk.cursor->stage = 0;
    walk.cursor->place = 0;
}

static bool walk_each(struct walk walk, const struct map *map, enum part part, walker *walk_value)
{
    unsigned *finished = &walk.cursor->parts[part];
    for (struct map_item item = {.id = *finished}; map_next(map, &item); *finished = item.id) {
        if (walk.defrag->budget == 0 || !walk_value(walk, item.value))
            return false;
        defrag_spend(walk.defrag, 1);
        start_afresh(walk);
    }
    *finished = 0;
    return true;
}

static bool walk_table(struct walk walk, struct table *table)
{
    /* The table takes the whole of its cursor for its own. */
    struct defrag_cursor cursor = {walk.cursor->stage, walk.cursor->place};
    bool finished = table_defragment(table, walk.defrag, &cursor, nullptr, nullptr);
    walk.cursor->stage = cursor.stage;
    walk.cursor->place = cursor.place;
    return finished;
}

static bool walk_tree(struct walk walk, struct id_tree *tree)
{
    return id_tree_relocate(tree, walk.defrag, &walk.cursor->place, nullptr, nullptr);
}

static bool walk_blocks(struct walk walk, void *stream)
{
    return stream_relocate_blocks(stream, walk.defrag, &walk.cursor->place);
}

static bool walk_group_names(struct walk walk, void *stream)
{
    return walk_table(walk, &((struct stream *)stream)->groups.table);
}

static bool walk_producer_names(struct walk walk, void *stream)
{
    struct map *producers = ((struct stream *)stream)->idempotency.producers;
    return !producers || walk_table(walk, &producers->table);
}

static bool walk_consumer_names(struct walk walk, void *group)
{
    return walk_table(walk, &((struct stream_group *)group)->consumers.table);
}

static bool walk_pending(struct walk walk, void *group)
{
    return walk_tree(walk, &((struct stream_group *)group)->pending);
}

static bool walk_by_age(struct walk walk, void *group)
{
    return walk_tree(walk, &((struct stream_group *)group)->by_age);
}

static bool walk_consumer(struct walk walk, void *consumer)
{
    return walk_tree(walk, &((struct stream_consumer *)consumer)->pending);
}

static bool walk_consumers(struct walk walk, void *group)
{
    return walk_each(walk, &((struct stream_group *)group)->consumers, PART_CONSUMER, walk_consumer);
}

static bool walk_tokens(struct walk walk, void *producer)
{
    return walk_table(walk, &((struct idempotent_producer *)producer)->tokens);
}

static const struct kind {
    walker *walk;
    enum { OF_STREAM, OF_EACH_GROUP, OF_EACH_PRODUCER } subject;
} kinds[] = {
    {walk_blocks, OF_STREAM},         {walk_group_names, OF_STREAM},
    {walk_producer_names, OF_STREAM}, {walk_consumer_names, OF_EACH_GROUP},
    {walk_pending, OF_EACH_GROUP},    {walk_by_age, OF_EACH_GROUP},
    {walk_consumers, OF_EACH_GROUP},  {walk_tokens, OF_EACH_PRODUCER},
};

static bool walk_kind(struct walk walk, struct stream *stream, const struct kind *kind)
{
    if (kind->subject == OF_STREAM)
        return kind->walk(walk, stream);
    const struct map *owners =
        kind->subject == OF_EACH_GROUP ? &stream->groups : idempotency_producers(&stream->idempotency);
    return walk_each(walk, owners, PART_OWNER, kind->walk);
}

static void relocate_stream(struct entry *entry, struct defrag *defrag)
{
    struct stream *old = stream_of(entry);
    if (table_count(&old->groups.table) > MOVED_GROUPS_MAX)
        return;
    struct stream *stream = entry_relocate_box(entry, defrag);
    if (stream == old)
        return;
    stream->index.tally = &stream->of_blocks;
    for (struct map_item item = {}; map_next(&stream->groups, &item); defrag_spend(defrag, 1))
        ((struct stream_group *)item.value)->tally.total = &stream->of_groups;
}

bool stream_defragment(struct entry *entry, struct defrag *defrag, struct defrag_cursor *cursor)
{
    /* Packing would change the record ids by which consumers know their names, and tokens each other. */
    if (defrag->packs)
        return true;
    struct walk walk = {defrag, cursor};
    for (unsigned *kind = &cursor->parts[PART_KIND]; *kind < COUNT_OF(kinds); ++*kind) {
        if (!walk_kind(walk, stream_of(entry), &kinds[*kind]))
            return false;
        start_afresh(walk);
    }
    relocate_stream(entry, defrag);
    return true;
}
