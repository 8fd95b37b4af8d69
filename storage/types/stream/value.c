/* The stream as the keyspace sees it. */
#include "storage/value.h"

#include "storage/base/alloc.h"
#include "storage/base/prefetch.h"
#include "storage/types/stream/defrag.h"
#include "storage/types/stream/group.h"
#include "storage/types/stream/names.h"

static const char *stream_encoding(const struct entry *)
{
    return "stream";
}

static void *stream_copy(const void *box, [[maybe_unused]] unsigned form)
{
    const struct stream *stream = box;
    struct stream *copy = stream_new();
    for (const struct stream_block *block = stream->head; block; block = block->next) {
        size_t bytes = stream_block_bytes(block);
        stream_add_block(copy, memcpy(mem_alloc_movable(bytes), block, bytes));
    }
    copy->length = stream->length;
    copy->entries_added = stream->entries_added;
    copy->last_id = stream->last_id;
    copy->first_id = stream->first_id;
    copy->max_deleted_id = stream->max_deleted_id;
    for (struct map_item item = {}; map_next(&stream->groups, &item);)
        stream_group_copy(copy, item.value);
    idempotency_copy(&copy->idempotency, &stream->idempotency);
    return copy;
}

static bool stream_release(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct stream *stream = box;
    for (; stream->head; --*budget) {
        if (*budget == 0)
            return false;
        struct stream_block *block = stream->head;
        stream->head = block->next;
        mem_free(block);
    }
    if (!id_tree_release(&stream->index, budget) ||
        !stream_names_release(&stream->groups, &stream->release_cursor, stream_group_release, budget) ||
        !idempotency_release(&stream->idempotency, budget))
        return false;
    mem_free(stream);
    return true;
}

static size_t stream_bytes(const void *box, [[maybe_unused]] unsigned form)
{
    const struct stream *stream = box;
    return sizeof *stream + stream->of_blocks.bytes + stream->of_groups.bytes +
           table_bytes(&stream->groups.table) + idempotency_bytes(&stream->idempotency);
}

/* Most commands work at the end of the stream. */
static void stream_prefetch(const void *box, [[maybe_unused]] unsigned form,
                            [[maybe_unused]] struct slice member, enum prefetch_stage stage)
{
    const struct stream_block *tail = ((const struct stream *)box)->tail;
    if (!tail)
        return;
    if (stage == PREFETCH_INDEX) {
        prefetch_line(tail);
        prefetch_line(tail->data);
    } else {
        prefetch_line(tail->data + tail->used);
        prefetch_line(tail->data + stream_block_slot_offset(tail, tail->count - 1));
    }
}

static int64_t stream_next_deadline(const struct entry *entry)
{
    if (!entry_is_boxed(entry))
        return NO_DEADLINE;
    const struct stream *stream = stream_of(entry);
    int64_t sweep_ms = stream->idempotency.sweep_ms;
    return sweep_ms < stream->claim_wake_ms ? sweep_ms : stream->claim_wake_ms;
}

static const struct value_ops stream_ops = {
    .name = "stream",
    .encoding = stream_encoding,
    .copy = stream_copy,
    .release = stream_release,
    .bytes = stream_bytes,
    .defragment = stream_defragment,
    .prefetch = stream_prefetch,
    .next_deadline = stream_next_deadline,
    .guard_offset = offsetof(struct stream, guard),
};

VALUE_TYPE(TYPE_STREAM, stream_ops)
