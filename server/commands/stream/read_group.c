/* XREADGROUP: delivering entries to a group's consumers. */
#include <stdckdint.h>

#include "server/commands/stream/read_request.h"

/* One of the command's keys, while it is being read. */
struct source {
    struct call *call;
    const struct read_request *request;
    struct slice key;
    struct stream *stream;
    struct stream_group *group;
    struct stream_consumer *consumer;
};

/* ">" becomes the highest id, and Redis takes that id for ">" also when it is written out. */
static bool parse_position(struct call *call, struct slice text, struct stream_id *after)
{
    if (slice_is(text, ">")) {
        *after = STREAM_ID_MAX;
        return true;
    }
    if (!slice_is(text, "$") && !slice_is(text, "+"))
        return stream_arg_id(call, text, after);
    reply_errorf(
        call->reply,
        "ERR The %c ID is meaningless in the context of XREADGROUP: you want to read the history of "
        "this consumer by specifying a proper ID, or use the > ID to get new messages. The %c ID would "
        "just return an empty result set.",
        text.data[0], text.data[0]);
    return false;
}

/* Checks every key, group and id, in Redis's order, before anything changes. */
static bool check_sources(struct call *call, const struct read_request *request)
{
    for (int i = 0; i < request->key_count; i++) {
        struct entry entry;
        enum key_state state = call_read_as(call, request->keys[i], TYPE_STREAM, &entry);
        if (state == KEY_WRONG_TYPE)
            return false;
        if (state == KEY_MISSING || !stream_group_find(stream_of(&entry), *request->group)) {
            reply_errorf(
                call->reply,
                "NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with GROUP option",
                SLICE_ARGS(request->keys[i]), SLICE_ARGS(*request->group));
            return false;
        }
        struct stream_id after;
        if (!parse_position(call, request->ids[i], &after))
            return false;
    }
    return true;
}

static struct source open_source(struct call *call, const struct read_request *request, int index,
                                 struct entry *entry)
{
    struct source source = {call, request, request->keys[index]};
    bool found = call_write(call, source.key, entry);
    CHECK(found);
    source.stream = stream_of(entry);
    source.group = stream_group_find(source.stream, *request->group);
    source.consumer = stream_visit_consumer(call, source.key, source.group, *request->consumer);
    return source;
}

static void deliver_first(const struct source *source, struct stream_id id)
{
    struct stream_pending *pending =
        stream_pending_assign(source->group, id, source->consumer, source->call->now_ms);
    pending->deliveries = 1;
    stream_journal_pending(source->call, source->key, source->group, pending);
}

static void deliver_again(const struct source *source, struct stream_pending *pending)
{
    stream_pending_reassign(source->group, pending, source->consumer, source->call->now_ms);
    pending->deliveries = stream_one_more_delivery(pending->deliveries);
    stream_journal_pending(source->call, source->key, source->group, pending);
}

/* Gives the consumer its own pending entries again. */
static void read_history(const struct source *source, struct stream_id after)
{
    struct reply *reply = source->call->reply;
    struct output_mark opened = reply_open(reply);
    size_t count = 0;
    bool delivered = false;
    struct stream_cursor cursor = {};
    struct id_walk in_group = {};
    for (struct id_walk owned = id_walk_after(&source->consumer->pending, after);
         owned.item && count < source->request->limit; id_walk_step(&owned), count++) {
        struct stream_id id = id_walk_id(&owned);
        struct stream_entry entry;
        if (stream_find_near(source->stream, &cursor, id, &entry)) {
            reply_stream_entry(reply, entry);
            deliver_again(source, stream_pending_near(source->group, &in_group, id));
            delivered = true;
        } else {
            reply_array(reply, 2);
            reply_stream_id(reply, id);
            reply_null_array(reply);
        }
    }
    reply_close_array(reply, opened, count);
    if (delivered)
        call_changed_unwatched(source->call, source->key, EVENT_STREAM, nullptr);
}

/* With CLAIM, every entry comes with the time since its last delivery and the count of deliveries so far. */
static void reply_with_history(struct reply *reply, struct stream_entry entry, int64_t idle_ms,
                               int64_t deliveries)
{
    reply_array(reply, 4);
    reply_stream_entry_items(reply, entry);
    reply_integer(reply, idle_ms);
    reply_integer(reply, deliveries);
}

/* The time from which CLAIM can take one of the pending entries, or NO_DEADLINE. */
static int64_t claimable_from_ms(const struct source *source)
{
    struct stream_id place = STREAM_ID_MIN;
    for (const struct stream_pending *pending;
         (pending = stream_pending_next_by_age(source->group, &place));) {
        int64_t from_ms;
        if (stream_contains(source->stream, pending->id))
            return ckd_add(&from_ms, pending->delivered_ms, source->request->min_idle_ms) ? NO_DEADLINE
                                                                                          : from_ms;
    }
    return NO_DEADLINE;
}

static size_t claim_idle(const struct source *source)
{
    /* An entry that is claimed goes to the end of the order, where this walk must not take it again. */
    uint64_t last_turn = source->group->turns;
    struct stream_id place = STREAM_ID_MIN;
    struct stream_cursor cursor = {};
    size_t count = 0;
    while (count < source->request->limit) {
        struct stream_pending *pending = stream_pending_next_by_age(source->group, &place);
        if (!pending || pending->turn > last_turn)
            break;
        int64_t idle_ms = source->call->now_ms - pending->delivered_ms;
        if (idle_ms < source->request->min_idle_ms)
            break;
        struct stream_entry entry;
        if (!stream_find_near(source->stream, &cursor, pending->id, &entry))
            continue;
        reply_with_history(source->call->reply, entry, idle_ms, pending->deliveries);
        deliver_again(source, pending);
        source->consumer->active_ms = source->call->now_ms;
        count++;
    }
    return count;
}

/* Delivers `entry` and those after the cursor, `limit` at most, which is not zero. */
static size_t deliver_unread(const struct source *source, struct stream_cursor cursor,
                             struct stream_entry entry, uint64_t limit)
{
    size_t count = 0;
    do {
        if (source->request->claims)
            reply_with_history(source->call->reply, entry, 0, 0);
        else
            reply_stream_entry(source->call->reply, entry);
        stream_group_advance(source->stream, source->group, entry.id);
        if (!source->request->no_ack) {
            deliver_first(source, entry.id);
            source->consumer->active_ms = source->call->now_ms;
        }
    } while (++count < limit && stream_next(&cursor, &entry));
    stream_journal_progress(source->call, source->key, source->group);
    return count;
}

static void read_new(const struct source *source, struct read_reply *reply)
{
    struct call *call = source->call;
    const struct read_request *request = source->request;
    struct stream_cursor cursor = stream_seek_past(source->stream, source->group->last_id);
    struct stream_entry first;
    bool has_unread = stream_next(&cursor, &first);
    bool has_idle = request->claims && claimable_from_ms(source) <= call->now_ms;
    if (!has_unread && !has_idle)
        return;

    read_reply_add_key(call, reply, source->key);
    struct output_mark opened = reply_open(call->reply);
    size_t count = has_idle ? claim_idle(source) : 0;
    if (has_unread && count < request->limit)
        count += deliver_unread(source, cursor, first, request->limit - count);
    reply_close_array(call->reply, opened, count);
    if (count > 0)
        call_changed_unwatched(call, source->key, EVENT_STREAM, nullptr);
}

/* Has the blocked command run again when a pending entry has been idle for long enough. */
static void plan_claims(struct call *call, const struct read_request *request)
{
    for (int i = 0; i < request->key_count; i++) {
        struct entry entry;
        struct source source = open_source(call, request, i, &entry);
        int64_t from_ms = claimable_from_ms(&source);
        if (from_ms < source.stream->claim_wake_ms) {
            source.stream->claim_wake_ms = from_ms;
            entry_note_deadline(&entry);
        }
    }
}

static void cmd_xreadgroup(struct call *call)
{
    struct read_request request;
    if (!read_request_parse(call, true, &request) || !check_sources(call, &request))
        return;

    struct read_reply reply = {};
    for (int i = 0; i < request.key_count; i++) {
        struct entry entry;
        struct source source = open_source(call, &request, i, &entry);
        struct stream_id after = STREAM_ID_MAX;
        parse_position(call, request.ids[i], &after);
        if (stream_id_equal(after, STREAM_ID_MAX)) {
            read_new(&source, &reply);
        } else {
            read_reply_add_key(call, &reply, source.key);
            read_history(&source, after);
            request.claims = false; /* Redis ignores CLAIM for all later keys too. */
        }
    }
    if (!read_reply_close(call, &reply) && read_request_wait(call, &request, nullptr) && request.claims)
        plan_claims(call, &request);
}

static const struct command stream_read_group_commands[] = {
    {"xreadgroup", cmd_xreadgroup, .arity = -7, .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_STREAM,
     .keys = {READ_KEYS_FROM(4)}, .find_keys = read_request_find_keys, .since = "5.0.0",
     .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] "
               "STREAMS key [key ...] id [id ...]",
     .summary = "Gives a consumer the entries that its group has not read, or its own pending ones."},
};

COMMAND_FAMILY("stream", stream_read_group_commands)
