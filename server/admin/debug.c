/* The DEBUG command: what test suites and operators use of it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "server/args.h"
#include "server/config/access.h"
#include "server/expiry.h"
#include "server/memory/access.h"
#include "server/persistence/commands.h"
#include "storage/base/glob.h"
#include "storage/base/log.h"
#include "storage/base/random.h"
#include "storage/base/real.h"
#include "storage/types/string.h"
#include "storage/value.h"

static void debug_object(struct call *call)
{
    struct entry entry;
    if (!call_peek(call, call->argv[2], &entry)) {
        reply_error(call->reply, ERR_NO_SUCH_KEY);
        return;
    }
    uint32_t idle_seconds = (uint32_t)(access_idle_ms(&entry, call->now_ms) / 1000);
    char text[256];
    snprintf(text, sizeof text,
             "Value at:%p refcount:1 encoding:%s serializedlength:%zu lru:%" PRIu32
             " lru_seconds_idle:%" PRIu32,
             (void *)entry.payload, value_ops[entry_type(&entry)]->encoding(&entry), entry_bytes(&entry),
             entry_access(&entry), idle_seconds);
    reply_status(call->reply, text);
}

static void debug_sleep(struct call *call)
{
    double seconds;
    if (double_parse(call->argv[2], &seconds) && seconds > 0 && seconds < INT32_MAX) {
        struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
        nanosleep(&left, nullptr);
    }
    reply_ok(call->reply);
}

static void debug_set_active_expire(struct call *call)
{
    int64_t on;
    expiry_in_background = int_parse(call->argv[2], &on) && on != 0;
    reply_ok(call->reply);
}

static void debug_log(struct call *call)
{
    log_write(LOG_WARNING, "DEBUG LOG: %.*s", SLICE_ARGS(call->argv[2]));
    reply_ok(call->reply);
}

static void debug_error(struct call *call)
{
    reply_errorf(call->reply, "%.*s", SLICE_ARGS(call->argv[2]));
}

static void debug_panic(struct call *)
{
    log_write(LOG_WARNING, "DEBUG PANIC was called");
    abort();
}

static void debug_stringmatch_len(struct call *call)
{
    static const char alphabet[] = "ab*?[]^-\\";
    enum { ROUNDS = 100000, LEN_MAX = 32 };
    for (int round = 0; round < ROUNDS; round++) {
        char bytes[2 * LEN_MAX];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = alphabet[random_below(sizeof alphabet - 1)];
        glob_match((struct slice){bytes, random_below(LEN_MAX)},
                   (struct slice){bytes + LEN_MAX, random_below(LEN_MAX)});
    }
    reply_status(call->reply, "Apparently Redis did not crash: test passed");
}

/* Gives a missing key the value "value:N", cut or padded with zeros to `size` unless that is zero. */
static void populate_key(struct call *call, struct slice key, int64_t number, size_t size)
{
    struct entry entry;
    if (call_peek(call, key, &entry))
        return;
    char text[sizeof "value:" + INT_TEXT_MAX];
    size_t len = (size_t)snprintf(text, sizeof text, "value:%" PRId64, number);
    call_create(call, key, TYPE_STRING, &entry);
    string_assign(&entry, (struct slice){text, size && size < len ? size : len}, STRING_WHOLE);
    if (size > len)
        string_extend(&entry, size);
    call_changed(call, key, EVENT_STRING, nullptr);
    if (call_is_journaling(call))
        call_journal(call, (struct slice[]){SLICE("SET"), key, string_bytes(&entry)}, 3);
}

static void debug_populate(struct call *call)
{
    int64_t count, size = 0;
    if (!arg_count(call, call->argv[2], &count, nullptr) ||
        (call->argc == 5 &&
         !arg_integer_between(call, call->argv[4], 0, config.proto_max_bulk_len, &size, nullptr)))
        return;
    struct buffer key = {};
    for (int64_t number = 0; number < count; number++) {
        key.len = 0;
        buffer_append(&key, call->argc > 3 ? call->argv[3] : SLICE("key"));
        buffer_printf(&key, ":%" PRId64, number);
        populate_key(call, buffer_slice(&key), number, (size_t)size);
    }
    buffer_free(&key);
    reply_ok(call->reply);
}

static bool reply_scalar_sample(struct reply *reply, struct slice type)
{
    if (slice_is(type, "string"))
        reply_text(reply, "Hello World");
    else if (slice_is(type, "integer"))
        reply_integer(reply, 12345);
    else if (slice_is(type, "double"))
        reply_double(reply, 3.141);
    else if (slice_is(type, "bignum"))
        reply_big_number(reply, SLICE("1234567999999999999999999999999999999"));
    else if (slice_is(type, "null"))
        reply_null(reply);
    else if (slice_is(type, "true") || slice_is(type, "false"))
        reply_bool(reply, slice_is(type, "true"));
    else if (slice_is(type, "verbatim"))
        reply_verbatim(reply, "txt", SLICE("This is a verbatim\nstring"));
    else
        return false;
    return true;
}

static bool reply_aggregate_sample(struct reply *reply, struct slice type)
{
    bool is_map = slice_is(type, "map");
    if (is_map)
        reply_map(reply, 3);
    else if (slice_is(type, "set"))
        reply_set(reply, 3);
    else if (slice_is(type, "array"))
        reply_array(reply, 3);
    else
        return false;
    for (int i = 0; i < 3; i++) {
        reply_integer(reply, i);
        if (is_map)
            reply_bool(reply, i == 1);
    }
    return true;
}

/* The samples are Redis's, which client libraries compare with. */
static void debug_protocol(struct call *call)
{
    struct reply *reply = call->reply;
    struct slice type = call->argv[2];
    if (slice_is(type, "attrib")) {
        if (reply->protocol == 3)
            reply_raw(reply, SLICE("|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n"));
        reply_text(reply, "Some real reply following the attribute");
    } else if (slice_is(type, "push") && reply->protocol == 2) {
        reply_error(reply, "ERR RESP2 is not supported by this command");
    } else if (slice_is(type, "push")) {
        reply_text(reply, "Some real reply following the push reply");
        reply_push(reply, 2);
        reply_text(reply, "server-cpu-usage");
        reply_integer(reply, 42);
    } else if (!reply_scalar_sample(reply, type) && !reply_aggregate_sample(reply, type)) {
        reply_error(reply, "ERR Wrong protocol type name. Please use one of the following: "
                           "string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false");
    }
}

static void debug_help(struct call *call);

static const struct {
    const char *name;
    void (*run)(struct call *call);
    int min_argc;
    int max_argc;
    const char *usage;
    const char *help;
} helpers[] = {
    {"error", debug_error, 3, 3, "ERROR <text>", "    Reply with that error."},
    {"loadaof", debug_loadaof, 2, 2, "LOADAOF", "    Replace the data with that of the append-only file."},
    {"log", debug_log, 3, 3, "LOG <message>", "    Write to the server's log."},
    {"object", debug_object, 3, INT32_MAX, "OBJECT <key>", "    Show how a key is stored."},
    {"panic", debug_panic, 2, 2, "PANIC", "    Crash the server."},
    {"populate", debug_populate, 3, 5, "POPULATE <count> [<prefix> [<size>]]",
     "    Create the strings key:0, key:1 and so on, where they are missing."},
    {"protocol", debug_protocol, 3, 3, "PROTOCOL <type>", "    Reply with a sample of that RESP3 type."},
    {"reload", debug_reload, 2, 3, "RELOAD [NOSAVE]", "    Save a snapshot, and replace the data with it."},
    {"set-active-expire", debug_set_active_expire, 3, 3, "SET-ACTIVE-EXPIRE <0|1>",
     "    With 0, keys expire only when they are accessed."},
    {"sleep", debug_sleep, 3, 3, "SLEEP <seconds>", "    Stop the whole server for a while."},
    {"stringmatch-len", debug_stringmatch_len, 2, 2, "STRINGMATCH-LEN",
     "    Run the glob matcher on random input."},
    {"help", debug_help, 2, 2},
};

static void debug_help(struct call *call)
{
    const char *lines[2 * COUNT_OF(helpers)];
    for (size_t i = 0; i < COUNT_OF(helpers); i++) {
        lines[2 * i] = helpers[i].usage;
        lines[2 * i + 1] = helpers[i].help;
    }
    reply_help(call->reply, "DEBUG", lines);
}

static void cmd_debug(struct call *call)
{
    if (!access_allows(config.enable_debug_command, call->client)) {
        reply_error(
            call->reply,
            "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you "
            "can run it from a local connection, otherwise you need to set this option in the "
            "configuration file, and then restart the server.");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(helpers); i++) {
        if (slice_is(call->argv[1], helpers[i].name) && call->argc >= helpers[i].min_argc &&
            call->argc <= helpers[i].max_argc) {
            helpers[i].run(call);
            return;
        }
    }
    reply_subcommand_syntax(call);
}

static const struct command debug_commands[] = {
    {"debug", cmd_debug, .arity = -2,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FREEZE, .since = "1.0.0",
     .syntax = "subcommand [arg [arg ...]]", .summary = "Helps with testing the server.",
     .differs = "It has only the subcommands that DEBUG HELP lists. OBJECT's serializedlength is the key's "
                "size in memory."},
};

COMMAND_FAMILY("server", debug_commands)
