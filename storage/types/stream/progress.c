/* How many entries a group has read, and how many are left. Deleted entries leave no trace but the highest
 * of their ids, so the answers are known only in some cases; these are exactly Redis's. */
#include "storage/types/stream/group.h"

static bool may_have_gaps_from(const struct stream *stream, struct stream_id id)
{
    return stream->length > 0 && !stream_id_equal(stream->max_deleted_id, STREAM_ID_MIN) &&
           !stream_id_less(stream->max_deleted_id, id);
}

/* How many entries were ever added up to and including `id`, or STREAM_UNKNOWN. */
static int64_t entries_added_up_to(const struct stream *stream, struct stream_id id)
{
    if (stream->entries_added == 0)
        return 0;
    if (stream_id_less(stream->last_id, id))
        return STREAM_UNKNOWN;
    if (stream->length == 0)
        return (int64_t)stream->entries_added;
    if (!stream_id_equal(id, STREAM_ID_MIN) && stream_id_less(id, stream->max_deleted_id))
        return STREAM_UNKNOWN;
    if (stream_id_equal(id, stream->last_id))
        return (int64_t)stream->entries_added;
    if (may_have_gaps_from(stream, stream->first_id) || stream_id_less(stream->first_id, id))
        return STREAM_UNKNOWN;
    return (int64_t)(stream->entries_added - stream->length + stream_id_equal(id, stream->first_id));
}

void stream_group_advance(const struct stream *stream, struct stream_group *group, struct stream_id id)
{
    if (group->entries_read != STREAM_UNKNOWN && !stream_id_less(group->last_id, stream->first_id) &&
        !may_have_gaps_from(stream, group->last_id))
        group->entries_read = (int64_t)((uint64_t)group->entries_read + 1);
    else if (stream->entries_added > 0)
        group->entries_read = entries_added_up_to(stream, id);
    group->last_id = id;
}

bool stream_group_lag(const struct stream *stream, const struct stream_group *group, int64_t *lag)
{
    if (stream->length == 0 || (stream_id_less(group->last_id, stream->first_id) &&
                                stream_id_less(stream->max_deleted_id, stream->first_id))) {
        *lag = (int64_t)stream->length;
        return true;
    }
    int64_t read = group->entries_read;
    if (read == STREAM_UNKNOWN || may_have_gaps_from(stream, group->last_id))
        read = entries_added_up_to(stream, group->last_id);
    *lag = (int64_t)(stream->entries_added - (uint64_t)read);
    return read != STREAM_UNKNOWN;
}
