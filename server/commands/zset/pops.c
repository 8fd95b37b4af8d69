/* Sorted-set commands that take the lowest or highest members, at once or as soon as there are any. */
#include "server/args.h"
#include "server/blocking.h"
#include "server/commands/multi_pop.h"
#include "server/commands/zset/shared.h"

enum pop_reply {
    REPLY_ITEMS,          /* [item ...] */
    REPLY_KEY_AND_ITEM,   /* [key, member, score] */
    REPLY_KEY_WITH_ITEMS, /* [key, [item ...]] */
};

struct pop {
    const struct slice *keys;
    int key_count;
    bool highest;
    int64_t count;
    enum pop_reply reply;
    enum item_shape shape;
};

/* The forms that choose among keys are journaled as the plain pop that they came to. */
static void journal_pop(struct call *call, const struct pop *pop, struct slice key, size_t count)
{
    if (pop->reply == REPLY_ITEMS || !call_is_journaling(call))
        return;
    char text[INT_TEXT_MAX];
    struct slice argv[] = {
        pop->highest ? SLICE("ZPOPMAX") : SLICE("ZPOPMIN"), key, {text, uint_format(text, count)}};
    call_journal(call, argv, pop->reply == REPLY_KEY_AND_ITEM ? 2 : 3);
}

static void pop_from(struct call *call, const struct pop *pop, struct slice key, struct entry *entry)
{
    size_t length = zset_count(entry);
    size_t count = (size_t)pop->count < length ? (size_t)pop->count : length;
    size_t first = pop->highest ? length - count : 0;

    if (pop->reply != REPLY_ITEMS) {
        reply_array(call->reply, pop->reply == REPLY_KEY_AND_ITEM ? 3 : 2);
        reply_bulk(call->reply, key);
    }
    if (pop->reply != REPLY_KEY_AND_ITEM)
        zset_reply_header(call->reply, count, pop->shape);
    if (count == 0)
        return;

    zset_reply_items(call->reply, entry, first, count, pop->highest, pop->shape);
    journal_pop(call, pop, key, count);
    zset_remove_and_report(call, key, entry, first, count, pop->highest ? "zpopmax" : "zpopmin");
}

/* Returns false, without a reply, if all the keys are missing. */
static bool pop_first_found(struct call *call, const struct pop *pop)
{
    for (int i = 0; i < pop->key_count; i++) {
        struct entry entry;
        enum key_state state = call_write_as(call, pop->keys[i], TYPE_ZSET, &entry);
        if (state == KEY_FOUND)
            pop_from(call, pop, pop->keys[i], &entry);
        if (state != KEY_MISSING)
            return true;
    }
    return false;
}

static void pop_or_wait(struct call *call, const struct pop *pop, struct slice timeout)
{
    struct wait_request request = {.keys = pop->keys, .key_count = pop->key_count, .type = TYPE_ZSET};
    if (!blocking_parse_seconds(call, timeout, &request.timeout_ms))
        return;
    if (!pop_first_found(call, pop) && !blocking_wait(call, &request))
        reply_null_array(call->reply);
}

static void pop_one_key(struct call *call, bool highest)
{
    struct pop pop = {call->argv + 1, 1, highest, .count = 1, .reply = REPLY_ITEMS, .shape = SHAPE_FLAT};
    if (call->argc > 3) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    if (call->argc == 3) {
        if (!arg_count(call, call->argv[2], &pop.count, nullptr))
            return;
        pop.shape = item_shape_for(call->reply, true);
    }
    if (!pop_first_found(call, &pop))
        reply_array(call->reply, 0);
}

static void cmd_zpopmin(struct call *call)
{
    pop_one_key(call, false);
}

static void cmd_zpopmax(struct call *call)
{
    pop_one_key(call, true);
}

static void pop_one_member_or_wait(struct call *call, bool highest)
{
    struct pop pop = {call->argv + 1, call->argc - 2, highest, 1, REPLY_KEY_AND_ITEM, SHAPE_FLAT};
    pop_or_wait(call, &pop, call->argv[call->argc - 1]);
}

static void cmd_bzpopmin(struct call *call)
{
    pop_one_member_or_wait(call, false);
}

static void cmd_bzpopmax(struct call *call)
{
    pop_one_member_or_wait(call, true);
}

static bool parse_multi_pop(struct call *call, int at, struct pop *pop)
{
    struct multi_pop args;
    if (!multi_pop_parse(call, at, "min", "max", &args))
        return false;
    *pop = (struct pop){args.keys,  args.key_count,       args.from_second_end,
                        args.count, REPLY_KEY_WITH_ITEMS, SHAPE_PAIRS};
    return true;
}

static void cmd_zmpop(struct call *call)
{
    struct pop pop;
    if (parse_multi_pop(call, 1, &pop) && !pop_first_found(call, &pop))
        reply_null_array(call->reply);
}

static void cmd_bzmpop(struct call *call)
{
    struct pop pop;
    if (parse_multi_pop(call, 2, &pop))
        pop_or_wait(call, &pop, call->argv[1]);
}

static const struct command zset_pops_commands[] = {
    {"zpopmin", cmd_zpopmin, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "5.0.0", .syntax = "key [count]",
     .summary = "Takes the members with the lowest scores."},
    {"zpopmax", cmd_zpopmax, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "5.0.0", .syntax = "key [count]",
     .summary = "Takes the members with the highest scores."},
    {"bzpopmin", cmd_bzpopmin, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST,
     .acl = ACL_SORTEDSET, .keys = {KEY_RANGE(1, -2, 1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "5.0.0",
     .syntax = "key [key ...] timeout",
     .summary = "Takes the lowest member of the first key that has any, waiting if none does."},
    {"bzpopmax", cmd_bzpopmax, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST,
     .acl = ACL_SORTEDSET, .keys = {KEY_RANGE(1, -2, 1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "5.0.0",
     .syntax = "key [key ...] timeout",
     .summary = "Takes the highest member of the first key that has any, waiting if none does."},
    {"zmpop", cmd_zmpop, .arity = -4, .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
     .keys = {KEY_COUNTED(1, 1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "7.0.0",
     .syntax = "numkeys key [key ...] <MIN | MAX> [COUNT count]",
     .summary = "Takes members from one end of the first sorted set that has any."},
    {"bzmpop", cmd_bzmpop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_SORTEDSET,
     .keys = {KEY_COUNTED(2, 1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .since = "7.0.0",
     .syntax = "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
     .summary = "Takes members from one end of the first sorted set that has any, waiting if none does."},
};

COMMAND_FAMILY("sorted-set", zset_pops_commands)
