/* FCALL and FUNCTION. */
#include "server/admin/help.h"
#include "server/args.h"
#include "server/scripting/libraries.h"
#include "server/scripting/run.h"
#include "storage/base/glob.h"
#include "storage/rdb/payload.h"

static uint32_t fcall_flags(const struct slice *argv, [[maybe_unused]] int argc)
{
    const struct function *function = libraries_find_function(argv[1]);
    return script_flags_for_command(function ? function->flags : SCRIPT_UNDECLARED);
}

/* FCALL function numkeys [key ...] [arg ...] */
static void cmd_fcall(struct call *call)
{
    const struct function *function = libraries_find_function(call->argv[1]);
    int64_t key_count;
    if (!function)
        reply_error(call->reply, "ERR Function not found");
    else if (arg_integer(call, call->argv[2], &key_count, "ERR Bad number of keys provided") &&
             script_run_check_key_count(call, key_count))
        function_call(function, call, (int)key_count);
}

/* Frees the message. */
static void reply_failure(struct reply *reply, struct buffer *message)
{
    reply_errorf(reply, "ERR %.*s", SLICE_ARGS(buffer_slice(message)));
    buffer_free(message);
}

/* FUNCTION LOAD [REPLACE] code */
static void cmd_function_load(struct call *call)
{
    for (int i = 2; i < call->argc - 1; i++) {
        if (!slice_is(call->argv[i], "replace")) {
            reply_errorf(call->reply, "ERR Unknown option given: %.*s", SLICE_ARGS(call->argv[i]));
            return;
        }
    }
    struct buffer error = {};
    const struct library *library = libraries_load(call->argv[call->argc - 1], call->argc > 3, &error);
    if (!library) {
        reply_failure(call->reply, &error);
        return;
    }
    call_changed_server(call);
    reply_text(call->reply, library->name);
}

/* FUNCTION DELETE library-name */
static void cmd_function_delete(struct call *call)
{
    if (!libraries_delete(call->argv[2])) {
        reply_error(call->reply, "ERR Library not found");
        return;
    }
    call_changed_server(call);
    reply_ok(call->reply);
}

/* FUNCTION FLUSH [ASYNC | SYNC] */
static void cmd_function_flush(struct call *call)
{
    if (call->argc > 3) {
        reply_subcommand_syntax(call);
    } else if (call->argc == 3 && !slice_is(call->argv[2], "sync") && !slice_is(call->argv[2], "async")) {
        reply_error(call->reply, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    } else {
        libraries_flush();
        call_changed_server(call);
        reply_ok(call->reply);
    }
}

/* FUNCTION DUMP */
static void cmd_function_dump(struct call *call)
{
    struct buffer payload = {};
    libraries_write_records(&payload);
    payload_seal(&payload);
    reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
}

static bool arg_restore_policy(struct call *call, enum restore_policy *policy)
{
    if (call->argc > 4) {
        reply_subcommand_syntax(call);
        return false;
    }
    if (call->argc == 3 || slice_is(call->argv[3], "append")) {
        *policy = RESTORE_APPEND;
    } else if (slice_is(call->argv[3], "replace")) {
        *policy = RESTORE_REPLACE;
    } else if (slice_is(call->argv[3], "flush")) {
        *policy = RESTORE_FLUSH;
    } else {
        reply_error(call->reply,
                    "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
        return false;
    }
    return true;
}

/* FUNCTION RESTORE payload [FLUSH | APPEND | REPLACE] */
static void cmd_function_restore(struct call *call)
{
    enum restore_policy policy;
    if (!arg_restore_policy(call, &policy))
        return;
    struct slice records;
    struct buffer error = {};
    if (!payload_open(call->argv[2], &records)) {
        reply_error(call->reply, "ERR DUMP payload version or checksum are wrong");
    } else if (!libraries_restore(records, policy, &error)) {
        reply_failure(call->reply, &error);
    } else {
        call_changed_server(call);
        reply_ok(call->reply);
    }
}

static void reply_function(struct reply *reply, const struct function *function)
{
    reply_map(reply, 3);
    reply_text(reply, "name");
    reply_text(reply, function->name);
    reply_text(reply, "description");
    if (function->description)
        reply_blob(reply, function->description);
    else
        reply_null(reply);
    reply_text(reply, "flags");
    script_flags_reply(reply, function->flags);
}

static void reply_library(struct reply *reply, const struct library *library, bool with_code)
{
    reply_map(reply, with_code ? 4 : 3);
    reply_text(reply, "library_name");
    reply_text(reply, library->name);
    reply_text(reply, "engine");
    reply_text(reply, "LUA");
    reply_text(reply, "functions");
    reply_array(reply, map_count(&library->functions));
    for (struct map_item item = {}; map_next(&library->functions, &item);)
        reply_function(reply, item.value);
    if (with_code) {
        reply_text(reply, "library_code");
        reply_blob(reply, library->code);
    }
}

/* FUNCTION LIST [LIBRARYNAME pattern] [WITHCODE] */
static void cmd_function_list(struct call *call)
{
    const struct slice *pattern = nullptr;
    bool with_code = false;
    for (int i = 2; i < call->argc; i++) {
        if (!with_code && slice_is(call->argv[i], "withcode")) {
            with_code = true;
        } else if (pattern || !slice_is(call->argv[i], "libraryname")) {
            reply_errorf(call->reply, "ERR Unknown argument %.*s", SLICE_ARGS(call->argv[i]));
            return;
        } else if (++i < call->argc) {
            pattern = &call->argv[i];
        } else {
            reply_error(call->reply, "ERR library name argument was not given");
            return;
        }
    }

    struct output_mark opened = reply_open(call->reply);
    size_t count = 0;
    for (struct map_item item = {}; map_next(libraries_by_name(), &item);) {
        if (!pattern || glob_match_nocase(*pattern, item.name)) {
            reply_library(call->reply, item.value, with_code);
            count++;
        }
    }
    reply_close_array(call->reply, opened, count);
}

/* FUNCTION STATS */
static void cmd_function_stats(struct call *call)
{
    struct reply *reply = call->reply;
    const char *busy = watchdog_eval_busy_error();
    if (busy) {
        reply_error(reply, busy);
        return;
    }
    reply_map(reply, 2);
    reply_text(reply, "running_script");
    watchdog_describe_function(reply);
    reply_text(reply, "engines");
    reply_map(reply, 1);
    reply_text(reply, "LUA");
    reply_map(reply, 2);
    reply_text(reply, "libraries_count");
    reply_integer(reply, (int64_t)map_count(libraries_by_name()));
    reply_text(reply, "functions_count");
    reply_integer(reply, (int64_t)libraries_function_count());
}

/* FUNCTION KILL */
static void cmd_function_kill(struct call *call)
{
    watchdog_kill(call->reply, true);
}

enum {
    CALLS_FUNCTION = CMD_NOSCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS | CMD_SOLO,
    CHANGES_LIBRARIES = CMD_WRITE | CMD_NOSCRIPT | CMD_FREEZE,
};

#define TO_ALL_SHARDS "request_policy:all_shards response_policy:all_succeeded"

// clang-format off
static const struct command function_commands[] = {
    {"fcall", cmd_fcall, .arity = -3, .flags = CALLS_FUNCTION, .acl = ACL_SCRIPTING,
     .keys = {KEY_COUNTED(2, 1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .more_flags = fcall_flags,
     .since = "7.0.0", .syntax = "function numkeys [key [key ...]] [arg [arg ...]]",
     .summary = "Runs a function of a loaded library atomically.",
     .differs = "Lua differs as it does for EVAL."},
    {"fcall_ro", cmd_fcall, .arity = -3, .flags = CALLS_FUNCTION | CMD_READONLY, .acl = ACL_SCRIPTING,
     .keys = {KEY_COUNTED(2, 1, KEY_READ)},
     .since = "7.0.0", .syntax = "function numkeys [key [key ...]] [arg [arg ...]]",
     .summary = "Runs a function that has the no-writes flag."},

    {"function", .arity = -2, .since = "7.0.0", .summary = "Manages libraries of Lua functions."},
    {"function|delete", cmd_function_delete, .arity = 3, .flags = CHANGES_LIBRARIES, .acl = ACL_SCRIPTING,
     .since = "7.0.0", .syntax = "library-name", .summary = "Removes a library.", .tips = TO_ALL_SHARDS},
    {"function|dump", cmd_function_dump, .arity = 2, .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
     .since = "7.0.0", .summary = "Returns all libraries as a payload for FUNCTION RESTORE."},
    {"function|flush", cmd_function_flush, .arity = -2, .flags = CHANGES_LIBRARIES, .acl = ACL_SCRIPTING,
     .since = "7.0.0", .syntax = "[ASYNC | SYNC]", .summary = "Removes every library.", .tips = TO_ALL_SHARDS,
     .differs = "ASYNC frees the memory at once, like SYNC."},
    {"function|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .acl = ACL_SCRIPTING,
     .since = "7.0.0", .summary = "Lists the subcommands of FUNCTION."},
    {"function|kill", cmd_function_kill, .arity = 2, .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY,
     .acl = ACL_SCRIPTING, .since = "7.0.0", .summary = "Ends a slow function that has not written.",
     .tips = "request_policy:all_shards response_policy:one_succeeded",
     .differs = "Before a function passes busy-reply-threshold, the answer may be NOTBUSY at once."},
    {"function|list", cmd_function_list, .arity = -2, .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
     .since = "7.0.0", .syntax = "[LIBRARYNAME library-name-pattern] [WITHCODE]",
     .summary = "Describes the loaded libraries.", .tips = "nondeterministic_output_order"},
    {"function|load", cmd_function_load, .arity = -3, .flags = CHANGES_LIBRARIES | CMD_DENYOOM,
     .acl = ACL_SCRIPTING, .since = "7.0.0", .syntax = "[REPLACE] function-code",
     .summary = "Adds a library of functions.", .tips = TO_ALL_SHARDS},
    {"function|restore", cmd_function_restore, .arity = -3, .flags = CHANGES_LIBRARIES | CMD_DENYOOM,
     .acl = ACL_SCRIPTING, .since = "7.0.0", .syntax = "serialized-value [FLUSH | APPEND | REPLACE]",
     .summary = "Adds the libraries in a payload from FUNCTION DUMP.", .tips = TO_ALL_SHARDS},
    {"function|stats", cmd_function_stats, .arity = 2, .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY,
     .acl = ACL_SCRIPTING, .since = "7.0.0", .summary = "Describes the running function, and counts all.",
     .tips = "nondeterministic_output request_policy:all_shards response_policy:special"},
};
// clang-format on

COMMAND_FAMILY("scripting", function_commands)
