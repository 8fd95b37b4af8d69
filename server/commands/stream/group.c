/* XGROUP: creating, moving and removing groups and their consumers. The key is argv[2], the group argv[3]. */
#include "server/commands/stream/common.h"

enum { FIRST_OPTION = 5 };

/* `make_stream` is nullptr where MKSTREAM is not an option. */
static bool parse_options(struct call *call, int64_t *entries_read, bool *make_stream)
{
    *entries_read = STREAM_UNKNOWN;
    for (int i = FIRST_OPTION; i < call->argc; i++) {
        if (make_stream && slice_is(call->argv[i], "mkstream")) {
            *make_stream = true;
        } else if (slice_is(call->argv[i], "entriesread") && i + 1 < call->argc) {
            if (!arg_integer(call, call->argv[++i], entries_read, nullptr))
                return false;
            if (*entries_read < STREAM_UNKNOWN) {
                reply_error(call->reply, "ERR value for ENTRIESREAD must be positive or -1");
                return false;
            }
        } else {
            reply_subcommand_syntax(call);
            return false;
        }
    }
    return true;
}

/* Returns false after an error reply. *stream is nullptr if the key is missing and may be. */
static bool open_stream(struct call *call, bool may_be_missing, struct stream **stream)
{
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[2], TYPE_STREAM, &entry);
    *stream = state == KEY_FOUND ? stream_of(&entry) : nullptr;
    if (state != KEY_MISSING)
        return state == KEY_FOUND;
    if (!may_be_missing)
        reply_error(call->reply,
                    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you "
                    "may want to use the MKSTREAM option to create an empty stream automatically.");
    return may_be_missing;
}

static struct stream_group *open_group(struct call *call, struct stream **stream)
{
    return open_stream(call, false, stream) ? stream_require_subcommand_group(call, *stream) : nullptr;
}

static int64_t at_most_all_added(const struct stream *stream, int64_t entries_read)
{
    bool too_many = entries_read > 0 && (uint64_t)entries_read > stream->entries_added;
    return too_many ? (int64_t)stream->entries_added : entries_read;
}

static void cmd_xgroup_create(struct call *call)
{
    struct slice key = call->argv[2], name = call->argv[3], position = call->argv[4];
    int64_t entries_read;
    bool make_stream = false;
    struct stream *stream;
    if (!parse_options(call, &entries_read, &make_stream) || !open_stream(call, make_stream, &stream))
        return;
    if (call->argc > FIRST_OPTION + 3) {
        reply_subcommand_syntax(call);
        return;
    }
    struct stream_id id = stream ? stream->last_id : STREAM_ID_MIN;
    if (!slice_is(position, "$") && !stream_arg_id(call, position, &id))
        return;

    if (!stream) {
        struct entry entry;
        call_create(call, key, TYPE_STREAM, &entry);
        stream = stream_create(&entry);
        call_changed(call, key, EVENT_STREAM, nullptr);
    } else if (stream_group_find(stream, name)) {
        reply_error(call->reply, "BUSYGROUP Consumer Group name already exists");
        return;
    }
    stream_group_add(stream, name, id, at_most_all_added(stream, entries_read));
    call_changed_unwatched(call, key, EVENT_STREAM, "xgroup-create");
    reply_ok(call->reply);
}

static void cmd_xgroup_setid(struct call *call)
{
    int64_t entries_read;
    if (!parse_options(call, &entries_read, nullptr))
        return;
    struct stream *stream;
    struct stream_group *group = open_group(call, &stream);
    if (!group)
        return;
    if (call->argc > FIRST_OPTION + 2) {
        reply_subcommand_syntax(call);
        return;
    }
    struct stream_id id = stream->last_id;
    if (!slice_is(call->argv[4], "$") && !stream_arg_id_or_end(call, call->argv[4], &id))
        return;

    group->last_id = id;
    group->entries_read = at_most_all_added(stream, entries_read);
    call_changed_unwatched(call, call->argv[2], EVENT_STREAM, "xgroup-setid");
    reply_ok(call->reply);
}

static void cmd_xgroup_destroy(struct call *call)
{
    struct stream *stream;
    if (!open_stream(call, false, &stream))
        return;
    struct stream_group *group = stream_group_find(stream, call->argv[3]);
    reply_integer(call->reply, group != nullptr);
    if (group) {
        stream_group_remove(stream, group);
        call_changed_unwatched(call, call->argv[2], EVENT_STREAM, "xgroup-destroy");
        call_wake(call, call->argv[2]);
    }
}

static void cmd_xgroup_createconsumer(struct call *call)
{
    struct stream *stream;
    struct stream_group *group = open_group(call, &stream);
    if (!group)
        return;
    bool is_new = !stream_consumer_find(group, call->argv[4]);
    if (is_new)
        stream_create_consumer(call, call->argv[2], group, call->argv[4]);
    reply_integer(call->reply, is_new);
}

static void cmd_xgroup_delconsumer(struct call *call)
{
    struct stream *stream;
    struct stream_group *group = open_group(call, &stream);
    if (!group)
        return;
    struct stream_consumer *consumer = stream_consumer_find(group, call->argv[4]);
    reply_integer(call->reply, consumer ? (int64_t)consumer->pending.count : 0);
    if (consumer) {
        stream_consumer_remove(group, consumer);
        call_changed_unwatched(call, call->argv[2], EVENT_STREAM, "xgroup-delconsumer");
    }
}

static void cmd_xgroup_help(struct call *call)
{
    static const char *const lines[] = {
        "CREATE <key> <group> <id|$> [MKSTREAM] [ENTRIESREAD <count>]",
        "    Start a group that reads from after <id>. MKSTREAM creates a missing stream.",
        "CREATECONSUMER <key> <group> <consumer>",
        "    Add a consumer to the group.",
        "DELCONSUMER <key> <group> <consumer>",
        "    Drop a consumer and its pending entries.",
        "DESTROY <key> <group>",
        "    Drop the group.",
        "SETID <key> <group> <id|$> [ENTRIESREAD <count>]",
        "    Have the group read on from after <id>.",
        nullptr,
    };
    reply_help(call->reply, "XGROUP", lines);
}

static const struct command stream_group_commands[] = {
    {"xgroup", .arity = -2, .since = "5.0.0", .summary = "Manages a stream's consumer groups."},
    {"xgroup|create", cmd_xgroup_create, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_RW | KEY_INSERT)}, .since = "5.0.0",
     .syntax = "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]",
     .summary = "Starts a consumer group at an id."},
    {"xgroup|setid", cmd_xgroup_setid, .arity = -5, .flags = CMD_WRITE, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_RW | KEY_UPDATE)}, .since = "5.0.0",
     .syntax = "key group <id | $> [ENTRIESREAD entries-read]", .summary = "Moves a group to another id."},
    {"xgroup|destroy", cmd_xgroup_destroy, .arity = 4, .flags = CMD_WRITE, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_RW | KEY_DELETE)}, .since = "5.0.0", .syntax = "key group",
     .summary = "Drops a group with its consumers and pending entries."},
    {"xgroup|createconsumer", cmd_xgroup_createconsumer, .arity = 5, .flags = CMD_WRITE | CMD_DENYOOM,
     .acl = ACL_STREAM, .keys = {KEY_AT(2, KEY_RW | KEY_INSERT)}, .since = "6.2.0",
     .syntax = "key group consumer", .summary = "Adds a consumer to a group."},
    {"xgroup|delconsumer", cmd_xgroup_delconsumer, .arity = 5, .flags = CMD_WRITE, .acl = ACL_STREAM,
     .keys = {KEY_AT(2, KEY_RW | KEY_DELETE)}, .since = "5.0.0", .syntax = "key group consumer",
     .summary = "Drops a consumer and its pending entries."},
    {"xgroup|help", cmd_xgroup_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .acl = ACL_STREAM,
     .since = "5.0.0", .summary = "Lists the subcommands of XGROUP."},
};

COMMAND_FAMILY("stream", stream_group_commands)
