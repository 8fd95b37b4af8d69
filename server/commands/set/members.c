/* The set commands that name their members. */
#include "server/commands/set/members.h"

#include "server/commands/bulks.h"
#include "server/commands/scan.h"

void reply_members(struct reply *reply, const struct entry *set)
{
    reply_set(reply, set_count(set));
    struct bulks bulks = bulks_begin(reply, set_count(set));
    struct set_group group;
    for (set_group_start(&group); bulks.left > 0 && set_next_group(set, &group);) {
        for (unsigned i = 0; i < group.count; i++)
            bulks_add(&bulks, group.members[i]);
    }
    bulks_end(bulks);
}

static void cmd_sadd(struct call *call)
{
    struct slice key = call->argv[1];
    struct entry set;
    if (!call_write_or_create(call, key, TYPE_SET, &set))
        return;

    size_t count = (size_t)call->argc - 2;
    set_expect(&set, call->argv[2], count);
    size_t added = set_add_many(&set, call->argv + 2, count);
    if (added)
        call_changed_many(call, key, EVENT_SET, "sadd", added);
    reply_integer(call->reply, (int64_t)added);
}

static void report_removal(struct call *call, struct slice key, struct entry *set, size_t count)
{
    call_changed_many(call, key, EVENT_SET, "srem", count);
    if (set_count(set) == 0)
        call_delete_emptied(call, key, set);
}

static void cmd_srem(struct call *call)
{
    struct slice key = call->argv[1];
    struct entry set;
    enum key_state state = call_write_as(call, key, TYPE_SET, &set);
    if (state == KEY_WRONG_TYPE)
        return;

    size_t removed = state == KEY_FOUND ? set_remove_many(&set, call->argv + 2, (size_t)call->argc - 2) : 0;
    if (removed)
        report_removal(call, key, &set, removed);
    reply_integer(call->reply, (int64_t)removed);
}

static void cmd_smove(struct call *call)
{
    struct slice from_key = call->argv[1], to_key = call->argv[2], member = call->argv[3];
    struct entry from, to;

    /* Without a source, Redis does not mind the destination's type. */
    enum key_state from_state = call_write_as(call, from_key, TYPE_SET, &from);
    if (from_state != KEY_FOUND) {
        if (from_state == KEY_MISSING)
            reply_integer(call->reply, 0);
        return;
    }
    enum key_state to_state = call_write_as(call, to_key, TYPE_SET, &to);
    if (to_state == KEY_WRONG_TYPE)
        return;
    if (slice_equal(from_key, to_key)) {
        reply_integer(call->reply, set_contains(&from, member));
        return;
    }

    bool moved = set_remove(&from, member);
    if (moved) {
        report_removal(call, from_key, &from, 1);
        if (to_state == KEY_MISSING) {
            call_create(call, to_key, TYPE_SET, &to);
            set_expect(&to, member, 1);
        }
        if (set_add(&to, member))
            call_changed(call, to_key, EVENT_SET, "sadd");
    }
    reply_integer(call->reply, moved);
}

static void cmd_sismember(struct call *call)
{
    struct entry set;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_SET, &set);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND && set_contains(&set, call->argv[2]));
}

static void cmd_smismember(struct call *call)
{
    struct entry set;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_SET, &set);
    if (state == KEY_WRONG_TYPE)
        return;

    reply_array(call->reply, (size_t)call->argc - 2);
    struct set_group group;
    for (int i = 2; i < call->argc; i += (int)group.count) {
        set_group_fill(&group, call->argv + i, (size_t)(call->argc - i));
        name_mask found = state == KEY_FOUND ? set_contains_group(&set, &group, set_group_all(&group)) : 0;
        for (unsigned bit = 0; bit < group.count; bit++)
            reply_integer(call->reply, found >> bit & 1);
    }
}

static void cmd_scard(struct call *call)
{
    struct entry set;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_SET, &set);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)set_count(&set) : 0);
}

static void cmd_smembers(struct call *call)
{
    struct entry set;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_SET, &set);
    if (state == KEY_FOUND)
        reply_members(call->reply, &set);
    else if (state == KEY_MISSING)
        reply_set(call->reply, 0);
}

static void offer_member(void *scan, struct record record)
{
    scan_offer(scan, (struct slice){record.data, record.size});
}

static void cmd_sscan(struct call *call)
{
    struct scan scan;
    struct entry set;
    if (!scan_begin_value(&scan, call, TYPE_SET, &set))
        return;

    const struct table *table = set_table(&set);
    if (table) {
        scan_table(&scan, table, offer_member, &scan);
    } else {
        for (struct set_walk walk = {}; set_next(&set, &walk);)
            scan_offer(&scan, walk.member);
        scan.cursor = 0;
    }
    scan_end(&scan);
}

static const struct command set_member_commands[] = {
    {"sadd", cmd_sadd, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)}, .member = 2, .since = "1.0.0",
     .syntax = "key member [member ...]",
     .summary = "Adds members to a set, and counts those that were new."},
    {"srem", cmd_srem, .arity = -3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .member = 2, .since = "1.0.0",
     .syntax = "key member [member ...]",
     .summary = "Removes members from a set, and counts those that were there."},
    {"smove", cmd_smove, .arity = 4, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, KEY_RW | KEY_INSERT)}, .member = 3,
     .since = "1.0.0", .syntax = "source destination member",
     .summary = "Takes a member out of one set and puts it in another."},
    {"sismember", cmd_sismember, .arity = 3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_RO)}, .member = 2, .since = "1.0.0", .syntax = "key member",
     .summary = "Tells whether a set has a member."},
    {"smismember", cmd_smismember, .arity = -3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 2, .since = "6.2.0", .syntax = "key member [member ...]",
     .summary = "Tells, for each member given, whether a set has it."},
    {"scard", cmd_scard, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "1.0.0", .syntax = "key", .summary = "Counts a set's members."},
    {"smembers", cmd_smembers, .arity = 2, .flags = CMD_READONLY, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.0.0", .syntax = "key", .summary = "Lists a set's members.",
     .tips = "nondeterministic_output_order"},
    {"sscan", cmd_sscan, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SET, .keys = {KEY_AT(1, KEY_READ)},
     .since = "2.8.0", .syntax = "key cursor [MATCH pattern] [COUNT count]",
     .summary = "Lists a set's members, some at a time.", .tips = "nondeterministic_output"},
};

COMMAND_FAMILY("set", set_member_commands)
