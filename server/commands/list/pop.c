/* Taking elements from the ends of lists, with and without waiting. */
#include "server/blocking.h"
#include "server/commands/list/common.h"
#include "server/commands/multi_pop.h"

static void pop_one(struct call *call, struct slice key, struct entry *list, enum list_end end)
{
    reply_long_bulk(call->reply, list_peek(list, end));
    list_finish_pop(call, key, list, end, 1);
}

/* Replies with an array. Returns how many it took. */
static size_t pop_many(struct call *call, struct slice key, struct entry *list, enum list_end end,
                       size_t most)
{
    size_t count = list_count(list) < most ? list_count(list) : most;
    list_reply_elements(call->reply, list_walk_all(list, end), count);
    if (count > 0)
        list_finish_pop(call, key, list, end, count);
    return count;
}

/* LPOP | RPOP key [count] */
static void pop(struct call *call, enum list_end end)
{
    if (call->argc > 3) {
        reply_wrong_arity(call->reply, call->command);
        return;
    }
    bool counted = call->argc == 3;
    int64_t count = 1;
    if (counted && !arg_count(call, call->argv[2], &count, nullptr))
        return;

    struct slice key = call->argv[1];
    struct entry list;
    enum key_state state = call_write_as(call, key, TYPE_LIST, &list);
    if (state == KEY_FOUND && counted)
        pop_many(call, key, &list, end, (size_t)count);
    else if (state == KEY_FOUND)
        pop_one(call, key, &list, end);
    else if (state == KEY_MISSING && counted)
        reply_null_array(call->reply);
    else if (state == KEY_MISSING)
        reply_null(call->reply);
}

static void cmd_lpop(struct call *call)
{
    pop(call, LIST_HEAD);
}

static void cmd_rpop(struct call *call)
{
    pop(call, LIST_TAIL);
}

/* Finds the first of the keys that exists, and starts the reply with its name. Otherwise the call has been
 * answered or, if `may_block`, is waiting, and the result is nullptr. */
static const struct slice *choose_list(struct call *call, const struct wait_request *request, bool may_block,
                                       struct entry *list)
{
    for (int i = 0; i < request->key_count; i++) {
        enum key_state state = call_write_as(call, request->keys[i], TYPE_LIST, list);
        if (state == KEY_WRONG_TYPE)
            return nullptr;
        if (state == KEY_FOUND) {
            reply_array(call->reply, 2);
            reply_bulk(call->reply, request->keys[i]);
            return &request->keys[i];
        }
    }
    if (!may_block || !blocking_wait(call, request))
        reply_null_array(call->reply);
    return nullptr;
}

static struct slice pop_command_name(enum list_end end)
{
    return end == LIST_HEAD ? SLICE("LPOP") : SLICE("RPOP");
}

/* BLPOP | BRPOP key [key ...] timeout */
static void blocking_pop(struct call *call, enum list_end end)
{
    struct wait_request request = {.keys = &call->argv[1], .key_count = call->argc - 2, .type = TYPE_LIST};
    if (!blocking_parse_seconds(call, call->argv[call->argc - 1], &request.timeout_ms))
        return;
    struct entry list;
    const struct slice *key = choose_list(call, &request, true, &list);
    if (!key)
        return;
    pop_one(call, *key, &list, end);
    call_journal(call, (struct slice[]){pop_command_name(end), *key}, 2);
}

static void cmd_blpop(struct call *call)
{
    blocking_pop(call, LIST_HEAD);
}

static void cmd_brpop(struct call *call)
{
    blocking_pop(call, LIST_TAIL);
}

static void multi_pop(struct call *call, bool may_block)
{
    struct multi_pop pop;
    if (!multi_pop_parse(call, may_block ? 2 : 1, "left", "right", &pop))
        return;
    enum list_end end = pop.from_second_end ? LIST_TAIL : LIST_HEAD;
    struct wait_request request = {.keys = pop.keys, .key_count = pop.key_count, .type = TYPE_LIST};
    if (may_block && !blocking_parse_seconds(call, call->argv[1], &request.timeout_ms))
        return;

    struct entry list;
    const struct slice *key = choose_list(call, &request, may_block, &list);
    if (!key)
        return;
    size_t count = pop_many(call, *key, &list, end, (size_t)pop.count);
    if (call_is_journaling(call)) {
        char digits[INT_TEXT_MAX];
        call_journal(call,
                     (struct slice[]){pop_command_name(end), *key, {digits, uint_format(digits, count)}}, 3);
    }
}

static void cmd_lmpop(struct call *call)
{
    multi_pop(call, false);
}

static void cmd_blmpop(struct call *call)
{
    multi_pop(call, true);
}

static const struct command list_pop_commands[] = {
    {"lpop", cmd_lpop, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_POP)}, .since = "1.0.0", .syntax = "key [count]",
     .summary = "Takes elements from the head of a list."},
    {"rpop", cmd_rpop, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_POP)}, .since = "1.0.0", .syntax = "key [count]",
     .summary = "Takes elements from the tail of a list."},
    {"blpop", cmd_blpop, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_LIST,
     .keys = {KEY_RANGE(1, -2, 1, LIST_KEY_POP)}, .since = "2.0.0", .syntax = "key [key ...] timeout",
     .summary = "Takes the head of the first list that exists, waiting for one if necessary."},
    {"brpop", cmd_brpop, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_LIST,
     .keys = {KEY_RANGE(1, -2, 1, LIST_KEY_POP)}, .since = "2.0.0", .syntax = "key [key ...] timeout",
     .summary = "Takes the tail of the first list that exists, waiting for one if necessary."},
    {"lmpop", cmd_lmpop, .arity = -4, .flags = CMD_WRITE, .acl = ACL_LIST,
     .keys = {KEY_COUNTED(1, 1, LIST_KEY_POP)}, .since = "7.0.0",
     .syntax = "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
     .summary = "Takes elements from one end of the first list that exists."},
    {"blmpop", cmd_blmpop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_LIST,
     .keys = {KEY_COUNTED(2, 1, LIST_KEY_POP)}, .since = "7.0.0",
     .syntax = "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
     .summary = "Takes elements from one end of the first list that exists, waiting for one if necessary."},
};
COMMAND_FAMILY("list", list_pop_commands)
