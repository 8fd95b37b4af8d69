/* The commands that replace whole strings: SET and its older forms, and MSET's family. */
#include <limits.h>

#include "server/call_notify.h"
#include "server/commands/string/access.h"
#include "server/commands/string/options.h"

static inline void overwrite(struct call *call, struct slice key, struct slice value)
{
    struct entry entry;
    bool found = call_write(call, key, &entry);
    string_store(call, key, found, value, NO_DEADLINE, &entry);
    call_changed(call, key, EVENT_STRING, "set");
}

enum verdict { VERDICT_WRITE, VERDICT_SKIP, VERDICT_ERROR };

/* `entry` is nullptr for a missing key. */
static enum verdict judge(struct call *call, const struct string_options *options, const struct entry *entry)
{
    if (options->given & (entry ? OPTION_NX : OPTION_XX))
        return VERDICT_SKIP;
    if (likely(!(options->given & OPTION_CONDITION)))
        return VERDICT_WRITE;
    if (!entry)
        return condition_holds_for_missing_key(options->condition) ? VERDICT_WRITE : VERDICT_SKIP;
    if (entry_type(entry) != TYPE_STRING) {
        reply_error(call->reply, ERR_WRONG_TYPE);
        return VERDICT_ERROR;
    }
    if (!condition_is_valid(call, options->condition))
        return VERDICT_ERROR;
    return condition_holds(options->condition, string_bytes(entry)) ? VERDICT_WRITE : VERDICT_SKIP;
}

static void set_with_options(struct call *call, struct slice value, const struct string_options *options)
{
    struct slice key = call->argv[1];
    int64_t deadline_ms;
    if (!string_options_deadline(call, options, &deadline_ms))
        return;

    struct entry entry;
    bool wants_old = options->given & OPTION_GET;
    if (wants_old && call_read_as(call, key, TYPE_STRING, &entry) == KEY_WRONG_TYPE)
        return;
    bool found = call_write(call, key, &entry);
    enum verdict verdict = judge(call, options, found ? &entry : nullptr);
    if (verdict == VERDICT_ERROR)
        return;

    if (wants_old && found)
        reply_string(call->reply, &entry);
    else if (wants_old || verdict == VERDICT_SKIP)
        reply_null(call->reply);
    else
        reply_ok(call->reply);
    if (verdict == VERDICT_SKIP)
        return;

    if (unlikely(deadline_has_passed(call, deadline_ms))) {
        if (found)
            deadline_apply(call, key, &entry, deadline_ms);
        return;
    }
    if (found && options->given & OPTION_KEEPTTL)
        deadline_ms = entry_deadline(&entry);
    string_store(call, key, found, value, deadline_ms, &entry);
    call_changed(call, key, EVENT_STRING, "set");
    if (options->given & OPTION_DEADLINE)
        call_notify(call, key, EVENT_GENERIC, "expire");
    string_journal(call, key, &entry);
}

static void cmd_set(struct call *call)
{
    if (call->argc == 3) {
        overwrite(call, call->argv[1], call->argv[2]);
        reply_ok(call->reply);
        return;
    }
    struct string_options options;
    if (string_options_parse(call, 3, ~(unsigned)OPTION_PERSIST, &options))
        set_with_options(call, call->argv[2], &options);
}

/* Without GET, SET does not reveal the old value. */
static void find_set_key(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    bool reads = false;
    for (int i = 3; i < argc; i++)
        reads |= slice_is(argv[i], "get");
    visit(context, 1, reads ? KEY_RW | KEY_ACCESS | KEY_UPDATE : KEY_OW | KEY_UPDATE);
}

static void set_expiring(struct call *call, enum deadline_unit unit)
{
    struct string_options options = {.given = OPTION_DEADLINE, .unit = unit, .amount = call->argv[2]};
    set_with_options(call, call->argv[3], &options);
}

static void cmd_setex(struct call *call)
{
    set_expiring(call, DEADLINE_EX);
}

static void cmd_psetex(struct call *call)
{
    set_expiring(call, DEADLINE_PX);
}

static void cmd_getset(struct call *call)
{
    set_with_options(call, call->argv[2], &(struct string_options){.given = OPTION_GET});
}

static void cmd_setnx(struct call *call)
{
    struct slice key = call->argv[1];
    struct entry entry;
    bool found = call_write(call, key, &entry);
    if (!found) {
        string_store(call, key, false, call->argv[2], NO_DEADLINE, &entry);
        call_changed(call, key, EVENT_STRING, "set");
    }
    reply_integer(call->reply, !found);
}

static bool has_whole_pairs(struct call *call)
{
    if (call->argc % 2 == 0)
        reply_wrong_arity(call->reply, call->command);
    return call->argc % 2 == 1;
}

/* Whether each key of the pairs from argument `first` up to `end` exists, or is missing, as asked. */
static bool all_keys_are(struct call *call, int first, int end, bool existing)
{
    struct entry entry;
    for (int i = first; i < end; i += 2) {
        if (call_write(call, call->argv[i], &entry) != existing)
            return false;
    }
    return true;
}

static void overwrite_pairs(struct call *call)
{
    for (int i = 1; i < call->argc; i += 2)
        overwrite(call, call->argv[i], call->argv[i + 1]);
}

static void cmd_mset(struct call *call)
{
    if (!has_whole_pairs(call))
        return;
    overwrite_pairs(call);
    reply_ok(call->reply);
}

static void cmd_msetnx(struct call *call)
{
    if (!has_whole_pairs(call))
        return;
    bool all_missing = all_keys_are(call, 1, call->argc, false);
    if (all_missing)
        overwrite_pairs(call);
    reply_integer(call->reply, all_missing);
}

static void cmd_msetex(struct call *call)
{
    int64_t pairs;
    if (!arg_integer_between(call, call->argv[1], 1, INT_MAX, &pairs, "ERR invalid numkeys value"))
        return;
    if (pairs > (call->argc - 2) / 2) {
        reply_error(call->reply, "ERR wrong number of key-value pairs");
        return;
    }
    int end = 2 + 2 * (int)pairs;
    struct string_options options;
    int64_t deadline_ms;
    if (!string_options_parse(call, end, OPTION_NX | OPTION_XX | OPTION_KEEPTTL | OPTION_DEADLINE,
                              &options) ||
        !string_options_deadline(call, &options, &deadline_ms))
        return;
    if (options.given & (OPTION_NX | OPTION_XX) && !all_keys_are(call, 2, end, options.given & OPTION_XX)) {
        reply_integer(call->reply, 0);
        return;
    }

    /* Unlike SET, it stores keys whose deadline has passed, and announces the deadline first. */
    for (int i = 2; i < end; i += 2) {
        struct slice key = call->argv[i];
        struct entry entry;
        bool found = call_write(call, key, &entry);
        bool keeps = found && options.given & OPTION_KEEPTTL;
        string_store(call, key, found, call->argv[i + 1], keeps ? entry_deadline(&entry) : deadline_ms,
                     &entry);
        if (options.given & OPTION_DEADLINE)
            call_notify(call, key, EVENT_GENERIC, "expire");
        call_changed(call, key, EVENT_STRING, "set");
        string_journal(call, key, &entry);
    }
    reply_integer(call->reply, 1);
}

static const struct command set_rows[] = {
    {"set", cmd_set, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS)}, .find_keys = find_set_key,
     .since = "1.0.0",
     .syntax =
         "key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET] "
         "[EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
     .summary = "Stores a string under a key, in place of a value of any type.",
     .differs = "With GET, a digest of the wrong length gets one reply, the error; Redis sends two."},
    {"setex", cmd_setex, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE)}, .since = "2.0.0", .syntax = "key seconds value",
     .summary = "Stores a string that lasts for some seconds."},
    {"psetex", cmd_psetex, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE)}, .since = "2.6.0", .syntax = "key milliseconds value",
     .summary = "Stores a string that lasts for some milliseconds."},
    {"getset", cmd_getset, .arity = 3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "1.0.0", .syntax = "key value",
     .summary = "Stores a string and returns the one that it replaced."},
    {"setnx", cmd_setnx, .arity = 3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_OW | KEY_INSERT)}, .since = "1.0.0", .syntax = "key value",
     .summary = "Stores a string unless the key exists."},
    {"mset", cmd_mset, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .keys = {KEY_RANGE(1, -1, 2, KEY_OW | KEY_UPDATE)}, .split = SPLIT_STATUS, .since = "1.0.1",
     .syntax = "key value [key value ...]", .summary = "Stores several strings at once.",
     .tips = "request_policy:multi_shard response_policy:all_succeeded"},
    {"msetnx", cmd_msetnx, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .keys = {KEY_RANGE(1, -1, 2, KEY_OW | KEY_INSERT)}, .since = "1.0.1",
     .syntax = "key value [key value ...]", .summary = "Stores several strings, or none if any key exists."},
    {"msetex", cmd_msetex, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
     .keys = {KEY_COUNTED(1, 2, KEY_OW | KEY_UPDATE)}, .since = "8.4.0",
     .syntax =
         "numkeys key value [key value ...] [NX | XX] "
         "[EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
     .summary = "Stores several strings at once, all with one deadline.",
     .tips = "request_policy:multi_shard response_policy:all_succeeded"},
};

COMMAND_FAMILY("string", set_rows)
