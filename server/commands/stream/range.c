/* Reading a stream by ranges of ids. */
#include "server/commands/stream/common.h"

static void cmd_xlen(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_STREAM, &entry);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)stream_of(&entry)->length : 0);
}

static void reply_reverse_range(struct reply *reply, const struct stream *stream, struct stream_id start,
                                struct stream_id end, uint64_t limit)
{
    struct output_mark opened = reply_open(reply);
    struct stream_cursor cursor = stream_seek_past(stream, end);
    struct stream_entry entry;
    size_t count = 0;
    for (; count < limit && stream_previous(&cursor, &entry) && !stream_id_less(entry.id, start); count++)
        reply_stream_entry(reply, entry);
    reply_close_array(reply, opened, count);
}

static void run_range(struct call *call, bool reverse)
{
    struct stream_id start, end;
    if (!stream_arg_start(call, call->argv[reverse ? 3 : 2], &start) ||
        !stream_arg_end(call, call->argv[reverse ? 2 : 3], &end))
        return;
    int64_t limit = INT64_MAX;
    for (int i = 4; i < call->argc; i += 2) {
        if (i + 1 == call->argc || !slice_is(call->argv[i], "count")) {
            reply_error(call->reply, ERR_SYNTAX);
            return;
        }
        if (!arg_integer(call, call->argv[i + 1], &limit, nullptr))
            return;
    }

    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_STREAM, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    if (state == KEY_MISSING)
        reply_array(call->reply, 0);
    else if (limit <= 0)
        reply_null_array(call->reply);
    else if (reverse)
        reply_reverse_range(call->reply, stream_of(&entry), start, end, (uint64_t)limit);
    else
        reply_stream_range(call->reply, stream_of(&entry), start, end, (uint64_t)limit);
}

static void cmd_xrange(struct call *call)
{
    run_range(call, false);
}

static void cmd_xrevrange(struct call *call)
{
    run_range(call, true);
}

static const struct command stream_range_commands[] = {
    {"xlen", cmd_xlen, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "5.0.0", .syntax = "key", .summary = "Counts a stream's entries."},
    {"xrange", cmd_xrange, .arity = -4, .flags = CMD_READONLY, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "5.0.0", .syntax = "key start end [COUNT count]",
     .summary = "Gets the entries between two ids, oldest first."},
    {"xrevrange", cmd_xrevrange, .arity = -4, .flags = CMD_READONLY, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "5.0.0", .syntax = "key end start [COUNT count]",
     .summary = "Gets the entries between two ids, newest first."},
};

COMMAND_FAMILY("stream", stream_range_commands)
