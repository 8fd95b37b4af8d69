/* XPENDING: looking at the entries that a group has delivered and that are not acknowledged. */
#include "server/commands/stream/common.h"
#include "storage/types/stream/names.h"

struct pending_query {
    int64_t min_idle_ms;
    struct stream_id start, end;
    int64_t limit;
    const struct slice *consumer; /* nullptr for all. */
};

static bool parse_query(struct call *call, struct pending_query *query)
{
    if (call->argc < 6 || call->argc > 9) {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    int index = 3;
    if (slice_is(call->argv[3], "idle")) {
        if (!arg_integer(call, call->argv[4], &query->min_idle_ms, nullptr))
            return false;
        if (call->argc < 8) {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
        index = 5;
    }
    if (index + 3 < call->argc)
        query->consumer = &call->argv[index + 3];
    return arg_integer(call, call->argv[index + 2], &query->limit, nullptr) &&
           stream_arg_start(call, call->argv[index], &query->start) &&
           stream_arg_end(call, call->argv[index + 1], &query->end);
}

/* The consumers that have pending entries, as they are written. */
struct holders {
    struct reply *reply;
    size_t count;
};

static bool holds_entries(const void *consumer)
{
    return ((const struct stream_consumer *)consumer)->pending.count > 0;
}

static void reply_holder(void *context, struct slice name, const void *value)
{
    struct holders *holders = context;
    const struct stream_consumer *consumer = value;
    reply_array(holders->reply, 2);
    reply_bulk(holders->reply, name);
    reply_bulk_integer(holders->reply, (int64_t)consumer->pending.count);
    holders->count++;
}

static void reply_summary(struct reply *reply, const struct stream_group *group)
{
    reply_array(reply, 4);
    reply_integer(reply, (int64_t)group->pending.count);
    if (group->pending.count == 0) {
        reply_null(reply);
        reply_null(reply);
        reply_null_array(reply);
        return;
    }
    const struct stream_pending *first = id_tree_first(&group->pending),
                                *last = id_tree_last(&group->pending);
    reply_stream_id(reply, first->id);
    reply_stream_id(reply, last->id);

    struct output_mark opened = reply_open(reply);
    struct holders holders = {reply};
    stream_names_in_order(&group->consumers, holds_entries, reply_holder, &holders);
    reply_close_array(reply, opened, holders.count);
}

/* Returns false, writing nothing, if the entry has not been idle for long enough. */
static bool reply_if_idle(struct call *call, const struct stream_group *group,
                          const struct stream_pending *pending, int64_t min_idle_ms)
{
    int64_t idle_ms = -1;
    if (pending->owner) {
        idle_ms = stream_ms_since(call, pending->delivered_ms);
        if (idle_ms < min_idle_ms)
            return false;
    }
    reply_array(call->reply, 4);
    reply_stream_id(call->reply, pending->id);
    reply_bulk(call->reply, stream_consumer_name(group, pending->owner));
    reply_integer(call->reply, idle_ms);
    reply_integer(call->reply, pending->deliveries);
    return true;
}

static void reply_details(struct call *call, struct stream_group *group, const struct pending_query *query)
{
    const struct id_tree *tree = &group->pending;
    if (query->consumer) {
        const struct stream_consumer *consumer = stream_consumer_find(group, *query->consumer);
        if (!consumer) {
            reply_array(call->reply, 0);
            return;
        }
        tree = &consumer->pending;
    }

    struct output_mark opened = reply_open(call->reply);
    int64_t count = 0;
    struct id_walk in_group = {};
    for (struct id_walk walk = id_walk_from(tree, query->start);
         walk.item && count < query->limit && !stream_id_less(query->end, id_walk_id(&walk));
         id_walk_step(&walk)) {
        const struct stream_pending *pending =
            query->consumer ? stream_pending_near(group, &in_group, id_walk_id(&walk)) : walk.item;
        count += reply_if_idle(call, group, pending, query->min_idle_ms);
    }
    reply_close_array(call->reply, opened, (size_t)count);
}

static void cmd_xpending(struct call *call)
{
    bool summary = call->argc == 3;
    struct pending_query query = {};
    if (!summary && !parse_query(call, &query))
        return;
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_STREAM, &entry);
    struct stream_group *group = stream_require_group(call, state, &entry);
    if (!group)
        return;
    if (summary)
        reply_summary(call->reply, group);
    else
        reply_details(call, group, &query);
}

static const struct command stream_pending_commands[] = {
    {"xpending", cmd_xpending, .arity = -3, .flags = CMD_READONLY, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "5.0.0", .tips = "nondeterministic_output",
     .syntax = "key group [[IDLE min-idle-time] start end count [consumer]]",
     .summary = "Sums up or lists the entries that a group has delivered and not had acknowledged."},
};

COMMAND_FAMILY("stream", stream_pending_commands)
