/* Adding elements at the ends of lists, also those taken from another list. */
#include "server/blocking.h"
#include "server/commands/list/common.h"
#include "server/stats.h"
#include "storage/base/alloc.h"

static void push_elements(struct call *call, struct slice key, struct entry *list, enum list_end end,
                          const struct slice *elements, size_t count)
{
    list_expect(list, elements, count);
    list_push_many(list, end, elements, count);
    call_changed_many(call, key, EVENT_LIST, list_push_event(end), count);
}

/* LPUSH | RPUSH | LPUSHX | RPUSHX key element [element ...] */
static void push(struct call *call, enum list_end end, bool may_create)
{
    struct slice key = call->argv[1];
    struct entry list;
    enum key_state state = call_write_as(call, key, TYPE_LIST, &list);
    if (state == KEY_WRONG_TYPE)
        return;
    if (state == KEY_MISSING && !may_create) {
        reply_integer(call->reply, 0);
        return;
    }
    if (state == KEY_MISSING)
        call_create(call, key, TYPE_LIST, &list);
    push_elements(call, key, &list, end, &call->argv[2], (size_t)call->argc - 2);
    reply_integer(call->reply, (int64_t)list_count(&list));
}

static void cmd_lpush(struct call *call)
{
    push(call, LIST_HEAD, true);
}

static void cmd_rpush(struct call *call)
{
    push(call, LIST_TAIL, true);
}

static void cmd_lpushx(struct call *call)
{
    push(call, LIST_HEAD, false);
}

static void cmd_rpushx(struct call *call)
{
    push(call, LIST_TAIL, false);
}

/* A move within one list, which keeps its key and deadline even if it has only the one element. */
static void rotate(struct call *call, struct slice key, struct entry *list, enum list_end from,
                   enum list_end to)
{
    struct slice element = list_peek(list, from);
    reply_long_bulk(call->reply, element);
    char *copy = mem_strndup(element.data, element.len);
    list_drop(list, from, 1);
    push_elements(call, key, list, to, &(struct slice){copy, element.len}, 1);
    mem_free(copy);
    list_settle(list);
    call_notify(call, key, EVENT_LIST, list_pop_event(from));
}

/* Moves an element from the list of the first argument to that of the second. If the source is missing it
 * writes no reply. */
static enum key_state move(struct call *call, enum list_end from, enum list_end to)
{
    struct slice source_key = call->argv[1], target_key = call->argv[2];
    struct entry source, target;
    enum key_state state = call_write_as(call, source_key, TYPE_LIST, &source);
    if (state != KEY_FOUND)
        return state;
    if (slice_equal(source_key, target_key)) {
        rotate(call, source_key, &source, from, to);
        return KEY_FOUND;
    }
    if (!call_write_or_create(call, target_key, TYPE_LIST, &target))
        return KEY_WRONG_TYPE;

    struct slice element = list_peek(&source, from);
    reply_long_bulk(call->reply, element);
    push_elements(call, target_key, &target, to, &element, 1);
    list_finish_pop(call, source_key, &source, from, 1);
    counters.changes--; /* Both keys have been reported, but Redis counts a move as one change. */
    return KEY_FOUND;
}

static void cmd_rpoplpush(struct call *call)
{
    if (move(call, LIST_TAIL, LIST_HEAD) == KEY_MISSING)
        reply_null(call->reply);
}

static void cmd_lmove(struct call *call)
{
    enum list_end from, to;
    if (list_parse_end(call, call->argv[3], &from) && list_parse_end(call, call->argv[4], &to) &&
        move(call, from, to) == KEY_MISSING)
        reply_null(call->reply);
}

/* The last argument is the timeout. The journal gets the others, under the name `journaled_as`. */
static void blocking_move(struct call *call, enum list_end from, enum list_end to, struct slice journaled_as)
{
    struct wait_request request = {.keys = &call->argv[1], .key_count = 1, .type = TYPE_LIST};
    if (!blocking_parse_seconds(call, call->argv[call->argc - 1], &request.timeout_ms))
        return;

    enum key_state state = move(call, from, to);
    if (state == KEY_MISSING && !blocking_wait(call, &request))
        reply_null(call->reply);
    if (state == KEY_FOUND && call_is_journaling(call)) {
        struct slice effect[5] = {journaled_as};
        memcpy(&effect[1], &call->argv[1], (size_t)(call->argc - 2) * sizeof *effect);
        call_journal(call, effect, call->argc - 1);
    }
}

static void cmd_brpoplpush(struct call *call)
{
    blocking_move(call, LIST_TAIL, LIST_HEAD, SLICE("RPOPLPUSH"));
}

static void cmd_blmove(struct call *call)
{
    enum list_end from, to;
    if (list_parse_end(call, call->argv[3], &from) && list_parse_end(call, call->argv[4], &to))
        blocking_move(call, from, to, SLICE("LMOVE"));
}

enum { GROWS = CMD_WRITE | CMD_DENYOOM };

static const struct command list_push_commands[] = {
    {"lpush", cmd_lpush, .arity = -3, .flags = GROWS | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_PUSH)}, .since = "1.0.0", .syntax = "key element [element ...]",
     .summary = "Adds elements at the head of a list."},
    {"rpush", cmd_rpush, .arity = -3, .flags = GROWS | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_PUSH)}, .since = "1.0.0", .syntax = "key element [element ...]",
     .summary = "Adds elements at the tail of a list."},
    {"lpushx", cmd_lpushx, .arity = -3, .flags = GROWS | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_PUSH)}, .since = "2.2.0", .syntax = "key element [element ...]",
     .summary = "Adds elements at the head of a list, if it exists."},
    {"rpushx", cmd_rpushx, .arity = -3, .flags = GROWS | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_PUSH)}, .since = "2.2.0", .syntax = "key element [element ...]",
     .summary = "Adds elements at the tail of a list, if it exists."},
    {"rpoplpush", cmd_rpoplpush, .arity = 3, .flags = GROWS, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_POP), KEY_AT(2, LIST_KEY_PUSH)}, .since = "1.2.0",
     .syntax = "source destination", .summary = "Moves the tail of one list to the head of another."},
    {"lmove", cmd_lmove, .arity = 5, .flags = GROWS, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_POP), KEY_AT(2, LIST_KEY_PUSH)}, .since = "6.2.0",
     .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
     .summary = "Moves an element from an end of one list to an end of another."},
    {"brpoplpush", cmd_brpoplpush, .arity = 4, .flags = GROWS | CMD_BLOCKING, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_POP), KEY_AT(2, LIST_KEY_PUSH)}, .since = "2.2.0",
     .syntax = "source destination timeout",
     .summary = "Moves the tail of one list to the head of another, waiting for the first if necessary."},
    {"blmove", cmd_blmove, .arity = 6, .flags = GROWS | CMD_BLOCKING, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_POP), KEY_AT(2, LIST_KEY_PUSH)}, .since = "6.2.0",
     .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
     .summary = "Moves an element from one list to another, waiting for the first if necessary."},
};
COMMAND_FAMILY("list", list_push_commands)
