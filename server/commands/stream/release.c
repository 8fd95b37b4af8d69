/* XNACK: giving pending entries back to their group, for any consumer to claim at once. */
#include "server/commands/stream/common.h"

enum release_mode { RELEASE_SILENT, RELEASE_FAIL, RELEASE_FATAL };

struct release {
    enum release_mode mode;
    struct id_list ids;
    int64_t deliveries; /* Negative to follow the mode. */
    bool force;
};

static bool parse_mode(struct call *call, struct slice text, enum release_mode *mode)
{
    if (slice_is(text, "silent")) {
        *mode = RELEASE_SILENT;
    } else if (slice_is(text, "fail")) {
        *mode = RELEASE_FAIL;
    } else if (slice_is(text, "fatal")) {
        *mode = RELEASE_FATAL;
    } else {
        reply_error(call->reply, "ERR mode must be SILENT, FAIL, or FATAL");
        return false;
    }
    return true;
}

/* `index` is that of the count of ids. */
static bool parse_ids(struct call *call, int index, struct id_list *ids)
{
    int64_t count;
    if (!arg_integer_between(call, call->argv[index], 1, INT32_MAX, &count,
                             "ERR numids must be a positive integer"))
        return false;
    if (count >= call->argc - index) {
        reply_error(call->reply, "ERR number of IDs doesn't match numids");
        return false;
    }
    *ids = (struct id_list){call->argv + index + 1, (size_t)count};
    return true;
}

static bool parse_deliveries(struct call *call, struct slice text, int64_t *deliveries)
{
    if (!arg_integer(call, text, deliveries, nullptr))
        return false;
    if (*deliveries < 0)
        reply_error(call->reply, "ERR Invalid RETRYCOUNT value, must be >= 0");
    return *deliveries >= 0;
}

static bool parse_release(struct call *call, struct release *release)
{
    *release = (struct release){.deliveries = -1};
    if (!parse_mode(call, call->argv[3], &release->mode))
        return false;
    for (int i = 4; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(word, "ids")) {
            if (!parse_ids(call, ++i, &release->ids))
                return false;
            i += (int)release->ids.count;
        } else if (has_value && slice_is(word, "retrycount")) {
            if (!parse_deliveries(call, call->argv[++i], &release->deliveries))
                return false;
        } else if (slice_is(word, "force")) {
            release->force = true;
        } else {
            reply_errorf(call->reply, "ERR Unrecognized XNACK option '%.*s'", SLICE_ARGS(word));
            return false;
        }
    }
    if (release->ids.count == 0) {
        reply_error(call->reply, "ERR syntax error, expected IDS keyword");
        return false;
    }
    return id_list_check(call, &release->ids);
}

static int64_t deliveries_after(const struct release *release, int64_t before)
{
    if (release->deliveries >= 0)
        return release->deliveries;
    if (release->mode == RELEASE_FATAL)
        return INT64_MAX;
    return release->mode == RELEASE_SILENT && before > 0 ? before - 1 : before;
}

static void cmd_xnack(struct call *call)
{
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_STREAM, &entry);
    struct stream_group *group = stream_require_group(call, state, &entry);
    struct release release;
    if (!group || !parse_release(call, &release))
        return;

    int64_t released = 0;
    for (size_t i = 0; i < release.ids.count; i++) {
        struct stream_id id = id_list_at(&release.ids, i);
        struct stream_pending *pending = id_tree_find(&group->pending, id);
        if (pending)
            stream_pending_reassign(group, pending, nullptr, 0);
        else if (release.force && stream_contains(stream_of(&entry), id))
            pending = stream_pending_assign(group, id, nullptr, 0);
        else
            continue;
        pending->deliveries = deliveries_after(&release, pending->deliveries);
        released++;
    }
    if (released > 0) {
        call_changed_unwatched(call, call->argv[1], EVENT_STREAM, nullptr);
        call_wake(call, call->argv[1]);
    }
    reply_integer(call->reply, released);
}

static const struct command stream_release_commands[] = {
    {"xnack", cmd_xnack, .arity = -7, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "8.8.0",
     .syntax = "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
     .summary = "Takes pending entries from their consumers, so that any consumer can claim them at once."},
};

COMMAND_FAMILY("stream", stream_release_commands)
