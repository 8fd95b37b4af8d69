/* XREAD: following streams without a group. */
#include "server/commands/stream/read_request.h"
#include "storage/base/alloc.h"

/* Checks every key and id, in Redis's order, before anything is written. */
static bool check_sources(struct call *call, const struct read_request *request)
{
    for (int i = 0; i < request->key_count; i++) {
        struct entry entry;
        if (call_read_as(call, request->keys[i], TYPE_STREAM, &entry) == KEY_WRONG_TYPE)
            return false;
        struct slice text = request->ids[i];
        if (slice_is(text, ">")) {
            reply_error(call->reply, "ERR The > ID can be specified only when calling XREADGROUP using the "
                                     "GROUP <group> <consumer> option.");
            return false;
        }
        struct stream_id id;
        if (!slice_is(text, "$") && !slice_is(text, "+") && !stream_arg_id(call, text, &id))
            return false;
    }
    return true;
}

/* Finds the id from which a checked argument asks to read. Returns false if no entry is there or later. */
static bool find_start(const struct stream *stream, struct slice text, struct stream_id *start)
{
    if (stream->length == 0 || slice_is(text, "$"))
        return false;
    struct stream_id last = stream_last_entry(stream).id;
    if (slice_is(text, "+")) {
        *start = last;
        return true;
    }
    stream_id_parse(text, 0, start, nullptr);
    return stream_id_less(*start, last) && stream_id_increment(start);
}

/* "$" means the last id as it is now, so the command waits with that id written out. */
static void wait_from_now(struct call *call, const struct read_request *request)
{
    size_t argv_bytes = (size_t)call->argc * sizeof(struct slice);
    struct slice *argv = mem_alloc(argv_bytes + (size_t)request->key_count * STREAM_ID_TEXT_MAX);
    memcpy(argv, call->argv, argv_bytes);
    struct slice *ids = argv + (request->ids - call->argv);
    char *text = (char *)argv + argv_bytes;

    for (int i = 0; i < request->key_count; i++, text += STREAM_ID_TEXT_MAX) {
        if (!slice_is(ids[i], "$"))
            continue;
        struct entry entry;
        bool found = call_peek(call, request->keys[i], &entry);
        ids[i] = stream_id_format(text, found ? stream_of(&entry)->last_id : STREAM_ID_MIN);
    }
    read_request_wait(call, request, argv);
    mem_free(argv);
}

static void cmd_xread(struct call *call)
{
    struct read_request request;
    if (!read_request_parse(call, false, &request) || !check_sources(call, &request))
        return;

    struct read_reply reply = {};
    for (int i = 0; i < request.key_count; i++) {
        struct entry entry;
        struct stream_id start;
        if (call_read(call, request.keys[i], &entry) &&
            find_start(stream_of(&entry), request.ids[i], &start)) {
            read_reply_add_key(call, &reply, request.keys[i]);
            reply_stream_range(call->reply, stream_of(&entry), start, STREAM_ID_MAX, request.limit);
        }
    }
    if (read_reply_close(call, &reply))
        return;
    if (request.blocks && !(call->flags & CALL_WOKEN))
        wait_from_now(call, &request);
    else
        read_request_wait(call, &request, nullptr);
}

static const struct command stream_read_commands[] = {
    {"xread", cmd_xread, .arity = -4, .flags = CMD_READONLY | CMD_BLOCKING, .acl = ACL_STREAM,
     .keys = {READ_KEYS_FROM(1)}, .find_keys = read_request_find_keys, .since = "5.0.0",
     .syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
     .summary = "Gets the entries after an id from each of several streams, and can wait for some."},
};

COMMAND_FAMILY("stream", stream_read_commands)
