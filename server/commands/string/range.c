/* The commands on parts of a string. */
#include "server/commands/string/range.h"

#include "server/commands/string/access.h"

bool string_range_clamp(int64_t *start, int64_t *end, int64_t length)
{
    if (*start < 0)
        *start = *start < -length ? 0 : *start + length;
    if (*end < 0)
        *end = *end < -length ? 0 : *end + length;
    if (*end >= length)
        *end = length - 1;
    return *start <= *end;
}

static void cmd_getrange(struct call *call)
{
    int64_t start, end;
    if (!arg_integer(call, call->argv[2], &start, nullptr) ||
        !arg_integer(call, call->argv[3], &end, nullptr))
        return;
    struct slice value;
    if (!string_read(call, call->argv[1], &value))
        return;
    if (string_range_is_backwards(start, end) || !string_range_clamp(&start, &end, (int64_t)value.len))
        reply_bulk(call->reply, SLICE(""));
    else
        reply_long_bulk(call->reply, (struct slice){value.data + start, (size_t)(end - start + 1)});
}

static void cmd_setrange(struct call *call)
{
    struct slice key = call->argv[1], patch = call->argv[3];
    int64_t offset;
    if (!arg_integer(call, call->argv[2], &offset, nullptr))
        return;
    if (offset < 0) {
        reply_error(call->reply, "ERR offset is out of range");
        return;
    }
    struct entry entry;
    enum key_state state = call_write_as(call, key, TYPE_STRING, &entry);
    if (state == KEY_WRONG_TYPE)
        return;

    if (patch.len > 0) {
        uint64_t end = (uint64_t)offset + patch.len;
        if (!string_length_allowed(call, end) || !string_open_for_edit(call, key, state, end, &entry))
            return;
        slice_copy(string_extend(&entry, end) + offset, patch);
        call_changed(call, key, EVENT_STRING, "setrange");
    } else if (state == KEY_MISSING) {
        reply_integer(call->reply, 0);
        return;
    }
    reply_integer(call->reply, (int64_t)string_bytes(&entry).len);
}

static void cmd_append(struct call *call)
{
    struct slice key = call->argv[1], tail = call->argv[2];
    struct entry entry;
    enum key_state state = call_write_as(call, key, TYPE_STRING, &entry);
    if (state == KEY_WRONG_TYPE)
        return;

    if (state == KEY_MISSING) {
        string_store(call, key, false, tail, NO_DEADLINE, &entry);
    } else {
        size_t len = string_bytes(&entry).len;
        if (!string_length_allowed(call, len + tail.len) ||
            !string_open_for_edit(call, key, state, len + tail.len, &entry))
            return;
        slice_copy(string_resize(&entry, len + tail.len) + len, tail);
    }
    call_changed(call, key, EVENT_STRING, "append");
    reply_integer(call->reply, (int64_t)string_bytes(&entry).len);
}

static uint64_t setrange_growth(const struct slice *argv, [[maybe_unused]] int argc)
{
    int64_t offset;
    return int_parse(argv[2], &offset) ? (uint64_t)offset : 0;
}

static const struct command range_rows[] = {
    {"getrange", cmd_getrange, .arity = 4, .flags = CMD_READONLY, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.4.0", .syntax = "key start end",
     .summary = "Returns the bytes of a string between two offsets."},
    {"substr", cmd_getrange, .arity = 4, .flags = CMD_READONLY, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.0.0", .syntax = "key start end",
     .summary = "The older name of GETRANGE."},
    {"setrange", cmd_setrange, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .most_growth = setrange_growth, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "2.2.0",
     .syntax = "key offset value",
     .summary = "Writes bytes into a string at an offset, padding it with zeros if it is shorter."},
    {"append", cmd_append, .arity = 3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)}, .since = "2.0.0", .syntax = "key value",
     .summary = "Adds bytes to the end of a string."},
};

COMMAND_FAMILY("string", range_rows)
