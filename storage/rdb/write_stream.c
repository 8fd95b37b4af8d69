#include "storage/rdb/write_stream.h"

#include <endian.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/listpack.h"
#include "storage/types/stream/group.h"

/* What the slicer writes next. Its `place` is the map id of the last group or producer that is complete,
 * `done` that of the last such consumer, and `id` is the next pending entry's. */
enum stage { START, BLOCK, GROUP, PENDING, CONSUMER, OWNED, PRODUCER, FINISHED };

static void write_id(struct buffer *to, struct stream_id id)
{
    rdb_write_length(to, id.ms);
    rdb_write_length(to, id.seq);
}

static void write_whole_id(struct buffer *to, struct stream_id id)
{
    uint64_t words[] = {htobe64(id.ms), htobe64(id.seq)};
    buffer_append(to, (struct slice){(const char *)words, sizeof words});
}

static void pack_entry(struct listpack *pack, const struct stream_block *block, uint32_t index)
{
    struct stream_entry entry = stream_block_entry(block, index);
    bool own_names = !entry.shared_names;
    listpack_add_integer(pack, (stream_block_is_deleted(block, index) ? RDB_STREAM_DELETED : 0) |
                                   (own_names ? 0 : RDB_STREAM_SAME_NAMES));
    listpack_add_integer(pack, (int64_t)(entry.id.ms - block->base_id.ms));
    listpack_add_integer(pack, (int64_t)(entry.id.seq - block->base_id.seq));
    if (own_names)
        listpack_add_integer(pack, (int64_t)entry.field_count);
    for (size_t i = 0; i < entry.field_count; i++) {
        struct slice name, value;
        stream_entry_read(&entry, &name, &value);
        if (own_names)
            listpack_add(pack, name);
        listpack_add(pack, value);
    }
    listpack_add_integer(pack, (int64_t)(own_names ? 4 + 2 * entry.field_count : 3 + entry.field_count));
}

void rdb_write_stream_block(struct buffer *to, const struct stream_block *block, bool compress)
{
    rdb_write_length(to, RDB_STREAM_ID_BYTES);
    write_whole_id(to, block->base_id);

    struct listpack pack = {};
    listpack_add_integer(&pack, block->live_count);
    listpack_add_integer(&pack, block->count - block->live_count);
    listpack_add_integer(&pack, block->name_count);
    const char *names = block->data;
    for (uint32_t i = 0; i < block->name_count; i++) {
        struct slice name;
        names = packed_read(names, &name);
        listpack_add(&pack, name);
    }
    listpack_add_integer(&pack, 0);
    for (uint32_t i = 0; i < block->count; i++)
        pack_entry(&pack, block, i);
    listpack_finish(&pack, to, compress);
}

static enum stage write_next_block(struct rdb_slicer *slicer, struct buffer *to, const struct stream *stream)
{
    const struct stream_block *block = slicer->block;
    if (block) {
        rdb_write_stream_block(to, block, slicer->compress);
        slicer->block = block->next;
        return BLOCK;
    }
    rdb_write_length(to, stream->length);
    write_id(to, stream->last_id);
    write_id(to, stream->first_id);
    write_id(to, stream->max_deleted_id);
    rdb_write_length(to, stream->entries_added);
    rdb_write_length(to, map_count(&stream->groups));
    return GROUP;
}

/* The map's item after the one whose id is `place`, or one without a value. */
static struct map_item item_after(const struct map *map, size_t place)
{
    struct map_item item = {.id = (record_id)place};
    return map_next(map, &item) ? item : (struct map_item){};
}

/* The same, where one is being written. */
static struct map_item current_item(const struct map *map, size_t place)
{
    struct map_item item = item_after(map, place);
    CHECK(item.value);
    return item;
}

static enum stage write_next_group(struct rdb_slicer *slicer, struct buffer *to, const struct stream *stream)
{
    const struct stream_group *group = item_after(&stream->groups, slicer->place).value;
    if (!group) {
        rdb_write_length(to, (uint64_t)stream->idempotency.duration_s);
        rdb_write_length(to, (uint64_t)stream->idempotency.max_size);
        rdb_write_length(to, map_count(idempotency_producers(&stream->idempotency)));
        slicer->place = 0;
        return PRODUCER;
    }
    rdb_write_data(to, group->name, false);
    write_id(to, group->last_id);
    rdb_write_length(to, (uint64_t)group->entries_read);
    rdb_write_length(to, group->pending.count);
    slicer->id = STREAM_ID_MIN;
    return PENDING;
}

/* Gives the tree's next item and moves past it, clearing *more if it has the highest possible id. */
static const void *next_pending(struct rdb_slicer *slicer, const struct id_tree *tree, bool *more)
{
    const struct stream_id *id = id_tree_from(tree, slicer->id);
    if (id)
        slicer->id = *id;
    *more = id && stream_id_increment(&slicer->id);
    return id;
}

static enum stage write_next_pending(struct rdb_slicer *slicer, struct buffer *to,
                                     const struct stream_group *group)
{
    bool more;
    const struct stream_pending *pending = next_pending(slicer, &group->pending, &more);
    if (pending) {
        write_whole_id(to, pending->id);
        rdb_write_word(to, (uint64_t)pending->delivered_ms);
        rdb_write_length(to, (uint64_t)pending->deliveries);
    }
    if (more)
        return PENDING;
    rdb_write_length(to, map_count(&group->consumers));
    slicer->done = 0;
    return CONSUMER;
}

static int compare_turns(const void *a, const void *b)
{
    const struct stream_pending *first = a, *second = b;
    return (first->turn > second->turn) - (first->turn < second->turn);
}

/* In the order of their release. */
static void write_released(struct buffer *to, const struct stream_group *group)
{
    rdb_write_length(to, group->released_count);
    if (group->released_count == 0)
        return;
    struct stream_pending *released = mem_alloc(group->released_count * sizeof *released);
    size_t count = 0;
    for (const struct stream_pending *pending = id_tree_first(&group->pending); count < group->released_count;
         pending = id_tree_after(&group->pending, pending->id)) {
        if (!pending->owner)
            released[count++] = *pending;
    }
    qsort(released, count, sizeof *released, compare_turns);
    for (size_t i = 0; i < count; i++)
        write_whole_id(to, released[i].id);
    mem_free(released);
}

static enum stage write_next_consumer(struct rdb_slicer *slicer, struct buffer *to,
                                      struct map_item group_item)
{
    const struct stream_group *group = group_item.value;
    const struct stream_consumer *consumer = item_after(&group->consumers, slicer->done).value;
    if (!consumer) {
        write_released(to, group);
        slicer->place = group_item.id;
        return GROUP;
    }
    rdb_write_data(to, stream_consumer_name(group, consumer), false);
    rdb_write_word(to, (uint64_t)consumer->seen_ms);
    rdb_write_word(to, (uint64_t)consumer->active_ms);
    rdb_write_length(to, consumer->pending.count);
    slicer->id = STREAM_ID_MIN;
    return OWNED;
}

static enum stage write_next_owned(struct rdb_slicer *slicer, struct buffer *to,
                                   const struct stream_group *group)
{
    struct map_item item = current_item(&group->consumers, slicer->done);
    const struct stream_consumer *consumer = item.value;
    bool more;
    const struct stream_id *id = next_pending(slicer, &consumer->pending, &more);
    if (id)
        write_whole_id(to, *id);
    if (more)
        return OWNED;
    slicer->done = item.id;
    return CONSUMER;
}

static enum stage write_next_producer(struct rdb_slicer *slicer, struct buffer *to,
                                      const struct idempotency *memory)
{
    struct map_item item = item_after(idempotency_producers(memory), slicer->place);
    const struct idempotent_producer *producer = item.value;
    if (!producer) {
        rdb_write_length(to, memory->added_count);
        rdb_write_length(to, memory->duplicate_count);
        return FINISHED;
    }
    rdb_write_data(to, item.name, false);
    rdb_write_length(to, table_count(&producer->tokens));
    for (struct idempotent_token token = {.newer = producer->oldest}; token.newer;) {
        token = idempotency_token(producer, token.newer);
        rdb_write_data(to, token.text, false);
        write_id(to, token.id);
    }
    slicer->place = item.id;
    return PRODUCER;
}

static enum stage write_next(struct rdb_slicer *slicer, struct buffer *to, const struct stream *stream)
{
    switch (slicer->stage) {
    case START:
        rdb_write_length(to, stream->index.count);
        slicer->block = stream->head;
        return BLOCK;
    case BLOCK:
        return write_next_block(slicer, to, stream);
    case GROUP:
        return write_next_group(slicer, to, stream);
    case PENDING:
        return write_next_pending(slicer, to, current_item(&stream->groups, slicer->place).value);
    case CONSUMER:
        return write_next_consumer(slicer, to, current_item(&stream->groups, slicer->place));
    case OWNED:
        return write_next_owned(slicer, to, current_item(&stream->groups, slicer->place).value);
    default:
        return write_next_producer(slicer, to, &stream->idempotency);
    }
}

bool rdb_write_stream(struct rdb_slicer *slicer, struct buffer *to, const struct stream *stream, size_t stop)
{
    do
        slicer->stage = write_next(slicer, to, stream);
    while (slicer->stage != FINISHED && to->len < stop);
    return slicer->stage == FINISHED;
}

void rdb_write_stream_rest(struct buffer *to, const struct stream *stream)
{
    rdb_write_stream(&(struct rdb_slicer){.stage = BLOCK}, to, stream, SIZE_MAX);
}
