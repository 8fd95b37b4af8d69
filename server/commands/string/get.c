/* The commands that read whole strings, and those that also remove the key or change its deadline. */
#include "server/commands/string/access.h"
#include "server/commands/string/options.h"

static void cmd_get(struct call *call)
{
    struct entry entry;
    string_read_and_reply(call, call->argv[1], &entry);
}

static void cmd_mget(struct call *call)
{
    reply_array(call->reply, (size_t)call->argc - 1);
    for (int i = 1; i < call->argc; i++) {
        struct entry entry;
        if (call_read(call, call->argv[i], &entry) && entry_type(&entry) == TYPE_STRING)
            reply_string(call->reply, &entry);
        else
            reply_null(call->reply);
    }
}

static void cmd_strlen(struct call *call)
{
    struct slice value;
    if (string_read(call, call->argv[1], &value))
        reply_integer(call->reply, (int64_t)value.len);
}

static void cmd_digest(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_STRING, &entry);
    if (state == KEY_MISSING) {
        reply_null(call->reply);
    } else if (state == KEY_FOUND) {
        char digest[DIGEST_TEXT_LEN + 1];
        digest_format(digest, string_bytes(&entry));
        reply_text(call->reply, digest);
    }
}

static void cmd_getex(struct call *call)
{
    struct slice key = call->argv[1];
    struct string_options options;
    if (!string_options_parse(call, 2, OPTION_DEADLINE | OPTION_PERSIST, &options))
        return;

    struct entry entry;
    enum key_state state = call_read_as(call, key, TYPE_STRING, &entry);
    if (state == KEY_MISSING)
        reply_null(call->reply);
    int64_t deadline_ms;
    if (state != KEY_FOUND || !string_options_deadline(call, &options, &deadline_ms))
        return;
    reply_string(call->reply, &entry);

    if (!options.given || !call_write(call, key, &entry))
        return;
    if (options.given & OPTION_PERSIST)
        deadline_remove(call, key, &entry);
    else
        deadline_apply(call, key, &entry, deadline_ms);
}

/* Returns whether the key existed. */
static bool delete_key(struct call *call, struct slice key)
{
    struct entry entry;
    if (!call_write(call, key, &entry))
        return false;
    call_delete_and_report(call, key, &entry);
    call_journal(call, (struct slice[]){SLICE("DEL"), key}, 2);
    return true;
}

static void cmd_getdel(struct call *call)
{
    struct entry entry;
    if (string_read_and_reply(call, call->argv[1], &entry) == KEY_FOUND)
        delete_key(call, call->argv[1]);
}

static void delete_on_condition(struct call *call, struct slice key, struct condition condition)
{
    struct entry entry;
    if (!call_read(call, key, &entry))
        reply_integer(call->reply, 0);
    else if (entry_type(&entry) != TYPE_STRING)
        reply_error(call->reply, "ERR Key should be of string type if conditions are specified");
    else if (condition.kind == IF_NOTHING)
        reply_error(call->reply, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    else if (condition_is_valid(call, condition))
        reply_integer(call->reply, condition_holds(condition, string_bytes(&entry)) && delete_key(call, key));
}

static void cmd_delex(struct call *call)
{
    const struct slice *argv = call->argv;
    if (call->argc == 2)
        reply_integer(call->reply, delete_key(call, argv[1]));
    else if (call->argc == 4)
        delete_on_condition(call, argv[1], (struct condition){condition_named(argv[2]), argv[3]});
    else
        reply_wrong_arity(call->reply, call->command);
}

static void find_delex_key(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    bool reads = argc > 2 && condition_named(argv[2]) != IF_NOTHING;
    visit(context, 1, (reads ? KEY_RW : KEY_RM) | KEY_DELETE);
}

static const struct command get_rows[] = {
    {"get", cmd_get, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.0.0", .syntax = "key", .summary = "Returns a string."},
    {"mget", cmd_mget, .arity = -2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_RANGE(1, -1, 1, KEY_READ)}, .split = SPLIT_ARRAY, .since = "1.0.0",
     .syntax = "key [key ...]", .summary = "Returns several strings as they were at one instant.",
     .tips = "request_policy:multi_shard"},
    {"strlen", cmd_strlen, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "2.2.0", .syntax = "key",
     .summary = "Counts the bytes of a string."},
    {"digest", cmd_digest, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "8.4.0", .syntax = "key",
     .summary = "Returns a string's XXH3 hash, for IFDEQ and IFDNE."},
    {"getex", cmd_getex, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "6.2.0",
     .syntax = "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | "
               "PERSIST]",
     .summary = "Returns a string, and sets or clears its deadline."},
    {"getdel", cmd_getdel, .arity = 2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "6.2.0", .syntax = "key",
     .summary = "Returns a string and removes its key."},
    {"delex", cmd_delex, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE | KEY_VARIABLE_FLAGS)}, .find_keys = find_delex_key,
     .since = "8.4.0", .syntax = "key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]",
     .summary = "Removes a key if its value meets a condition."},
};

COMMAND_FAMILY("string", get_rows)
