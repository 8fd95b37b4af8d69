/* The commands that delete a key of any type, or ask about it. */
#include "server/args.h"
#include "storage/value.h"

/* Also UNLINK: a large value is always freed in slices, after its key has gone. */
static void cmd_del(struct call *call)
{
    int64_t deleted = 0;
    for (int i = 1; i < call->argc; i++) {
        struct entry entry;
        if (call_write(call, call->argv[i], &entry)) {
            call_delete_and_report(call, call->argv[i], &entry);
            deleted++;
        }
    }
    reply_integer(call->reply, deleted);
}

static inline void count_found(struct call *call, bool (*find)(struct call *, struct slice, struct entry *))
{
    int64_t found = 0;
    struct entry entry;
    for (int i = 1; i < call->argc; i++)
        found += find(call, call->argv[i], &entry);
    reply_integer(call->reply, found);
}

static void cmd_exists(struct call *call)
{
    count_found(call, call_inspect);
}

/* The one command that counts as an access even under CLIENT NO-TOUCH. */
static void cmd_touch(struct call *call)
{
    uint32_t no_touch = call->flags & CALL_NO_TOUCH;
    call->flags &= ~no_touch;
    count_found(call, call_read);
    call->flags |= no_touch;
}

static void cmd_type(struct call *call)
{
    struct entry entry;
    bool found = call_inspect(call, call->argv[1], &entry);
    reply_status(call->reply, found ? value_ops[entry_type(&entry)]->name : "none");
}

static void cmd_object_encoding(struct call *call)
{
    struct entry entry;
    if (call_inspect_quietly(call, call->argv[2], &entry))
        reply_text(call->reply, value_ops[entry_type(&entry)]->encoding(&entry));
    else
        reply_null(call->reply);
}

/* As in Redis 8, where a value and its key are one object that no other key shares. */
static void cmd_object_refcount(struct call *call)
{
    struct entry entry;
    if (call_inspect_quietly(call, call->argv[2], &entry))
        reply_integer(call->reply, 1);
    else
        reply_null(call->reply);
}

static void cmd_object_help(struct call *call)
{
    static const char *const lines[] = {
        "ENCODING <key>", "    Name the form in which the key's value is kept.",
        "FREQ <key>",     "    Give the logarithmic count of the key's uses, under an LFU policy.",
        "IDLETIME <key>", "    Count the seconds since the key was last used.",
        "REFCOUNT <key>", "    Count the keys that refer to the value, which is always 1.",
        nullptr,
    };
    reply_help(call->reply, "OBJECT", lines);
}

#define SUMMED_OVER_KEYS                           \
    .split = SPLIT_SUM, .syntax = "key [key ...]", \
    .tips = "request_policy:multi_shard response_policy:agg_sum"

static const struct command key_rows[] = {
    {"del", cmd_del, .arity = -2, .flags = CMD_WRITE, .acl = ACL_KEYSPACE,
     .keys = {KEY_RANGE(1, -1, 1, KEY_RM | KEY_DELETE)}, SUMMED_OVER_KEYS, .since = "1.0.0",
     .summary = "Removes keys.", .differs = "A large value is freed in the background, as with UNLINK."},
    {"unlink", cmd_del, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE,
     .keys = {KEY_RANGE(1, -1, 1, KEY_RM | KEY_DELETE)}, SUMMED_OVER_KEYS, .since = "4.0.0",
     .summary = "Removes keys, and frees large values in the background."},
    {"exists", cmd_exists, .arity = -2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE,
     .keys = {KEY_RANGE(1, -1, 1, KEY_RO)}, SUMMED_OVER_KEYS, .since = "1.0.0",
     .summary = "Counts how many of the keys exist."},
    {"touch", cmd_touch, .arity = -2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE,
     .keys = {KEY_RANGE(1, -1, 1, KEY_RO)}, SUMMED_OVER_KEYS, .since = "3.2.1",
     .summary = "Marks keys as just used, and counts those that exist."},
    {"type", cmd_type, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "1.0.0", .syntax = "key",
     .summary = "Names the type of a key's value."},
    {"object", .arity = -2, .since = "2.2.3", .summary = "Subcommands that tell how a value is stored."},
    {"object|encoding", cmd_object_encoding, .arity = 3, .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(2, KEY_RO)}, .since = "2.2.3", .syntax = "key",
     .summary = "Names the form in which a value is kept, in Redis's terms.",
     .tips = "nondeterministic_output"},
    {"object|refcount", cmd_object_refcount, .arity = 3, .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(2, KEY_RO)}, .since = "2.2.3", .syntax = "key",
     .summary = "Counts the keys that refer to a value.", .tips = "nondeterministic_output"},
    {"object|help", cmd_object_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .acl = ACL_KEYSPACE,
     .since = "6.2.0", .summary = "Lists the subcommands of OBJECT."},
};

COMMAND_FAMILY("generic", key_rows)
