/* Streams. A block's rank is its base id. The unsaved blocks are those in a range of base ids, which the
 * steps narrow from below and changes to the last block from above, except for any that were saved out of
 * turn. */
#include "storage/rdb/coding.h"
#include "storage/rdb/live_kind.h"
#include "storage/rdb/write_stream.h"

struct live_stream {
    struct rdb_live live;
    struct stream_id from;
    struct stream_id before; /* No new block can be below this, since adding one changes the last. */
    struct id_tree saved_early;
};

static size_t write_block(struct rdb_live *live, const struct stream_block *block)
{
    rdb_rank rank = (rdb_rank)block->base_id.ms << 64 | block->base_id.seq;
    rdb_write_stream_block(live->receiver(live->context, rank), block, live->compress);
    live->unsaved_parts--;
    return stream_block_content_bytes(block);
}

static void start(struct rdb_live *live, const struct entry *entry, struct buffer *head)
{
    struct live_stream *self = (struct live_stream *)live;
    const struct stream *stream = stream_of(entry);
    id_tree_init(&self->saved_early, sizeof(struct stream_id), nullptr);
    live->unsaved_parts = stream->index.count;
    rdb_write_length(head, live->unsaved_parts);
    if (stream->tail) {
        write_block(live, stream->tail);
        self->before = stream->tail->base_id;
    }
    rdb_write_stream_rest(live->receiver(live->context, ~(rdb_rank)0), stream);
}

static bool is_unsaved(const struct live_stream *self, const struct stream_block *block)
{
    return self->live.unsaved_parts > 0 && !stream_id_less(block->base_id, self->from) &&
           stream_id_less(block->base_id, self->before) && !id_tree_find(&self->saved_early, block->base_id);
}

static void save_part(struct guard *guard, void *part)
{
    struct live_stream *self = (struct live_stream *)guard;
    const struct stream_block *block = part;
    if (is_unsaved(self, block)) {
        write_block(&self->live, block);
        id_tree_put(&self->saved_early, block->base_id, nullptr);
    }
    if (!block->next && stream_id_less(block->base_id, self->before))
        self->before = block->base_id;
}

static size_t save_next(struct rdb_live *live)
{
    struct live_stream *self = (struct live_stream *)live;
    const struct stream_block *block = stream_seek(live->box, self->from).block;
    if (stream_id_less(block->base_id, self->from))
        block = block->next;
    size_t bytes = is_unsaved(self, block) ? write_block(live, block) : LIVE_PASSING_BYTES;
    self->from = block->base_id;
    stream_id_increment(&self->from);
    return bytes;
}

static void end(struct rdb_live *live)
{
    id_tree_clear(&((struct live_stream *)live)->saved_early);
}

const struct live_kind live_stream_kind = {sizeof(struct live_stream), start, save_part, save_next, end};
