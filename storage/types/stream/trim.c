#include "storage/types/stream/trim.h"

#include "storage/types/stream/group.h"

static bool block_may_go(const struct stream *stream, const struct stream_block *block,
                         const struct stream_trim *trim)
{
    if (trim->by == STREAM_TRIM_BY_LENGTH)
        return stream->length - block->live_count >= trim->max_length;
    return stream_id_less(block->last_id, trim->min_id);
}

static bool is_short_enough(const struct stream *stream, const struct stream_trim *trim)
{
    return trim->by == STREAM_TRIM_BY_LENGTH && stream->length <= trim->max_length;
}

static void trim_inside(struct stream *stream, struct stream_block *block, const struct stream_trim *trim,
                        struct stream_trimmed *trimmed)
{
    for (uint32_t index = block->first_live; index < block->count && !is_short_enough(stream, trim);
         index++) {
        if (stream_block_is_deleted(block, index))
            continue;
        struct stream_id id = stream_block_id(block, index);
        if (trim->by == STREAM_TRIM_BY_ID && !stream_id_less(id, trim->min_id))
            return;
        if (trim->references == STREAM_ONLY_ACKNOWLEDGED && stream_is_referenced(stream, id))
            continue;
        if (trim->references == STREAM_DELETE_REFERENCES)
            stream_delete_references(stream, id);
        guard_before_change(stream->guard, block);
        stream_block_mark_deleted(block, index);
        stream->length--;
        trimmed->count++;
        trimmed->last_id = id;
    }
}

struct stream_trimmed stream_trim(struct stream *stream, const struct stream_trim *trim)
{
    struct stream_trimmed trimmed = {};
    bool keeps_references = trim->references == STREAM_KEEP_REFERENCES;
    /* Nothing that a group has yet to read can be acknowledged, so a backlog need not be walked. */
    struct stream_id reach =
        trim->references == STREAM_ONLY_ACKNOWLEDGED ? stream_read_by_all(stream) : STREAM_ID_MAX;

    struct stream_block *next;
    for (struct stream_block *block = stream->head; block && !is_short_enough(stream, trim); block = next) {
        next = block->next;
        if ((trim->limit > 0 && trimmed.count + block->live_count > trim->limit) ||
            stream_id_less(reach, block->base_id))
            break;

        bool may_go = block_may_go(stream, block, trim);
        if (may_go && keeps_references) {
            trimmed.count += block->live_count;
            trimmed.last_id = block->last_id;
            stream_remove_block(stream, block);
            continue;
        }
        if (trim->approximate && keeps_references)
            break;
        trim_inside(stream, block, trim, &trimmed);
        if (!may_go)
            break;
        if (block->live_count == 0)
            stream_remove_block(stream, block);
    }
    if (trimmed.count > 0)
        stream_update_first_id(stream);
    return trimmed;
}
