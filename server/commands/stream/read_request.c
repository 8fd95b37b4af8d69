#include "server/commands/stream/read_request.h"

#include "server/blocking.h"

enum read_option { READ_UNKNOWN, READ_STREAMS, READ_GROUP, READ_COUNT, READ_BLOCK, READ_CLAIM, READ_NOACK };

/* How many arguments follow each option; for STREAMS, at least. */
static const int value_counts[] = {
    [READ_STREAMS] = 1, [READ_GROUP] = 2, [READ_COUNT] = 1,
    [READ_BLOCK] = 1,   [READ_CLAIM] = 1, [READ_NOACK] = 0,
};

static enum read_option option_named(struct slice word)
{
    if (slice_is(word, "streams"))
        return READ_STREAMS;
    if (slice_is(word, "group"))
        return READ_GROUP;
    if (slice_is(word, "count"))
        return READ_COUNT;
    if (slice_is(word, "block"))
        return READ_BLOCK;
    if (slice_is(word, "claim"))
        return READ_CLAIM;
    return slice_is(word, "noack") ? READ_NOACK : READ_UNKNOWN;
}

/* Unknown also if the arguments end too soon. */
static enum read_option option_at(const struct slice *argv, int argc, int index)
{
    enum read_option option = index < argc ? option_named(argv[index]) : READ_UNKNOWN;
    return index + value_counts[option] < argc ? option : READ_UNKNOWN;
}

void read_request_find_keys(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    int index = 1;
    for (enum read_option option; (option = option_at(argv, argc, index)) != READ_STREAMS;) {
        if (option == READ_UNKNOWN)
            return;
        index += 1 + value_counts[option];
    }
    int rest = argc - index - 1;
    for (int i = 0; rest % 2 == 0 && i < rest / 2; i++)
        visit(context, index + 1 + i, KEY_READ);
}

static bool allow_group_option(struct call *call, bool for_group, const char *name)
{
    if (!for_group)
        reply_errorf(call->reply,
                     "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", name);
    return for_group;
}

static bool parse_min_idle(struct call *call, struct slice text, int64_t *min_idle_ms)
{
    if (!arg_integer(call, text, min_idle_ms, "ERR min-idle-time is not an integer or out of range"))
        return false;
    if (*min_idle_ms < 0)
        reply_error(call->reply, "ERR min-idle-time must be a positive integer");
    return *min_idle_ms >= 0;
}

static bool parse_option(struct call *call, bool for_group, enum read_option option,
                         const struct slice *values, struct read_request *request)
{
    int64_t count;
    switch (option) {
    case READ_COUNT:
        if (!arg_integer(call, values[0], &count, nullptr))
            return false;
        request->limit = count > 0 ? (uint64_t)count : UINT64_MAX;
        return true;
    case READ_BLOCK:
        request->blocks = true;
        return blocking_parse_milliseconds(call, values[0], &request->timeout_ms);
    case READ_GROUP:
        request->group = &values[0];
        request->consumer = &values[1];
        return allow_group_option(call, for_group, "GROUP");
    case READ_CLAIM:
        request->claims = true;
        return allow_group_option(call, for_group, "CLAIM") &&
               parse_min_idle(call, values[0], &request->min_idle_ms);
    case READ_NOACK:
        request->no_ack = true;
        return allow_group_option(call, for_group, "NOACK");
    default:
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
}

bool read_request_parse(struct call *call, bool for_group, struct read_request *request)
{
    *request = (struct read_request){.limit = UINT64_MAX};
    int index = 1;
    for (enum read_option option; (option = option_at(call->argv, call->argc, index)) != READ_STREAMS;) {
        if (!parse_option(call, for_group, option, call->argv + index + 1, request))
            return false;
        index += 1 + value_counts[option];
    }

    int rest = call->argc - index - 1;
    if (rest % 2 != 0) {
        reply_errorf(call->reply,
                     "ERR Unbalanced '%s' list of streams: for each stream key an %s must be specified.",
                     call->command->name, for_group ? "ID or '>'" : "ID, '+', or '$'");
        return false;
    }
    if (for_group && !request->group) {
        reply_error(call->reply, "ERR Missing GROUP option for XREADGROUP");
        return false;
    }
    request->key_count = rest / 2;
    request->keys = call->argv + index + 1;
    request->ids = request->keys + request->key_count;
    return true;
}

void read_reply_add_key(struct call *call, struct read_reply *reply, struct slice key)
{
    if (reply->key_count++ == 0)
        reply->opened = reply_open(call->reply);
    if (call->reply->protocol == 2)
        reply_array(call->reply, 2);
    reply_bulk(call->reply, key);
}

bool read_reply_close(struct call *call, const struct read_reply *reply)
{
    if (reply->key_count == 0)
        return false;
    if (call->reply->protocol == 2)
        reply_close_array(call->reply, reply->opened, reply->key_count);
    else
        reply_close_map(call->reply, reply->opened, reply->key_count);
    return true;
}

bool read_request_wait(struct call *call, const struct read_request *request, const struct slice *argv)
{
    struct wait_request wait = {
        .keys = request->keys,
        .key_count = request->key_count,
        .type = TYPE_STREAM,
        .timeout_ms = request->timeout_ms,
        .wake_on_loss = request->group != nullptr,
        .try_every_waiter = true,
        .argv = argv,
    };
    if (request->blocks && blocking_wait(call, &wait))
        return true;
    reply_null_array(call->reply);
    return false;
}
