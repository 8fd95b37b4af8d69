/* Reading and editing lists by index and by value. */
#include "server/commands/list/common.h"

/* Turns an index that counts from the tail when negative into one from the head. False if it is outside. */
static bool resolve_index(const struct entry *list, int64_t *index)
{
    int64_t count = (int64_t)list_count(list);
    if (*index < 0)
        *index += count;
    return *index >= 0 && *index < count;
}

/* An integer whose sign gives the end to start from, and whose magnitude is what counts. */
static bool parse_directed(struct call *call, struct slice text, enum list_end *from, size_t *magnitude)
{
    int64_t value;
    if (!arg_integer_between(call, text, -INT64_MAX, INT64_MAX, &value, nullptr))
        return false;
    *from = value < 0 ? LIST_TAIL : LIST_HEAD;
    *magnitude = (size_t)(value < 0 ? -value : value);
    return true;
}

static void finish_removal(struct call *call, struct entry *list, const char *event, size_t changes)
{
    list_settle(list);
    call_changed_many(call, call->argv[1], EVENT_LIST, event, changes);
    if (list_count(list) == 0)
        call_delete_emptied(call, call->argv[1], list);
}

static void cmd_llen(struct call *call)
{
    struct entry list;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_LIST, &list);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)list_count(&list) : 0);
}

static void cmd_lindex(struct call *call)
{
    struct entry list;
    int64_t index;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_WRONG_TYPE || (state == KEY_FOUND && !arg_integer(call, call->argv[2], &index, nullptr)))
        return;
    if (state == KEY_FOUND && resolve_index(&list, &index))
        reply_long_bulk(call->reply, list_at(&list, (size_t)index));
    else
        reply_null(call->reply);
}

static void cmd_lrange(struct call *call)
{
    int64_t start, stop;
    if (!arg_integer(call, call->argv[2], &start, nullptr) ||
        !arg_integer(call, call->argv[3], &stop, nullptr))
        return;
    struct entry list;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_FOUND && range_clamp(&start, &stop, list_count(&list))) {
        list_reply_elements(call->reply, list_walk_from(&list, (size_t)start, LIST_TAIL),
                            (size_t)(stop - start + 1));
    } else if (state != KEY_WRONG_TYPE) {
        reply_array(call->reply, 0);
    }
}

static void cmd_ltrim(struct call *call)
{
    int64_t start, stop;
    if (!arg_integer(call, call->argv[2], &start, nullptr) ||
        !arg_integer(call, call->argv[3], &stop, nullptr))
        return;
    struct entry list;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_WRONG_TYPE)
        return;
    if (state == KEY_FOUND) {
        size_t count = list_count(&list);
        if (range_clamp(&start, &stop, count)) {
            list_drop(&list, LIST_TAIL, count - 1 - (size_t)stop);
            list_drop(&list, LIST_HEAD, (size_t)start);
        } else {
            list_drop(&list, LIST_TAIL, count);
        }
        /* Redis reports a change even if nothing was cut. */
        finish_removal(call, &list, "ltrim", count - list_count(&list));
    }
    reply_ok(call->reply);
}

static void cmd_lset(struct call *call)
{
    struct entry list;
    int64_t index;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_MISSING)
        reply_error(call->reply, ERR_NO_SUCH_KEY);
    if (state != KEY_FOUND || !arg_integer(call, call->argv[2], &index, nullptr))
        return;

    /* Redis chooses the encoding as for one more element, and before it looks at the index. */
    list_expect(&list, &call->argv[3], 1);
    if (!resolve_index(&list, &index)) {
        reply_error(call->reply, "ERR index out of range");
        return;
    }
    list_set(&list, (size_t)index, call->argv[3]);
    finish_removal(call, &list, "lset", 1);
    reply_ok(call->reply);
}

static void cmd_linsert(struct call *call)
{
    bool after = slice_is(call->argv[2], "after");
    if (!after && !slice_is(call->argv[2], "before")) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    struct entry list;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_MISSING)
        reply_integer(call->reply, 0);
    if (state != KEY_FOUND)
        return;

    list_expect(&list, &call->argv[4], 1);
    struct slice pivot = call->argv[3];
    size_t count = list_count(&list);
    size_t index = 0;
    struct list_walk walk = list_walk_all(&list, LIST_HEAD);
    while (index < count && !slice_equal(list_walk_next(&walk), pivot))
        index++;
    if (index == count) {
        reply_integer(call->reply, -1);
        return;
    }
    list_insert(&list, index, after ? LIST_TAIL : LIST_HEAD, call->argv[4]);
    call_changed(call, call->argv[1], EVENT_LIST, "linsert");
    reply_integer(call->reply, (int64_t)count + 1);
}

static void cmd_lrem(struct call *call)
{
    enum list_end from;
    size_t most;
    if (!parse_directed(call, call->argv[2], &from, &most))
        return;
    struct entry list;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_WRONG_TYPE)
        return;
    size_t removed = state == KEY_FOUND ? list_remove(&list, from, call->argv[3], most ? most : SIZE_MAX) : 0;
    if (removed > 0)
        finish_removal(call, &list, "lrem", removed);
    reply_integer(call->reply, (int64_t)removed);
}

struct search {
    enum list_end from;
    size_t rank;    /* Of the first match to report, from 1. */
    int64_t count;  /* Zero for all matches; -1 for one, and not in an array. */
    int64_t maxlen; /* Zero for the whole list. */
};

static bool parse_search(struct call *call, struct search *search)
{
    for (int i = 3; i < call->argc; i += 2) {
        struct slice option = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(option, "rank")) {
            if (!parse_directed(call, call->argv[i + 1], &search->from, &search->rank))
                return false;
            if (search->rank == 0) {
                reply_error(call->reply, "ERR RANK can't be zero: use 1 to start from the first match, 2 "
                                         "from the second ... or use negative to start from the end of "
                                         "the list");
                return false;
            }
        } else if (has_value && slice_is(option, "count")) {
            if (!arg_count(call, call->argv[i + 1], &search->count, "ERR COUNT can't be negative"))
                return false;
        } else if (has_value && slice_is(option, "maxlen")) {
            if (!arg_count(call, call->argv[i + 1], &search->maxlen, "ERR MAXLEN can't be negative"))
                return false;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

/* Replies with the index of each match, and returns how many there were. */
static size_t reply_matches(struct reply *reply, const struct entry *list, struct slice element,
                            struct search search)
{
    size_t count = list_count(list);
    size_t reach = search.maxlen > 0 && (size_t)search.maxlen < count ? (size_t)search.maxlen : count;
    size_t wanted = search.count < 0 ? 1 : (size_t)search.count;
    size_t to_skip = search.rank - 1;
    size_t found = 0;
    struct list_walk walk = list_walk_all(list, search.from);
    for (size_t step = 0; step < reach; step++) {
        if (!slice_equal(list_walk_next(&walk), element))
            continue;
        if (to_skip > 0) {
            to_skip--;
            continue;
        }
        reply_integer(reply, (int64_t)(search.from == LIST_HEAD ? step : count - 1 - step));
        if (++found == wanted)
            break;
    }
    return found;
}

static void cmd_lpos(struct call *call)
{
    struct search search = {.from = LIST_HEAD, .rank = 1, .count = -1};
    if (!parse_search(call, &search))
        return;
    struct entry list;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_LIST, &list);
    if (state == KEY_WRONG_TYPE)
        return;

    if (search.count >= 0) {
        struct output_mark opened = reply_open(call->reply);
        size_t found = state == KEY_FOUND ? reply_matches(call->reply, &list, call->argv[2], search) : 0;
        reply_close_array(call->reply, opened, found);
    } else if (state == KEY_MISSING || reply_matches(call->reply, &list, call->argv[2], search) == 0) {
        reply_null(call->reply);
    }
}

static const struct command list_contents_commands[] = {
    {"llen", cmd_llen, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_LIST,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "1.0.0", .syntax = "key",
     .summary = "Counts the elements of a list."},
    {"lindex", cmd_lindex, .arity = 3, .flags = CMD_READONLY, .acl = ACL_LIST, .keys = {KEY_AT(1, KEY_READ)},
     .since = "1.0.0", .syntax = "key index", .summary = "Gives the element at an index of a list."},
    {"lrange", cmd_lrange, .arity = 4, .flags = CMD_READONLY, .acl = ACL_LIST, .keys = {KEY_AT(1, KEY_READ)},
     .since = "1.0.0", .syntax = "key start stop",
     .summary = "Gives the elements of a list between two indexes."},
    {"lpos", cmd_lpos, .arity = -3, .flags = CMD_READONLY, .acl = ACL_LIST, .keys = {KEY_AT(1, KEY_READ)},
     .since = "6.0.6", .syntax = "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
     .summary = "Finds where an element occurs in a list."},
    {"ltrim", cmd_ltrim, .arity = 4, .flags = CMD_WRITE, .acl = ACL_LIST,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "1.0.0", .syntax = "key start stop",
     .summary = "Cuts a list down to the elements between two indexes."},
    {"lset", cmd_lset, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_LIST,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "1.0.0", .syntax = "key index element",
     .summary = "Replaces the element at an index of a list.",
     .differs = "An index beyond 32 bits is out of range; Redis drops its upper bits."},
    {"linsert", cmd_linsert, .arity = 5, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_LIST,
     .keys = {KEY_AT(1, LIST_KEY_PUSH)}, .since = "2.2.0", .syntax = "key <BEFORE | AFTER> pivot element",
     .summary = "Adds an element next to the first occurrence of another."},
    {"lrem", cmd_lrem, .arity = 4, .flags = CMD_WRITE, .acl = ACL_LIST,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "1.0.0", .syntax = "key count element",
     .summary = "Removes occurrences of an element from a list."},
};
COMMAND_FAMILY("list", list_contents_commands)
