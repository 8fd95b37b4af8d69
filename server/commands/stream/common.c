#include "server/commands/stream/common.h"

static bool parse_id(struct call *call, struct slice text, uint64_t default_seq, struct stream_id *id)
{
    if (likely(stream_id_parse(text, default_seq, id, nullptr)))
        return true;
    reply_error(call->reply, ERR_STREAM_ID);
    return false;
}

static bool parse_id_or_end(struct call *call, struct slice text, uint64_t default_seq, struct stream_id *id)
{
    if (slice_is(text, "-"))
        *id = STREAM_ID_MIN;
    else if (slice_is(text, "+"))
        *id = STREAM_ID_MAX;
    else
        return parse_id(call, text, default_seq, id);
    return true;
}

bool stream_arg_id(struct call *call, struct slice text, struct stream_id *id)
{
    return parse_id(call, text, 0, id);
}

bool stream_arg_id_or_end(struct call *call, struct slice text, struct stream_id *id)
{
    return parse_id_or_end(call, text, 0, id);
}

static bool parse_bound(struct call *call, struct slice text, bool is_start, struct stream_id *id)
{
    uint64_t default_seq = is_start ? 0 : UINT64_MAX;
    if (text.len < 2 || text.data[0] != '(')
        return parse_id_or_end(call, text, default_seq, id);
    if (!parse_id(call, (struct slice){text.data + 1, text.len - 1}, default_seq, id))
        return false;
    if (is_start ? stream_id_increment(id) : stream_id_decrement(id))
        return true;
    reply_errorf(call->reply, "ERR invalid %s ID for the interval", is_start ? "start" : "end");
    return false;
}

bool stream_arg_start(struct call *call, struct slice text, struct stream_id *id)
{
    return parse_bound(call, text, true, id);
}

bool stream_arg_end(struct call *call, struct slice text, struct stream_id *id)
{
    return parse_bound(call, text, false, id);
}

bool id_list_check(struct call *call, struct id_list *list)
{
    struct stream_id later;
    for (size_t i = 0; i < list->count; i++) {
        if (!stream_arg_id(call, list->texts[i], i == 0 ? &list->first : &later))
            return false;
    }
    return true;
}

struct stream_id id_list_at(const struct id_list *list, size_t index)
{
    struct stream_id id = list->first;
    if (index > 0)
        stream_id_parse(list->texts[index], 0, &id, nullptr);
    return id;
}

bool stream_parse_references(struct slice text, enum stream_references *references)
{
    if (slice_is(text, "keepref"))
        *references = STREAM_KEEP_REFERENCES;
    else if (slice_is(text, "delref"))
        *references = STREAM_DELETE_REFERENCES;
    else if (slice_is(text, "acked"))
        *references = STREAM_ONLY_ACKNOWLEDGED;
    else
        return false;
    return true;
}

enum key_state stream_write_counted(struct call *call, struct slice key, struct entry *entry)
{
    return call_inspect(call, key, entry) ? call_write_as(call, key, TYPE_STREAM, entry) : KEY_MISSING;
}

bool stream_require_key(struct call *call, enum key_state state)
{
    if (state == KEY_MISSING)
        reply_error(call->reply, ERR_NO_SUCH_KEY);
    return state == KEY_FOUND;
}

struct stream_group *stream_require_group(struct call *call, enum key_state state, const struct entry *entry)
{
    struct stream_group *group =
        state == KEY_FOUND ? stream_group_find(stream_of(entry), call->argv[2]) : nullptr;
    if (!group && state != KEY_WRONG_TYPE)
        reply_errorf(call->reply, "NOGROUP No such key '%.*s' or consumer group '%.*s'",
                     SLICE_ARGS(call->argv[1]), SLICE_ARGS(call->argv[2]));
    return group;
}

struct stream_group *stream_require_subcommand_group(struct call *call, struct stream *stream)
{
    struct stream_group *group = stream_group_find(stream, call->argv[3]);
    if (!group)
        reply_errorf(call->reply, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
                     SLICE_ARGS(call->argv[3]), SLICE_ARGS(call->argv[2]));
    return group;
}

struct stream_consumer *stream_create_consumer(struct call *call, struct slice key,
                                               struct stream_group *group, struct slice name)
{
    struct stream_consumer *consumer = stream_consumer_add(group, name, call->now_ms);
    struct slice effect[] = {SLICE("XGROUP"), SLICE("CREATECONSUMER"), key, group->name, name};
    call_journal(call, effect, COUNT_OF(effect));
    call_changed_unwatched(call, key, EVENT_STREAM, "xgroup-createconsumer");
    return consumer;
}

struct stream_consumer *stream_visit_consumer(struct call *call, struct slice key, struct stream_group *group,
                                              struct slice name)
{
    struct stream_consumer *consumer = stream_consumer_find(group, name);
    if (!consumer)
        return stream_create_consumer(call, key, group, name);
    consumer->seen_ms = call->now_ms;
    return consumer;
}

void reply_stream_id(struct reply *reply, struct stream_id id)
{
    char text[STREAM_ID_TEXT_MAX];
    reply_bulk(reply, stream_id_format(text, id));
}

void reply_stream_entry_items(struct reply *reply, struct stream_entry entry)
{
    reply_stream_id(reply, entry.id);
    reply_array(reply, entry.field_count * 2);
    for (size_t i = 0; i < entry.field_count; i++) {
        struct slice name, value;
        stream_entry_read(&entry, &name, &value);
        reply_bulk(reply, name);
        reply_bulk(reply, value);
    }
}

void reply_stream_range(struct reply *reply, const struct stream *stream, struct stream_id start,
                        struct stream_id end, uint64_t limit)
{
    struct output_mark opened = reply_open(reply);
    struct stream_cursor cursor = stream_seek(stream, start);
    struct stream_entry entry;
    size_t count = 0;
    for (; count < limit && stream_next(&cursor, &entry) && !stream_id_less(end, entry.id); count++)
        reply_stream_entry(reply, entry);
    reply_close_array(reply, opened, count);
}

void stream_journal_pending(struct call *call, struct slice key, const struct stream_group *group,
                            const struct stream_pending *pending)
{
    if (!call_is_journaling(call))
        return;
    char id[STREAM_ID_TEXT_MAX], time[INT_TEXT_MAX], deliveries[INT_TEXT_MAX];
    struct slice effect[] = {
        SLICE("XCLAIM"),     key,
        group->name,         stream_consumer_name(group, pending->owner),
        SLICE("0"),          stream_id_format(id, pending->id),
        SLICE("TIME"),       {time, int_format(time, pending->delivered_ms)},
        SLICE("RETRYCOUNT"), {deliveries, int_format(deliveries, pending->deliveries)},
        SLICE("FORCE"),      SLICE("JUSTID"),
    };
    call_journal(call, effect, COUNT_OF(effect));
}

void stream_journal_progress(struct call *call, struct slice key, const struct stream_group *group)
{
    if (!call_is_journaling(call))
        return;
    char id[STREAM_ID_TEXT_MAX], read[INT_TEXT_MAX];
    struct slice effect[] = {
        SLICE("XGROUP"),
        SLICE("SETID"),
        key,
        group->name,
        stream_id_format(id, group->last_id),
        SLICE("ENTRIESREAD"),
        {read, int_format(read, group->entries_read)},
    };
    call_journal(call, effect, COUNT_OF(effect));
}
