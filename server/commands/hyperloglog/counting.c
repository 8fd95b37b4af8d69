/* PFADD, PFCOUNT and PFMERGE. */
#include "server/commands/hyperloglog/access.h"

/* After KEY_MISSING, the key has been created. */
static enum key_state write_or_create_hll(struct call *call, struct slice key, struct entry *entry)
{
    enum key_state state = write_hll(call, key, entry);
    if (state == KEY_MISSING) {
        call_create(call, key, TYPE_STRING, entry);
        hll_init(entry);
    }
    return state;
}

static void cmd_pfadd(struct call *call)
{
    struct slice key = call->argv[1];
    struct entry entry;
    enum key_state state = write_or_create_hll(call, key, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    entry_set_form(&entry, STRING_EDITED);

    size_t changes = state == KEY_MISSING;
    for (int i = 2; i < call->argc; i++) {
        enum hll_result result = hll_add(&entry, call->argv[i]);
        if (result == HLL_DAMAGED) {
            /* As in Redis, the elements before this one stay, and there is no event. */
            if (changes > 0) {
                call_changed(call, key, EVENT_STRING, nullptr);
                call_journal(call, call->argv, i);
            }
            reply_error(call->reply, ERR_DAMAGED);
            return;
        }
        changes += result == HLL_CHANGED;
    }
    if (changes > 0)
        call_changed_many(call, key, EVENT_STRING, "pfadd", changes);
    reply_integer(call->reply, changes > 0);
}

/* Merges every key among the arguments. False after an error reply. */
static bool read_union(struct call *call, struct hll_registers *registers, bool *any_dense)
{
    *registers = (struct hll_registers){};
    *any_dense = false;
    for (int i = 1; i < call->argc; i++) {
        struct entry entry;
        enum key_state state = read_hll(call, call->argv[i], &entry);
        if (state == KEY_WRONG_TYPE)
            return false;
        if (state == KEY_MISSING)
            continue;
        if (!hll_merge_into(registers, string_bytes(&entry))) {
            reply_error(call->reply, ERR_DAMAGED);
            return false;
        }
        *any_dense |= hll_is_dense(string_bytes(&entry));
    }
    return true;
}

/* Refreshing the cached estimate changes the string, so this read can be a write. */
static void count_one(struct call *call, struct slice key)
{
    struct entry entry;
    enum key_state state = read_hll(call, key, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    uint64_t estimate = 0;
    if (state == KEY_FOUND && !hll_cached_estimate(string_bytes(&entry), &estimate)) {
        if (!hll_estimate(string_bytes(&entry), &estimate)) {
            reply_error(call->reply, ERR_DAMAGED);
            return;
        }
        CHECK(call_write(call, key, &entry));
        hll_cache_estimate(&entry, estimate);
        call_changed(call, key, EVENT_STRING, nullptr);
    }
    reply_integer(call->reply, (int64_t)estimate);
}

static void cmd_pfcount(struct call *call)
{
    struct hll_registers registers;
    bool any_dense;
    if (call->argc == 2)
        count_one(call, call->argv[1]);
    else if (read_union(call, &registers, &any_dense))
        reply_integer(call->reply, (int64_t)hll_estimate_registers(&registers));
}

static void cmd_pfmerge(struct call *call)
{
    struct hll_registers registers;
    bool any_dense;
    if (!read_union(call, &registers, &any_dense))
        return;

    /* The destination is part of the union, so it has passed every check. */
    struct slice key = call->argv[1];
    struct entry entry;
    write_or_create_hll(call, key, &entry);
    CHECK(hll_raise_to(&entry, &registers, any_dense));
    call_changed(call, key, EVENT_STRING, "pfadd");
    reply_ok(call->reply);
}

#define CUT_SHORT_DIFFERS \
    "A sparse value whose last code is cut short counts as corrupt; Redis reads past its end."

static const struct command counting_rows[] = {
    {"pfadd", cmd_pfadd, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)}, .since = "2.8.9", .syntax = "key [element ...]",
     .summary = "Shows elements to a HyperLogLog, which estimates how many are distinct.",
     .differs = CUT_SHORT_DIFFERS},
    {"pfcount", cmd_pfcount, .arity = -2, .flags = CMD_READONLY | CMD_MAY_REPLICATE, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_RANGE(1, -1, 1, KEY_RW | KEY_ACCESS)}, .since = "2.8.9", .syntax = "key [key ...]",
     .summary = "Estimates the distinct elements that the HyperLogLogs have seen between them.",
     .differs = CUT_SHORT_DIFFERS},
    {"pfmerge", cmd_pfmerge, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT), KEY_RANGE(2, -1, 1, KEY_READ)}, .since = "2.8.9",
     .syntax = "destkey [sourcekey ...]", .summary = "Adds to one HyperLogLog all that others have seen.",
     .differs = CUT_SHORT_DIFFERS},
};

COMMAND_FAMILY("hyperloglog", counting_rows)
