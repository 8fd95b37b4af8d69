#include "storage/types/stream/stream.h"

#include <sys/param.h>

#include "storage/base/alloc.h"

enum { LONG_STREAM_BLOCKS = 4 };

struct indexed_block {
    struct stream_id base_id;
    struct stream_block *block;
};

struct stream *stream_new(void)
{
    struct stream *stream = mem_zalloc_movable(sizeof *stream);
    id_tree_init(&stream->index, sizeof(struct indexed_block), &stream->of_blocks);
    stream->claim_wake_ms = NO_DEADLINE;
    idempotency_init(&stream->idempotency);
    return stream;
}

struct stream *stream_create(struct entry *entry)
{
    struct stream *stream = stream_new();
    entry_set_box(entry, stream);
    return stream;
}

/* Points the chain at a block that is new or has moved. */
static void link_block(struct stream *stream, struct stream_block *block)
{
    *(block->previous ? &block->previous->next : &stream->head) = block;
    *(block->next ? &block->next->previous : &stream->tail) = block;
}

static void set_tail(struct stream *stream, struct stream_block *block)
{
    link_block(stream, block);
    struct indexed_block *indexed = id_tree_put(&stream->index, block->base_id, nullptr);
    indexed->block = block;
}

static void replace_tail(struct stream *stream, struct stream_block *block, size_t old_bytes)
{
    if (likely(block == stream->tail))
        return;
    tally_change(&stream->of_blocks, old_bytes, stream_block_bytes(block));
    set_tail(stream, block);
}

void stream_add_block(struct stream *stream, struct stream_block *block)
{
    block->previous = stream->tail;
    block->next = nullptr;
    tally_change(&stream->of_blocks, 0, stream_block_bytes(block));
    set_tail(stream, block);
}

void stream_remove_block(struct stream *stream, struct stream_block *block)
{
    guard_before_change(stream->guard, block);
    *(block->previous ? &block->previous->next : &stream->head) = block->next;
    *(block->next ? &block->next->previous : &stream->tail) = block->previous;
    id_tree_remove(&stream->index, block->base_id, nullptr);
    stream->length -= block->live_count;
    tally_change(&stream->of_blocks, stream_block_bytes(block), 0);
    mem_free(block);
}

struct relocation {
    struct stream *stream;
    struct defrag *defrag;
};

static void relocate_block(void *context, void *item)
{
    const struct relocation *relocation = context;
    struct indexed_block *indexed = item;
    struct stream_block *moved = defrag_relocate(relocation->defrag, indexed->block);
    if (moved != indexed->block)
        link_block(relocation->stream, indexed->block = moved);
}

bool stream_relocate_blocks(struct stream *stream, struct defrag *defrag, size_t *place)
{
    return id_tree_relocate(&stream->index, defrag, place, relocate_block,
                            &(struct relocation){stream, defrag});
}

/* The new block is a little larger than the last, so that in a steady stream it need not grow. In a short
 * stream it starts with a part of that, so that little of the whole is spare. */
static void start_block(struct stream *stream, struct stream_id id, const struct stream_fields *fields)
{
    size_t expected_bytes = 0;
    if (stream->tail) {
        size_t old_bytes = stream_block_bytes(stream->tail);
        replace_tail(stream, stream_block_shrink(stream->tail), old_bytes);
        expected_bytes = stream_block_content_bytes(stream->tail) * 33 / 32;
        expected_bytes = expected_bytes * MIN(stream->index.count, LONG_STREAM_BLOCKS) / LONG_STREAM_BLOCKS;
    }
    stream_add_block(stream, stream_block_new(id, fields, expected_bytes));
}

void stream_append(struct stream *stream, struct stream_id id, const struct stream_fields *fields)
{
    if (unlikely(stream->guard) && stream->tail)
        guard_before_change(stream->guard, stream->tail);
    if (unlikely(!stream->tail || !stream_block_accepts(stream->tail, fields)))
        start_block(stream, id, fields);
    size_t old_bytes = stream_block_bytes(stream->tail);
    replace_tail(stream, stream_block_append(stream->tail, id, fields), old_bytes);

    if (stream->length++ == 0)
        stream->first_id = id;
    stream->entries_added++;
    stream->last_id = id;
}

void stream_set_last_id(struct stream *stream, struct stream_id id)
{
    /* Ids above it may now be used again, so deleted entries that have them must go for good. */
    while (stream->tail && stream_id_less(id, stream->tail->base_id))
        stream_remove_block(stream, stream->tail);
    if (stream->tail) {
        guard_before_change(stream->guard, stream->tail);
        stream_block_drop_above(stream->tail, id);
    }
    stream->last_id = id;
}

/* The last block that starts at or before `id`; failing that, the first. */
static struct stream_block *block_for(const struct stream *stream, struct stream_id id)
{
    if (!stream->tail || !stream_id_less(id, stream->tail->base_id))
        return stream->tail;
    const struct indexed_block *after = id_tree_after(&stream->index, id);
    return after->block->previous ? after->block->previous : after->block;
}

struct stream_cursor stream_seek(const struct stream *stream, struct stream_id id)
{
    struct stream_block *block = block_for(stream, id);
    if (!block)
        return (struct stream_cursor){nullptr, 0};
    uint32_t index = stream_block_search(block, id);
    return (struct stream_cursor){block, index > block->first_live ? index : block->first_live};
}

struct stream_cursor stream_seek_past(const struct stream *stream, struct stream_id id)
{
    if (stream_id_increment(&id))
        return stream_seek(stream, id);
    return (struct stream_cursor){stream->tail, stream->tail ? stream->tail->count : 0};
}

bool stream_previous(struct stream_cursor *cursor, struct stream_entry *entry)
{
    while (cursor->block) {
        if (cursor->index <= cursor->block->first_live) {
            cursor->block = cursor->block->previous;
            cursor->index = cursor->block ? cursor->block->count : 0;
        } else if (!stream_block_is_deleted(cursor->block, --cursor->index)) {
            *entry = stream_block_entry(cursor->block, cursor->index);
            return true;
        }
    }
    return false;
}

struct stream_entry stream_last_entry(const struct stream *stream)
{
    struct stream_cursor cursor = stream_seek_past(stream, STREAM_ID_MAX);
    struct stream_entry entry;
    bool found = stream_previous(&cursor, &entry);
    CHECK(found);
    return entry;
}

static bool is_at(struct stream_cursor cursor, struct stream_id id)
{
    return cursor.block && cursor.index < cursor.block->count &&
           !stream_block_is_deleted(cursor.block, cursor.index) &&
           stream_id_equal(stream_block_id(cursor.block, cursor.index), id);
}

bool stream_find_near(const struct stream *stream, struct stream_cursor *cursor, struct stream_id id,
                      struct stream_entry *entry)
{
    if (!is_at(*cursor, id)) {
        *cursor = stream_seek(stream, id);
        if (!is_at(*cursor, id))
            return false;
    }
    *entry = stream_block_entry(cursor->block, cursor->index++);
    return true;
}

bool stream_contains(const struct stream *stream, struct stream_id id)
{
    return is_at(stream_seek(stream, id), id);
}

void stream_update_first_id(struct stream *stream)
{
    /* Exact trimming may leave a block in which every entry is deleted. */
    const struct stream_block *block = stream->head;
    while (block && block->live_count == 0)
        block = block->next;
    stream->first_id = block ? stream_block_id(block, block->first_live) : STREAM_ID_MIN;
}

bool stream_delete(struct stream *stream, struct stream_id id)
{
    struct stream_cursor cursor = stream_seek(stream, id);
    if (!is_at(cursor, id))
        return false;
    guard_before_change(stream->guard, cursor.block);
    stream_block_mark_deleted(cursor.block, cursor.index);
    stream->length--;
    if (cursor.block->live_count == 0)
        stream_remove_block(stream, cursor.block);

    if (stream_id_equal(id, stream->first_id))
        stream_update_first_id(stream);
    if (stream_id_less(stream->max_deleted_id, id))
        stream->max_deleted_id = id;
    return true;
}
