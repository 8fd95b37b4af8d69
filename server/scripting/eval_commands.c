/* EVAL, EVALSHA and SCRIPT.
 *
 * A script runs solo unless it is already cached, has keys, and is proved to use only those. So its first
 * EVAL is solo and caches it, and an EVALSHA that is parsed before that has run is solo too, and runs later.
 */
#include "server/admin/help.h"
#include "server/args.h"
#include "server/config.h"
#include "server/scripting/cache.h"
#include "server/scripting/run.h"

#define ERR_NO_SCRIPT "NOSCRIPT No matching script. Please use EVAL."

static uint32_t flags_to_run(enum script_naming naming, const struct slice *argv, int argc)
{
    struct script_summary script = cache_summary(naming, argv[1]);
    int64_t key_count;
    bool has_keys = int_parse(argv[2], &key_count) && key_count > 0 && key_count <= argc - 3;
    return script_flags_for_command(script.flags) |
           (has_keys && script.uses_only_declared_keys ? 0 : CMD_SOLO);
}

static uint32_t eval_flags(const struct slice *argv, int argc)
{
    return flags_to_run(BY_BODY, argv, argc);
}

static uint32_t evalsha_flags(const struct slice *argv, int argc)
{
    return flags_to_run(BY_SHA, argv, argc);
}

static uint32_t eval_ro_flags(const struct slice *argv, int argc)
{
    return eval_flags(argv, argc) & ~CMD_MAY_REPLICATE;
}

static uint32_t evalsha_ro_flags(const struct slice *argv, int argc)
{
    return evalsha_flags(argv, argc) & ~CMD_MAY_REPLICATE;
}

static bool holds_every_shard(const struct call *call)
{
    return call->held == shard_set_all((unsigned)config.shards);
}

/* Whose Lua state the call uses. Going by the first key, a script's solo first run and its later runs on that
 * key share one. */
static unsigned shard_to_run_on(const struct call *call, int64_t key_count)
{
    if (key_count == 0 || !shard_set_is_several(call->held))
        return shard_set_first(call->held);
    return shard_of_key(call->argv[3], keyed_hash(call->argv[3]), (unsigned)config.shards);
}

static void eval_new_script(struct call *call, unsigned shard, int key_count)
{
    struct script *script = script_new(call->argv[1], shard, call->reply);
    if (!script)
        return;
    /* Without every shard, the script was dropped from the cache after this command was parsed. It stays
     * out, as if it had been dropped just after the command. */
    bool caches = holds_every_shard(call);
    if (caches)
        cache_add(script, false);
    script_call(script, shard, call, key_count);
    if (!caches)
        script_free(script);
}

static void run_named(struct call *call, enum script_naming naming)
{
    int64_t key_count;
    if (!arg_integer(call, call->argv[2], &key_count, nullptr) ||
        !script_run_check_key_count(call, key_count))
        return;

    unsigned shard = shard_to_run_on(call, key_count);
    struct script *script = cache_find(naming, call->argv[1]);
    if (likely(script)) {
        cache_note_use(script);
        script_call(script, shard, call, (int)key_count);
    } else if (naming == BY_BODY) {
        eval_new_script(call, shard, (int)key_count);
    } else {
        reply_error(call->reply, ERR_NO_SCRIPT);
    }
}

/* EVAL script numkeys [key ...] [arg ...] */
static void cmd_eval(struct call *call)
{
    run_named(call, BY_BODY);
}

/* EVALSHA sha1 numkeys [key ...] [arg ...] */
static void cmd_evalsha(struct call *call)
{
    if (call->argv[1].len == SHA1_HEX_LEN)
        run_named(call, BY_SHA);
    else
        reply_error(call->reply, ERR_NO_SCRIPT);
}

/* SCRIPT LOAD script */
static void cmd_script_load(struct call *call)
{
    struct script *script = cache_find(BY_BODY, call->argv[2]);
    if (script) {
        cache_pin(script);
    } else {
        script = script_new(call->argv[2], 0, call->reply);
        if (!script)
            return;
        cache_add(script, true);
    }
    reply_bulk(call->reply, sha1_slice(&script->sha));
}

/* SCRIPT EXISTS sha1 [sha1 ...] */
static void cmd_script_exists(struct call *call)
{
    reply_array(call->reply, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++)
        reply_integer(call->reply, cache_find(BY_SHA, call->argv[i]) != nullptr);
}

/* SCRIPT SHOW sha1 */
static void cmd_script_show(struct call *call)
{
    const struct script *script = cache_find(BY_SHA, call->argv[2]);
    if (script)
        reply_bulk(call->reply, script->body);
    else
        reply_error(call->reply, ERR_NO_SCRIPT);
}

/* SCRIPT FLUSH [ASYNC | SYNC] */
static void cmd_script_flush(struct call *call)
{
    if (call->argc > 3 ||
        (call->argc == 3 && !slice_is(call->argv[2], "sync") && !slice_is(call->argv[2], "async"))) {
        reply_error(call->reply, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    cache_flush();
    reply_ok(call->reply);
}

/* SCRIPT KILL */
static void cmd_script_kill(struct call *call)
{
    watchdog_kill(call->reply, false);
}

/* SCRIPT DEBUG YES | SYNC | NO */
static void cmd_script_debug(struct call *call)
{
    if (slice_is(call->argv[2], "no"))
        reply_ok(call->reply);
    else if (slice_is(call->argv[2], "yes") || slice_is(call->argv[2], "sync"))
        reply_error(call->reply, "ERR The Lua debugger is not supported");
    else
        reply_error(call->reply, "ERR Use SCRIPT DEBUG YES/SYNC/NO");
}

enum { RUNS_SCRIPT = CMD_NOSCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS };

// clang-format off
static const struct command eval_commands[] = {
    {"eval", cmd_eval, .arity = -3, .flags = RUNS_SCRIPT, .acl = ACL_SCRIPTING,
     .keys = {KEY_COUNTED(2, 1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .more_flags = eval_flags,
     .since = "2.6.0", .syntax = "script numkeys [key [key ...]] [arg [arg ...]]",
     .summary = "Runs a Lua script atomically, and caches it.",
     .differs = "The runtime is LuaJIT's interpreter. `pairs` meets string keys in an order that varies, "
                "and cjson and cmsgpack write them in a fixed order that is not always Redis's. Vararg "
                "functions have no `arg` table. An error in a tail call through a variable may lack its "
                "line, and a few of the runtime's own errors are worded differently. `string.format` "
                "escapes control bytes differently under `%q`. "
                "`goto`, and a few arguments that Lua 5.1 refuses, are accepted. Settings of cjson "
                "and `math.randomseed` last for one run, and those of `collectgarbage` are ignored. "
                "`redis.set_repl` has no effect: every write is journaled. `server` is an alias of `redis`. "
                "A result is an error if it is nested over 1,900 deep, or is nested and larger than "
                "proto-max-bulk-len."},
    {"eval_ro", cmd_eval, .arity = -3, .flags = RUNS_SCRIPT | CMD_READONLY, .acl = ACL_SCRIPTING,
     .keys = {KEY_COUNTED(2, 1, KEY_READ)}, .more_flags = eval_ro_flags,
     .since = "7.0.0", .syntax = "script numkeys [key [key ...]] [arg [arg ...]]",
     .summary = "Runs a Lua script that may not write."},
    {"evalsha", cmd_evalsha, .arity = -3, .flags = RUNS_SCRIPT, .acl = ACL_SCRIPTING,
     .keys = {KEY_COUNTED(2, 1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .more_flags = evalsha_flags,
     .since = "2.6.0", .syntax = "sha1 numkeys [key [key ...]] [arg [arg ...]]",
     .summary = "Runs a cached Lua script atomically."},
    {"evalsha_ro", cmd_evalsha, .arity = -3, .flags = RUNS_SCRIPT | CMD_READONLY, .acl = ACL_SCRIPTING,
     .keys = {KEY_COUNTED(2, 1, KEY_READ)}, .more_flags = evalsha_ro_flags,
     .since = "7.0.0", .syntax = "sha1 numkeys [key [key ...]] [arg [arg ...]]",
     .summary = "Runs a cached Lua script that may not write."},

    {"script", .arity = -2, .since = "2.6.0", .summary = "Manages the cache of Lua scripts."},
    {"script|debug", cmd_script_debug, .arity = 3, .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
     .since = "3.2.0", .syntax = "YES | SYNC | NO", .summary = "Chooses whether scripts run in a debugger.",
     .differs = "There is no debugger: YES and SYNC are errors."},
    {"script|exists", cmd_script_exists, .arity = -3, .flags = CMD_NOSCRIPT | CMD_SOLO, .acl = ACL_SCRIPTING,
     .since = "2.6.0", .syntax = "sha1 [sha1 ...]", .summary = "Tells which scripts are cached.",
     .differs = "SCRIPT LOAD keeps a script even if EVAL cached it first. Of EVAL's scripts that were last used between the same two additions, any may be dropped first.",
     .tips = "request_policy:all_shards response_policy:agg_logical_and"},
    /* It freezes so that the connection's next EVAL is parsed afterwards, and caches its script again. */
    {"script|flush", cmd_script_flush, .arity = -2, .flags = CMD_NOSCRIPT | CMD_FREEZE, .acl = ACL_SCRIPTING,
     .since = "2.6.0", .syntax = "[ASYNC | SYNC]", .summary = "Forgets every cached script.",
     .tips = "request_policy:all_nodes response_policy:all_succeeded",
     .differs = "ASYNC frees the memory at once, like SYNC."},
    {"script|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .acl = ACL_SCRIPTING,
     .since = "5.0.0", .summary = "Lists the subcommands of SCRIPT."},
    {"script|kill", cmd_script_kill, .arity = 2, .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY, .acl = ACL_SCRIPTING,
     .since = "2.6.0", .summary = "Ends a slow script that has not written.",
     .tips = "request_policy:all_shards response_policy:one_succeeded",
     .differs = "Before a script passes busy-reply-threshold, the answer may be NOTBUSY at once."},
    {"script|load", cmd_script_load, .arity = 3, .flags = CMD_NOSCRIPT | CMD_STALE | CMD_SOLO,
     .acl = ACL_SCRIPTING, .since = "2.6.0", .syntax = "script",
     .summary = "Caches a script without running it.",
     .tips = "request_policy:all_nodes response_policy:all_succeeded"},
    {"script|show", cmd_script_show, .arity = 3, .flags = CMD_NOSCRIPT | CMD_SOLO, .acl = ACL_SCRIPTING,
     .since = "8.0.0", .syntax = "sha1", .summary = "Returns the source of a cached script.",
     .differs = "It comes from Valkey; Redis does not have it."},
};
// clang-format on

COMMAND_FAMILY("scripting", eval_commands)
