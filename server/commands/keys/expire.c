/* The commands that set, read and clear a key's deadline. */
#include "server/args.h"
#include "server/commands/deadline.h"

enum expire_condition { IF_LASTING = 1 << 0, IF_EXPIRING = 1 << 1, IF_LATER = 1 << 2, IF_EARLIER = 1 << 3 };

static bool parse_conditions(struct call *call, unsigned *conditions)
{
    *conditions = 0;
    for (int i = 3; i < call->argc; i++) {
        struct slice word = call->argv[i];
        if (slice_is(word, "nx")) {
            *conditions |= IF_LASTING;
        } else if (slice_is(word, "xx")) {
            *conditions |= IF_EXPIRING;
        } else if (slice_is(word, "gt")) {
            *conditions |= IF_LATER;
        } else if (slice_is(word, "lt")) {
            *conditions |= IF_EARLIER;
        } else {
            reply_errorf(call->reply, "ERR Unsupported option %.*s", SLICE_ARGS(word));
            return false;
        }
    }
    if (*conditions & IF_LASTING && *conditions != IF_LASTING) {
        reply_error(call->reply, "ERR NX and XX, GT or LT options at the same time are not compatible");
        return false;
    }
    if (*conditions & IF_LATER && *conditions & IF_EARLIER) {
        reply_error(call->reply, "ERR GT and LT options at the same time are not compatible");
        return false;
    }
    return true;
}

static bool conditions_hold(unsigned conditions, int64_t present_ms, int64_t wanted_ms)
{
    unsigned holding = present_ms == NO_DEADLINE ? IF_LASTING : IF_EXPIRING;
    if (wanted_ms != present_ms)
        holding |= wanted_ms > present_ms ? IF_LATER : IF_EARLIER;
    return (conditions & ~holding) == 0;
}

static void expire(struct call *call, enum deadline_unit unit)
{
    struct slice key = call->argv[1];
    unsigned conditions;
    int64_t amount, deadline_ms;
    if (!parse_conditions(call, &conditions) || !arg_integer(call, call->argv[2], &amount, nullptr))
        return;
    if (!deadline_from(unit, amount, call->now_ms, &deadline_ms)) {
        deadline_reply_invalid(call);
        return;
    }
    struct entry entry;
    bool applies =
        call_write(call, key, &entry) && conditions_hold(conditions, entry_deadline(&entry), deadline_ms);
    if (applies)
        deadline_apply(call, key, &entry, deadline_ms);
    reply_integer(call->reply, applies);
}

static void cmd_expire(struct call *call)
{
    expire(call, DEADLINE_EX);
}

static void cmd_pexpire(struct call *call)
{
    expire(call, DEADLINE_PX);
}

static void cmd_expireat(struct call *call)
{
    expire(call, DEADLINE_EXAT);
}

static void cmd_pexpireat(struct call *call)
{
    expire(call, DEADLINE_PXAT);
}

static void cmd_persist(struct call *call)
{
    struct slice key = call->argv[1];
    struct entry entry;
    reply_integer(call->reply, call_write(call, key, &entry) && deadline_remove(call, key, &entry));
}

/* Replies with the time from `since_ms` to the deadline, rounded to the nearest unit. */
static inline void reply_deadline(struct call *call, int64_t since_ms, uint64_t unit_ms)
{
    struct entry entry;
    if (!call_inspect(call, call->argv[1], &entry)) {
        reply_integer(call->reply, -2);
        return;
    }
    int64_t deadline_ms = entry_deadline(&entry);
    if (deadline_ms == NO_DEADLINE) {
        reply_integer(call->reply, -1);
        return;
    }
    if (deadline_ms == DEADLINE_LATEST)
        deadline_ms = INT64_MAX;
    uint64_t left_ms = deadline_ms > since_ms ? (uint64_t)(deadline_ms - since_ms) : 0;
    reply_integer(call->reply, (int64_t)((left_ms + unit_ms / 2) / unit_ms));
}

static void cmd_ttl(struct call *call)
{
    reply_deadline(call, call->now_ms, 1000);
}

static void cmd_pttl(struct call *call)
{
    reply_deadline(call, call->now_ms, 1);
}

static void cmd_expiretime(struct call *call)
{
    reply_deadline(call, 0, 1000);
}

static void cmd_pexpiretime(struct call *call)
{
    reply_deadline(call, 0, 1);
}

#define WRITES_DEADLINE \
    .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}
#define READS_DEADLINE                                                                                \
    .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE, .keys = {KEY_AT(1, KEY_READ)}, \
    .syntax = "key"

static const struct command expire_rows[] = {
    {"expire", cmd_expire, .arity = -3, WRITES_DEADLINE, .since = "1.0.0",
     .syntax = "key seconds [NX | XX | GT | LT]", .summary = "Makes a key expire in some seconds."},
    {"pexpire", cmd_pexpire, .arity = -3, WRITES_DEADLINE, .since = "2.6.0",
     .syntax = "key milliseconds [NX | XX | GT | LT]", .summary = "Makes a key expire in some milliseconds."},
    {"expireat", cmd_expireat, .arity = -3, WRITES_DEADLINE, .since = "1.2.0",
     .syntax = "key unix-time-seconds [NX | XX | GT | LT]",
     .summary = "Makes a key expire at a Unix time in seconds."},
    {"pexpireat", cmd_pexpireat, .arity = -3, WRITES_DEADLINE, .since = "2.6.0",
     .syntax = "key unix-time-milliseconds [NX | XX | GT | LT]",
     .summary = "Makes a key expire at a Unix time in milliseconds.",
     .differs = "The times 2^63 - 2 and 2^63 - 1 are the same deadline, which reads back as the latter."},
    {"persist", cmd_persist, .arity = 2, WRITES_DEADLINE, .since = "2.2.0", .syntax = "key",
     .summary = "Clears a key's deadline."},
    {"ttl", cmd_ttl, READS_DEADLINE, .since = "1.0.0", .summary = "Returns the seconds that a key has left.",
     .tips = "nondeterministic_output"},
    {"pttl", cmd_pttl, READS_DEADLINE, .since = "2.6.0",
     .summary = "Returns the milliseconds that a key has left.", .tips = "nondeterministic_output"},
    {"expiretime", cmd_expiretime, READS_DEADLINE, .since = "7.0.0",
     .summary = "Returns a key's deadline as a Unix time in seconds."},
    {"pexpiretime", cmd_pexpiretime, READS_DEADLINE, .since = "7.0.0",
     .summary = "Returns a key's deadline as a Unix time in milliseconds."},
};

COMMAND_FAMILY("generic", expire_rows)
