/* The commands that tell what one key costs, and how much it is used. None counts as an access. */
#include "server/admin/help.h"
#include "server/args.h"
#include "server/memory/access.h"

#define AFTER_A_SWITCH                                                                                      \
    " Please note that when switching between policies at runtime LRU and LFU data will take some time to " \
    "adjust."

/* MEMORY USAGE key [SAMPLES count]. Values keep their own totals, so there is nothing to sample. */
static void cmd_memory_usage(struct call *call)
{
    for (int i = 3; i < call->argc; i += 2) {
        int64_t samples = -1;
        bool is_option = slice_is(call->argv[i], "samples") && i + 1 < call->argc;
        if (is_option && !arg_integer(call, call->argv[i + 1], &samples, nullptr))
            return;
        if (samples < 0) {
            reply_error(call->reply, ERR_SYNTAX);
            return;
        }
    }
    struct entry entry;
    if (call_peek(call, call->argv[2], &entry))
        reply_integer(call->reply, (int64_t)entry_bytes(&entry));
    else
        reply_null(call->reply);
}

static void cmd_object_idletime(struct call *call)
{
    struct entry entry;
    if (!call_inspect_quietly(call, call->argv[2], &entry))
        reply_null(call->reply);
    else if (access_mode == ACCESS_FREQUENCY)
        reply_error(call->reply,
                    "ERR An LFU maxmemory policy is selected, idle time not tracked." AFTER_A_SWITCH);
    else
        reply_integer(call->reply, access_idle_ms(&entry, call->now_ms) / 1000);
}

static void cmd_object_freq(struct call *call)
{
    struct entry entry;
    if (!call_inspect_quietly(call, call->argv[2], &entry))
        reply_null(call->reply);
    else if (access_mode != ACCESS_FREQUENCY)
        reply_error(
            call->reply,
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked." AFTER_A_SWITCH);
    else
        reply_integer(call->reply, access_frequency(&entry, call->now_ms));
}

static const struct command memory_key_rows[] = {
    {"memory", .arity = -2, .since = "4.0.0", .summary = "Subcommands that tell where memory goes."},
    {"memory|usage", cmd_memory_usage, .arity = -3, .flags = CMD_READONLY, .keys = {KEY_AT(2, KEY_RO)},
     .since = "4.0.0", .syntax = "key [SAMPLES count]", .summary = "Counts the bytes of a key and its value.",
     .differs = "The whole value is always counted, so SAMPLES changes nothing."},
    {"memory|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "4.0.0",
     .summary = "Lists the subcommands of MEMORY."},
};

COMMAND_FAMILY("server", memory_key_rows)

static const struct command object_access_rows[] = {
    {"object|idletime", cmd_object_idletime, .arity = 3, .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(2, KEY_RO)}, .since = "2.2.3", .syntax = "key", .tips = "nondeterministic_output",
     .summary = "Counts the seconds since a key was last used.",
     .differs = "The count starts again after 96 days, not 194."},
    {"object|freq", cmd_object_freq, .arity = 3, .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(2, KEY_RO)}, .since = "4.0.0", .syntax = "key", .tips = "nondeterministic_output",
     .summary = "Gives the logarithmic count of a key's uses, under an LFU policy."},
};

COMMAND_FAMILY("generic", object_access_rows)
