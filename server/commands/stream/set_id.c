/* XSETID: setting a stream's last id and its counters. */
#include "server/commands/stream/common.h"

struct setid_request {
    struct stream_id last_id;
    struct stream_id max_deleted_id; /* 0-0 leaves it as it is. */
    int64_t entries_added;           /* So does -1. */
};

static bool parse_setid(struct call *call, struct setid_request *request)
{
    *request = (struct setid_request){.entries_added = -1};
    if (!stream_arg_id(call, call->argv[2], &request->last_id))
        return false;
    for (int i = 3; i < call->argc; i += 2) {
        const char *error = nullptr;
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(call->argv[i], "entriesadded")) {
            if (!arg_integer(call, call->argv[i + 1], &request->entries_added, nullptr))
                return false;
            if (request->entries_added < 0)
                error = "ERR entries_added must be positive";
        } else if (has_value && slice_is(call->argv[i], "maxdeletedid")) {
            if (!stream_arg_id(call, call->argv[i + 1], &request->max_deleted_id))
                return false;
            if (stream_id_less(request->last_id, request->max_deleted_id))
                error = "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id";
        } else {
            error = ERR_SYNTAX;
        }
        if (error) {
            reply_error(call->reply, error);
            return false;
        }
    }
    return true;
}

/* The error for a request that contradicts the stream's content, or nullptr. */
static const char *setid_conflict(const struct stream *stream, const struct setid_request *request)
{
    if (stream_id_less(request->last_id, stream->max_deleted_id))
        return "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id";
    if (stream->length > 0 && stream_id_less(request->last_id, stream_last_entry(stream).id))
        return "ERR The ID specified in XSETID is smaller than the target stream top item";
    if (request->entries_added >= 0 && (uint64_t)request->entries_added < stream->length)
        return "ERR The entries_added specified in XSETID is smaller than the target stream length";
    return nullptr;
}

static void cmd_xsetid(struct call *call)
{
    struct setid_request request;
    struct entry entry;
    if (!parse_setid(call, &request) ||
        !stream_require_key(call, call_write_as(call, call->argv[1], TYPE_STREAM, &entry)))
        return;
    struct stream *stream = stream_of(&entry);
    const char *conflict = setid_conflict(stream, &request);
    if (conflict) {
        reply_error(call->reply, conflict);
        return;
    }

    stream_set_last_id(stream, request.last_id);
    if (request.entries_added >= 0)
        stream->entries_added = (uint64_t)request.entries_added;
    if (!stream_id_equal(request.max_deleted_id, STREAM_ID_MIN))
        stream->max_deleted_id = request.max_deleted_id;
    call_changed_unwatched(call, call->argv[1], EVENT_STREAM, "xsetid");
    reply_ok(call->reply);
}

static const struct command stream_set_id_commands[] = {
    {"xsetid", cmd_xsetid, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "5.0.0",
     .syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
     .summary = "Sets a stream's last id and its counters."},
};

COMMAND_FAMILY("stream", stream_set_id_commands)
