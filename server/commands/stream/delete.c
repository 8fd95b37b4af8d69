/* Acknowledging and deleting entries by id. */
#include "server/commands/stream/common.h"

/* What XDELEX and XACKDEL say of each id. */
enum verdict { VERDICT_NOT_FOUND = -1, VERDICT_DELETED = 1, VERDICT_STILL_REFERENCED = 2 };

struct deletion {
    struct id_list ids;
    enum stream_references references;
    bool deleted_entries;
    bool changed_groups;
};

static void cmd_xack(struct call *call)
{
    struct entry entry;
    enum key_state state = stream_write_counted(call, call->argv[1], &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    struct stream_group *group =
        state == KEY_FOUND ? stream_group_find(stream_of(&entry), call->argv[2]) : nullptr;
    struct id_list ids = {call->argv + 3, group ? (size_t)call->argc - 3 : 0};
    if (!id_list_check(call, &ids))
        return;

    int64_t acknowledged = 0;
    for (size_t i = 0; i < ids.count; i++)
        acknowledged += stream_pending_remove(group, id_list_at(&ids, i));
    if (acknowledged > 0)
        call_changed_unwatched(call, call->argv[1], EVENT_STREAM, nullptr);
    reply_integer(call->reply, acknowledged);
}

static void cmd_xdel(struct call *call)
{
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_STREAM, &entry);
    struct id_list ids = {call->argv + 2, state == KEY_FOUND ? (size_t)call->argc - 2 : 0};
    if (state == KEY_WRONG_TYPE || !id_list_check(call, &ids))
        return;

    int64_t deleted = 0;
    for (size_t i = 0; i < ids.count; i++)
        deleted += stream_delete(stream_of(&entry), id_list_at(&ids, i));
    if (deleted > 0)
        call_changed_many(call, call->argv[1], EVENT_STREAM, "xdel", (size_t)deleted);
    reply_integer(call->reply, deleted);
}

/* Reads the arguments from `index` on. The ids themselves are not checked yet. */
static bool parse_deletion(struct call *call, int index, struct deletion *deletion)
{
    *deletion = (struct deletion){};
    bool has_references = false;
    while (index < call->argc) {
        struct slice word = call->argv[index++];
        if (!has_references && stream_parse_references(word, &deletion->references)) {
            has_references = true;
            continue;
        }
        if (!slice_is(word, "ids") || index == call->argc) {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
        int64_t count;
        if (!arg_integer_between(call, call->argv[index++], 1, INT64_MAX, &count,
                                 "ERR Number of IDs must be a positive integer"))
            return false;
        if (count > call->argc - index) {
            reply_error(call->reply, "ERR The `numids` parameter must match the number of arguments");
            return false;
        }
        deletion->ids = (struct id_list){call->argv + index, (size_t)count};
        index += (int)count;
    }
    CHECK(deletion->ids.count > 0); /* The arity leaves room for more than one policy. */
    return true;
}

static enum verdict delete_entry(struct stream *stream, struct stream_id id, struct deletion *deletion)
{
    if (deletion->references == STREAM_ONLY_ACKNOWLEDGED && stream_is_referenced(stream, id))
        return VERDICT_STILL_REFERENCED;
    if (deletion->references == STREAM_DELETE_REFERENCES)
        deletion->changed_groups |= stream_delete_references(stream, id);
    if (!stream_delete(stream, id))
        return VERDICT_NOT_FOUND;
    deletion->deleted_entries = true;
    return VERDICT_DELETED;
}

static enum verdict acknowledge_and_delete(struct stream *stream, struct stream_group *group,
                                           struct stream_id id, struct deletion *deletion)
{
    if (!stream_pending_remove(group, id))
        return VERDICT_NOT_FOUND;
    deletion->changed_groups = true;
    /* A pending entry that had already left the stream counts as deleted. */
    enum verdict verdict = delete_entry(stream, id, deletion);
    return verdict == VERDICT_NOT_FOUND ? VERDICT_DELETED : verdict;
}

/* `stream` is nullptr if the key or the group is missing. Only XACKDEL has a group. */
static void run_deletion(struct call *call, struct stream *stream, struct stream_group *group,
                         struct deletion *deletion)
{
    if (stream && !id_list_check(call, &deletion->ids))
        return;
    reply_array(call->reply, deletion->ids.count);
    for (size_t i = 0; i < deletion->ids.count; i++) {
        enum verdict verdict = VERDICT_NOT_FOUND;
        if (group)
            verdict = acknowledge_and_delete(stream, group, id_list_at(&deletion->ids, i), deletion);
        else if (stream)
            verdict = delete_entry(stream, id_list_at(&deletion->ids, i), deletion);
        reply_integer(call->reply, verdict);
    }
    if (deletion->deleted_entries)
        call_changed(call, call->argv[1], EVENT_STREAM, "xdel");
    else if (deletion->changed_groups)
        call_changed_unwatched(call, call->argv[1], EVENT_STREAM, nullptr);
}

static void cmd_xdelex(struct call *call)
{
    struct entry entry;
    struct deletion deletion;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_STREAM, &entry);
    if (state != KEY_WRONG_TYPE && parse_deletion(call, 2, &deletion))
        run_deletion(call, state == KEY_FOUND ? stream_of(&entry) : nullptr, nullptr, &deletion);
}

static void cmd_xackdel(struct call *call)
{
    struct entry entry;
    struct deletion deletion;
    enum key_state state = stream_write_counted(call, call->argv[1], &entry);
    if (state == KEY_WRONG_TYPE || !parse_deletion(call, 3, &deletion))
        return;
    struct stream_group *group =
        state == KEY_FOUND ? stream_group_find(stream_of(&entry), call->argv[2]) : nullptr;
    run_deletion(call, group ? stream_of(&entry) : nullptr, group, &deletion);
}

static const struct command stream_delete_commands[] = {
    {"xack", cmd_xack, .arity = -4, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "5.0.0", .syntax = "key group id [id ...]",
     .summary = "Takes entries off a group's pending list."},
    {"xdel", cmd_xdel, .arity = -3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "5.0.0", .syntax = "key id [id ...]",
     .summary = "Deletes entries from a stream."},
    {"xdelex", cmd_xdelex, .arity = -5, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "8.2.0",
     .syntax = "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
     .summary = "Deletes entries, with a choice of how to treat those that groups still refer to."},
    {"xackdel", cmd_xackdel, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE | KEY_DELETE)}, .since = "8.2.0",
     .syntax = "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
     .summary = "Takes entries off a group's pending list and deletes them."},
};

COMMAND_FAMILY("stream", stream_delete_commands)
