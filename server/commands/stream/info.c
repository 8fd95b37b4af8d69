/* XINFO: describing a stream, its groups and their consumers. The key is argv[2]. */
#include "server/commands/stream/common.h"
#include "storage/types/stream/names.h"

enum { FULL_DEFAULT_LIMIT = 10, COUNTER_FIELDS = 13, PROGRESS_FIELDS = 3 };

static void put_integer(struct reply *reply, const char *name, int64_t value)
{
    reply_text(reply, name);
    reply_integer(reply, value);
}

static void put_count(struct reply *reply, const char *name, uint64_t count)
{
    put_integer(reply, name, (int64_t)count);
}

static void put_if_known(struct reply *reply, const char *name, bool known, int64_t value)
{
    reply_text(reply, name);
    if (known)
        reply_integer(reply, value);
    else
        reply_null(reply);
}

static void put_id(struct reply *reply, const char *name, struct stream_id id)
{
    reply_text(reply, name);
    reply_stream_id(reply, id);
}

/* Starts the map that describes a group or a consumer. `fields` does not count the name. */
static void open_named(struct reply *reply, struct slice name, size_t fields)
{
    reply_map(reply, 1 + fields);
    reply_text(reply, "name");
    reply_bulk(reply, name);
}

static void put_progress(struct reply *reply, const struct stream *stream, const struct stream_group *group)
{
    put_id(reply, "last-delivered-id", group->last_id);
    put_if_known(reply, "entries-read", group->entries_read != STREAM_UNKNOWN, group->entries_read);
    int64_t lag;
    bool lag_known = stream_group_lag(stream, group, &lag);
    put_if_known(reply, "lag", lag_known, lag);
}

static void put_counters(struct reply *reply, const struct stream *stream)
{
    put_count(reply, "length", stream->length);
    put_count(reply, "radix-tree-keys", stream->index.count);
    put_count(reply, "radix-tree-nodes", stream->index.count + 1);
    put_id(reply, "last-generated-id", stream->last_id);
    put_id(reply, "max-deleted-entry-id", stream->max_deleted_id);
    put_count(reply, "entries-added", stream->entries_added);
    put_id(reply, "recorded-first-entry-id", stream->first_id);

    const struct idempotency *memory = &stream->idempotency;
    put_integer(reply, "idmp-duration", memory->duration_s);
    put_integer(reply, "idmp-maxsize", memory->max_size);
    put_count(reply, "pids-tracked", map_count(idempotency_producers(memory)));
    put_count(reply, "iids-tracked", memory->token_count);
    put_count(reply, "iids-added", memory->added_count);
    put_count(reply, "iids-duplicates", memory->duplicate_count);
}

/* What is being described, for the functions that describe one group or consumer. */
struct subject {
    struct call *call;
    const struct stream *stream;
    const struct stream_group *group;
    uint64_t limit; /* On the length of each list of entries. */
};

static void describe_each(struct subject subject, const struct map *map,
                          void (*describe)(void *subject, struct slice name, const void *value))
{
    reply_array(subject.call->reply, map_count(map));
    stream_names_in_order(map, nullptr, describe, &subject);
}

static void describe_consumer(void *context, struct slice name, const void *value)
{
    struct subject subject = *(const struct subject *)context;
    const struct stream_consumer *consumer = value;
    struct call *call = subject.call;
    open_named(call->reply, name, 3);
    put_count(call->reply, "pending", consumer->pending.count);
    put_integer(call->reply, "idle", stream_ms_since(call, consumer->seen_ms));
    put_integer(call->reply, "inactive",
                consumer->active_ms < 0 ? -1 : stream_ms_since(call, consumer->active_ms));
}

static void describe_group(void *context, struct slice name, const void *value)
{
    struct subject subject = *(const struct subject *)context;
    const struct stream_group *group = value;
    struct reply *reply = subject.call->reply;
    open_named(reply, name, 2 + PROGRESS_FIELDS);
    put_count(reply, "consumers", map_count(&group->consumers));
    put_count(reply, "pending", group->pending.count);
    put_progress(reply, subject.stream, group);
}

/* `tree` is the group's pending list or a consumer's. Only the group's names the owners. */
static void put_pending(struct subject subject, const struct id_tree *tree)
{
    struct reply *reply = subject.call->reply;
    bool with_owners = tree == &subject.group->pending;
    size_t count = tree->count < subject.limit ? tree->count : subject.limit;
    reply_text(reply, "pending");
    reply_array(reply, count);
    struct id_walk in_group = {};
    for (struct id_walk walk = id_walk_from(tree, STREAM_ID_MIN); count > 0; count--, id_walk_step(&walk)) {
        const struct stream_pending *pending =
            stream_pending_near(subject.group, &in_group, id_walk_id(&walk));
        reply_array(reply, with_owners ? 4 : 3);
        reply_stream_id(reply, pending->id);
        if (with_owners)
            reply_bulk(reply, stream_consumer_name(subject.group, pending->owner));
        reply_integer(reply, pending->delivered_ms);
        reply_integer(reply, pending->deliveries);
    }
}

static void describe_consumer_fully(void *context, struct slice name, const void *value)
{
    struct subject subject = *(const struct subject *)context;
    const struct stream_consumer *consumer = value;
    struct reply *reply = subject.call->reply;
    open_named(reply, name, 4);
    put_integer(reply, "seen-time", consumer->seen_ms);
    put_integer(reply, "active-time", consumer->active_ms);
    put_count(reply, "pel-count", consumer->pending.count);
    put_pending(subject, &consumer->pending);
}

static void describe_group_fully(void *context, struct slice name, const void *value)
{
    struct subject subject = *(const struct subject *)context;
    const struct stream_group *group = value;
    struct reply *reply = subject.call->reply;
    subject.group = group;
    open_named(reply, name, PROGRESS_FIELDS + 4);
    put_progress(reply, subject.stream, group);
    put_count(reply, "pel-count", group->pending.count);
    put_count(reply, "nacked-count", group->released_count);
    put_pending(subject, &group->pending);
    reply_text(reply, "consumers");
    describe_each(subject, &group->consumers, describe_consumer_fully);
}

static void describe_stream_fully(struct subject subject)
{
    struct reply *reply = subject.call->reply;
    reply_map(reply, COUNTER_FIELDS + 2);
    put_counters(reply, subject.stream);
    reply_text(reply, "entries");
    reply_stream_range(reply, subject.stream, STREAM_ID_MIN, STREAM_ID_MAX, subject.limit);
    reply_text(reply, "groups");
    describe_each(subject, &subject.stream->groups, describe_group_fully);
}

static void put_entry(struct reply *reply, const char *name, const struct stream *stream, struct stream_id id)
{
    struct stream_entry entry;
    reply_text(reply, name);
    if (stream_find(stream, id, &entry))
        reply_stream_entry(reply, entry);
    else
        reply_null(reply);
}

static void describe_stream(struct reply *reply, const struct stream *stream)
{
    reply_map(reply, COUNTER_FIELDS + 3);
    put_counters(reply, stream);
    put_count(reply, "groups", map_count(&stream->groups));
    put_entry(reply, "first-entry", stream, stream->first_id);
    put_entry(reply, "last-entry", stream, stream->length > 0 ? stream_last_entry(stream).id : STREAM_ID_MIN);
}

static struct stream *open_stream(struct call *call)
{
    struct entry entry;
    bool found = stream_require_key(call, call_read_as(call, call->argv[2], TYPE_STREAM, &entry));
    return found ? stream_of(&entry) : nullptr;
}

static void cmd_xinfo_stream(struct call *call)
{
    const struct stream *stream = open_stream(call);
    if (!stream)
        return;
    if (call->argc == 3) {
        describe_stream(call->reply, stream);
        return;
    }
    bool has_limit = call->argc == 6 && slice_is(call->argv[4], "count");
    if (!slice_is(call->argv[3], "full") || (call->argc > 4 && !has_limit)) {
        reply_subcommand_syntax(call);
        return;
    }
    int64_t limit = -1;
    if (has_limit && !arg_integer(call, call->argv[5], &limit, nullptr))
        return;
    if (limit <= 0)
        limit = limit == 0 ? INT64_MAX : FULL_DEFAULT_LIMIT;
    describe_stream_fully((struct subject){call, stream, .limit = (uint64_t)limit});
}

static void cmd_xinfo_groups(struct call *call)
{
    const struct stream *stream = open_stream(call);
    if (stream)
        describe_each((struct subject){call, stream}, &stream->groups, describe_group);
}

static void cmd_xinfo_consumers(struct call *call)
{
    struct stream *stream = open_stream(call);
    const struct stream_group *group = stream ? stream_require_subcommand_group(call, stream) : nullptr;
    if (group)
        describe_each((struct subject){call, stream, group}, &group->consumers, describe_consumer);
}

static void cmd_xinfo_help(struct call *call)
{
    static const char *const lines[] = {
        "CONSUMERS <key> <group>",
        "    Describe the group's consumers.",
        "GROUPS <key>",
        "    Describe the stream's groups.",
        "STREAM <key> [FULL [COUNT <count>]]",
        "    Describe the stream. FULL adds its entries, groups and pending lists.",
        nullptr,
    };
    reply_help(call->reply, "XINFO", lines);
}

static const struct command stream_info_commands[] = {
    {"xinfo", .arity = -2, .since = "5.0.0", .summary = "Describes streams and their groups."},
    {"xinfo|stream", cmd_xinfo_stream, .arity = -3, .flags = CMD_READONLY, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_READ)}, .since = "5.0.0", .syntax = "key [FULL [COUNT count]]",
     .summary = "Describes a stream, briefly or with its entries, groups and pending lists.",
     .differs =
         "There is no radix tree: radix-tree-keys counts the blocks, as in Redis, and radix-tree-nodes "
         "is that count plus one."},
    {"xinfo|groups", cmd_xinfo_groups, .arity = 3, .flags = CMD_READONLY, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_READ)}, .since = "5.0.0", .syntax = "key",
     .summary = "Describes each of a stream's groups, with its lag."},
    {"xinfo|consumers", cmd_xinfo_consumers, .arity = 4, .flags = CMD_READONLY, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_READ)}, .since = "5.0.0", .tips = "nondeterministic_output",
     .syntax = "key group", .summary = "Describes each of a group's consumers."},
    {"xinfo|help", cmd_xinfo_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .acl = ACL_STREAM,
     .since = "5.0.0", .summary = "Lists the subcommands of XINFO."},
};

COMMAND_FAMILY("stream", stream_info_commands)
