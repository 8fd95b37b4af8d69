/* Streams, with their counters, groups and idempotency; write_stream.h has the layout. Each later type adds
 * to the one before. Nothing is refused that commands can bring about, or a snapshot might not load. */
#include "storage/base/clock.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/read_stream_node.h"
#include "storage/types/stream/group.h"

/* Keeps differences of times far from overflow. */
static constexpr int64_t TIME_MAX_MS = INT64_C(1) << 62;

static bool read_id(struct slice *input, struct stream_id *id)
{
    return rdb_read_length(input, &id->ms) && rdb_read_length(input, &id->seq);
}

static bool read_time(struct slice *input, int64_t earliest_ms, int64_t *time_ms)
{
    uint64_t word;
    if (!rdb_read_word(input, &word))
        return false;
    *time_ms = (int64_t)word < earliest_ms ? earliest_ms : (int64_t)word;
    if (*time_ms > TIME_MAX_MS)
        *time_ms = TIME_MAX_MS;
    return true;
}

/* The name lasts until the next is read. */
static bool read_name(struct rdb_reader *reader, struct slice *name)
{
    if (!rdb_read_strings(reader, 1))
        return false;
    *name = reader->items.at[0];
    return true;
}

static bool read_counters(struct rdb_reader *reader, enum rdb_type type, struct stream *stream)
{
    struct slice *input = &reader->input;
    uint64_t length;
    struct stream_id last_id, first_id;
    if (!rdb_read_length(input, &length) || !read_id(input, &last_id))
        return false;
    if (type >= RDB_STREAM_WITH_COUNTERS &&
        !(read_id(input, &first_id) && read_id(input, &stream->max_deleted_id) &&
          rdb_read_length(input, &stream->entries_added)))
        return false;
    if (length != stream->length)
        return rdb_refuse(reader, "has a stream length that differs from its entries");
    if (stream_id_less(last_id, stream->last_id))
        return rdb_refuse(reader, "has a stream entry beyond its last id");
    if (stream->entries_added < length)
        stream->entries_added = length;
    stream_set_last_id(stream, last_id);
    stream_update_first_id(stream);
    return true;
}

/* The entries count as released until their consumers are read. */
static bool read_pending(struct rdb_reader *reader, struct stream_group *group)
{
    uint64_t count, deliveries;
    if (!rdb_read_count(reader, &count))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        struct stream_id id;
        int64_t delivered_ms;
        if (!rdb_read_whole_id(&reader->input, &id) || !read_time(&reader->input, 0, &delivered_ms) ||
            !rdb_read_length(&reader->input, &deliveries))
            return false;
        stream_pending_assign(group, id, nullptr, delivered_ms)->deliveries =
            deliveries < INT64_MAX ? (int64_t)deliveries : INT64_MAX;
    }
    return group->pending.count == count || rdb_refuse(reader, "has a pending entry twice");
}

/* Reads the entries of one consumer, or the released ones if `owner` is nullptr. Each was given one of the
 * first turns by read_pending(). An owned one keeps it, and a released one gets a later turn. */
static bool read_holdings(struct rdb_reader *reader, struct stream_group *group,
                          struct stream_consumer *owner)
{
    uint64_t count;
    if (!rdb_read_count(reader, &count))
        return false;
    for (; count > 0; count--) {
        struct stream_id id;
        if (!rdb_read_whole_id(&reader->input, &id))
            return false;
        const struct stream_pending *pending = id_tree_find(&group->pending, id);
        if (!pending || pending->owner || pending->turn > group->pending.count)
            return rdb_refuse(reader, "has a pending entry that is unknown, or held twice");
        uint64_t turn = pending->turn;
        if (owner) {
            stream_pending_assign(group, id, owner, pending->delivered_ms)->turn = turn;
            group->turns--;
        } else {
            stream_pending_assign(group, id, nullptr, 0);
        }
    }
    return true;
}

static bool read_consumer(struct rdb_reader *reader, enum rdb_type type, struct stream_group *group)
{
    struct slice name;
    int64_t seen_ms;
    if (!read_name(reader, &name) || !read_time(&reader->input, 0, &seen_ms))
        return false;
    if (stream_consumer_find(group, name))
        return rdb_refuse(reader, "has a consumer twice");
    struct stream_consumer *consumer = stream_consumer_add(group, name, seen_ms);
    consumer->active_ms = seen_ms;
    return (type < RDB_STREAM_WITH_ACTIVE_TIMES || read_time(&reader->input, -1, &consumer->active_ms)) &&
           read_holdings(reader, group, consumer);
}

static bool read_group(struct rdb_reader *reader, enum rdb_type type, struct stream *stream)
{
    struct slice name;
    struct stream_id last_id;
    uint64_t entries_read = (uint64_t)STREAM_UNKNOWN, consumers;
    if (!read_name(reader, &name) || !read_id(&reader->input, &last_id) ||
        (type >= RDB_STREAM_WITH_COUNTERS && !rdb_read_length(&reader->input, &entries_read)))
        return false;
    if (stream_group_find(stream, name))
        return rdb_refuse(reader, "has a consumer group twice");
    struct stream_group *group = stream_group_add(stream, name, last_id, (int64_t)entries_read);
    if (type < RDB_STREAM_WITH_COUNTERS)
        stream_group_advance(stream, group, last_id); /* Works the count out, where it can be known. */

    if (!read_pending(reader, group) || !rdb_read_count(reader, &consumers))
        return false;
    for (; consumers > 0; consumers--) {
        if (!read_consumer(reader, type, group))
            return false;
    }
    if (type >= RDB_STREAM_WITH_RELEASES && !read_holdings(reader, group, nullptr))
        return false;
    return group->turns - group->pending.count == group->released_count ||
           rdb_refuse(reader, "has a pending entry without a consumer");
}

static bool read_producer(struct rdb_reader *reader, struct idempotency *memory)
{
    struct slice name;
    uint64_t tokens;
    if (!read_name(reader, &name) || !rdb_read_count(reader, &tokens))
        return false;
    if (map_get(idempotency_producers(memory), name) || tokens > IDEMPOTENCY_SIZE_MAX)
        return false;
    for (int64_t now_ms = clock_unix_ms(); tokens > 0; tokens--) {
        struct stream_id id;
        if (!rdb_items_read(&reader->items, &reader->input, 1) || !read_id(&reader->input, &id))
            return false;
        idempotency_put(memory, name, reader->items.at[reader->items.count - 1], id, now_ms);
    }
    return true;
}

static bool read_idempotency(struct rdb_reader *reader, struct idempotency *memory)
{
    uint64_t duration_s, max_size, producers;
    if (!rdb_read_length(&reader->input, &duration_s) || !rdb_read_length(&reader->input, &max_size) ||
        !rdb_read_count(reader, &producers))
        return false;
    if (duration_s < 1 || duration_s > IDEMPOTENCY_DURATION_MAX_S || max_size < 1 ||
        max_size > IDEMPOTENCY_SIZE_MAX)
        return rdb_refuse(reader, "has idempotency limits that are out of range");
    memory->duration_s = (int64_t)duration_s;
    memory->max_size = (int64_t)max_size;
    for (; producers > 0; producers--) {
        if (!read_producer(reader, memory))
            return false;
    }
    return rdb_read_length(&reader->input, &memory->added_count) &&
           rdb_read_length(&reader->input, &memory->duplicate_count);
}

bool rdb_read_stream(struct rdb_reader *reader, enum rdb_type type, struct entry *entry)
{
    struct stream *stream = stream_create(entry);
    uint64_t nodes, groups;
    if (!rdb_read_count(reader, &nodes))
        return false;
    for (; nodes > 0; nodes--) {
        if (!rdb_read_stream_node(reader, stream))
            return false;
    }
    if (!read_counters(reader, type, stream) || !rdb_read_count(reader, &groups))
        return false;
    for (; groups > 0; groups--) {
        if (!read_group(reader, type, stream))
            return false;
    }
    return type < RDB_STREAM_WITH_IDEMPOTENCY || read_idempotency(reader, &stream->idempotency);
}
