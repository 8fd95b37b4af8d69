/* SORT and SORT_RO. */
#include "server/acl/acl.h"
#include "server/args.h"
#include "server/commands/sort/order.h"
#include "server/commands/sort/pattern.h"
#include "storage/base/alloc.h"
#include "storage/base/real.h"
#include "storage/types/list.h"
#include "storage/types/set.h"
#include "storage/types/zset.h"
#include "storage/types/zset/order.h"

struct sort {
    /* The request. */
    bool descending;
    bool alpha;
    bool unsorted; /* Some BY pattern names no key. */
    int64_t offset;
    int64_t limit; /* Negative for none. */
    struct sort_pattern by;
    struct sort_pattern *gets;
    size_t get_count;
    size_t get_capacity;
    const struct slice *destination;

    /* The work. The result is `shown` rows from place `first` on, in the order of `keys` if there are any. */
    struct sort_row *rows;
    size_t row_count;
    struct sort_key *keys;
    size_t first;
    size_t shown;
    char *integer_texts;
    struct buffer key_name;
};

/* How many arguments follow an option. */
static int option_values(struct slice option)
{
    if (slice_is(option, "limit"))
        return 2;
    return slice_is(option, "by") || slice_is(option, "get") || slice_is(option, "store");
}

/* A pattern can reach keys that the command does not name, so it needs the right to read them all. */
static bool may_use_pattern(struct call *call, const char *option)
{
    bool allowed = acl_reads_all_keys(call);
    if (!allowed)
        reply_errorf(call->reply, "ERR %s option of SORT denied due to insufficient ACL permissions.",
                     option);
    return allowed;
}

static bool parse_option(struct call *call, const struct slice *option, struct sort *sort)
{
    if (slice_is(*option, "limit")) {
        return arg_integer(call, option[1], &sort->offset, nullptr) &&
               arg_integer(call, option[2], &sort->limit, nullptr);
    }
    if (slice_is(*option, "asc") || slice_is(*option, "desc")) {
        sort->descending = slice_is(*option, "desc");
    } else if (slice_is(*option, "alpha")) {
        sort->alpha = true;
    } else if (slice_is(*option, "store") && (call->command->flags & CMD_WRITE)) {
        sort->destination = &option[1];
    } else if (slice_is(*option, "by")) {
        sort->by = sort_pattern_parse(option[1]);
        sort->unsorted |= !sort_pattern_reads_keys(&sort->by);
        return !sort_pattern_reads_keys(&sort->by) || may_use_pattern(call, "BY");
    } else if (slice_is(*option, "get")) {
        ARRAY_RESERVE(sort->gets, sort->get_capacity, sort->get_count + 1);
        sort->gets[sort->get_count++] = sort_pattern_parse(option[1]);
        return may_use_pattern(call, "GET");
    } else {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    return true;
}

static bool parse_request(struct call *call, struct sort *sort)
{
    for (int i = 2; i < call->argc; i += 1 + option_values(call->argv[i])) {
        if (i + option_values(call->argv[i]) >= call->argc) {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
        if (!parse_option(call, &call->argv[i], sort))
            return false;
    }
    return true;
}

/* Applies LIMIT to a source of `count` elements. */
static void choose_window(struct sort *sort, size_t count)
{
    size_t offset = sort->offset > 0 ? (size_t)sort->offset : 0;
    sort->first = offset < count ? offset : count;
    sort->shown = count - sort->first;
    if (sort->limit >= 0 && (size_t)sort->limit < sort->shown)
        sort->shown = (size_t)sort->limit;
}

/* Of a list or sorted set that stays in its own order, or the reverse, only the window is read. Allocates the
 * rows, and returns the lowest index to read. */
static size_t prepare_ordered(struct sort *sort, size_t count)
{
    choose_window(sort, count);
    size_t lowest = 0;
    sort->row_count = count;
    if (sort->unsorted) {
        lowest = sort->descending ? count - sort->first - sort->shown : sort->first;
        sort->row_count = sort->shown;
        sort->first = 0;
    }
    sort->rows = mem_alloc(sort->row_count * sizeof *sort->rows);
    return lowest;
}

static void read_list(struct sort *sort, const struct entry *list)
{
    size_t lowest = prepare_ordered(sort, list_count(list));
    if (sort->row_count == 0)
        return;
    struct list_walk walk = sort->unsorted && sort->descending
                                ? list_walk_from(list, lowest + sort->row_count - 1, LIST_HEAD)
                                : list_walk_from(list, lowest, LIST_TAIL);
    for (size_t i = 0; i < sort->row_count; i++)
        sort->rows[i].element = list_walk_next(&walk);
}

static void read_zset(struct sort *sort, const struct entry *zset)
{
    size_t lowest = prepare_ordered(sort, zset_count(zset));
    if (sort->row_count == 0)
        return;
    struct zset_walk walk;
    zset_walk_start(&walk, zset, lowest, sort->row_count, sort->unsorted && sort->descending);
    for (size_t i = 0; i < sort->row_count; i++)
        sort->rows[i].element = zset_walk_next(&walk)->member;
}

static void read_set(struct sort *sort, const struct entry *set)
{
    size_t count = set_count(set);
    choose_window(sort, count);
    sort->rows = mem_alloc(count * sizeof *sort->rows);
    if (entry_form(set) == SET_INTEGERS)
        sort->integer_texts = mem_alloc(count * INT_TEXT_MAX);

    char *text = sort->integer_texts;
    for (struct set_walk walk = {}; set_next(set, &walk);) {
        struct slice member = walk.member;
        if (text) {
            member.data = text;
            text = slice_copy(text, walk.member);
        }
        sort->rows[sort->row_count++].element = member;
    }
}

/* False after an error reply. */
static bool order_rows(struct call *call, struct sort *sort, bool ties_by_element)
{
    bool all_numbers = true;
    sort->keys = mem_alloc(sort->row_count * sizeof *sort->keys);
    for (size_t i = 0; i < sort->row_count; i++) {
        struct sort_row *row = &sort->rows[i];
        struct slice value = sort_pattern_lookup(call, &sort->by, row->element, &sort->key_name);
        if (sort->alpha) {
            row->text = value;
            sort->keys[i] = (struct sort_key){sort_rank_of_text(value), row};
        } else {
            double number = 0;
            all_numbers &= !value.data || double_parse(value, &number);
            row->text = row->element;
            sort->keys[i] = (struct sort_key){zset_score_bits(number), row};
        }
    }
    if (!all_numbers) {
        reply_error(call->reply, "ERR One or more scores can't be converted into double");
        return false;
    }
    sort_keys(sort->keys, sort->row_count, sort->first + sort->shown,
              (struct sort_rules){sort->descending, ties_by_element});
    return true;
}

/* False after an error reply. */
static bool read_source(struct call *call, struct sort *sort)
{
    struct entry source;
    if (!call_read(call, call->argv[1], &source))
        return true;

    enum value_type type = entry_type(&source);
    if (type == TYPE_LIST) {
        read_list(sort, &source);
    } else if (type == TYPE_ZSET) {
        read_zset(sort, &source);
    } else if (type == TYPE_SET) {
        read_set(sort, &source);
        /* A set has no order of its own, and what is stored or given to a script must be repeatable. */
        if (sort->unsorted && (sort->destination || (call->flags & CALL_IN_SCRIPT))) {
            sort->unsorted = false;
            sort->alpha = true;
            sort->by.kind = PATTERN_ELEMENT;
        }
    } else {
        reply_error(call->reply, ERR_WRONG_TYPE);
        return false;
    }
    return sort->unsorted || order_rows(call, sort, type == TYPE_SET && entry_form(&source) == SET_TABLE);
}

/* Gives each value of the result to the reply, or to `list` if that is set. */
static void emit(struct call *call, struct sort *sort, const struct sort_pattern *gets, size_t get_count,
                 struct entry *list)
{
    for (size_t i = sort->first; i < sort->first + sort->shown; i++) {
        struct slice element = sort->keys ? sort->keys[i].row->element : sort->rows[i].element;
        for (size_t get = 0; get < get_count; get++) {
            struct slice value = sort_pattern_lookup(call, &gets[get], element, &sort->key_name);
            if (list)
                list_push(list, LIST_TAIL, value.data ? value : SLICE(""));
            else if (value.data)
                reply_bulk(call->reply, value);
            else
                reply_null(call->reply);
        }
    }
}

static void finish(struct call *call, struct sort *sort)
{
    static const struct sort_pattern element_itself = {.kind = PATTERN_ELEMENT};
    const struct sort_pattern *gets = sort->get_count ? sort->gets : &element_itself;
    size_t get_count = sort->get_count ? sort->get_count : 1;
    size_t total = sort->shown * get_count;
    if (!sort->destination) {
        reply_array(call->reply, total);
        emit(call, sort, gets, get_count, nullptr);
        return;
    }

    struct entry list;
    entry_init_detached(&list, TYPE_LIST);
    list_start_building(&list);
    emit(call, sort, gets, get_count, &list);
    list_finish_building(&list);
    call_store_result(call, *sort->destination, &list, total == 0, EVENT_LIST, "sortstore");
    reply_integer(call->reply, (int64_t)total);
}

static void cmd_sort(struct call *call)
{
    struct sort sort = {.limit = -1, .by.kind = PATTERN_ELEMENT};
    if (parse_request(call, &sort) && read_source(call, &sort))
        finish(call, &sort);
    mem_free(sort.gets);
    mem_free(sort.rows);
    mem_free(sort.keys);
    mem_free(sort.integer_texts);
    buffer_free(&sort.key_name);
}

static void find_source([[maybe_unused]] const struct slice *argv, [[maybe_unused]] int argc,
                        key_visitor *visit, void *context)
{
    visit(context, 1, KEY_READ);
}

static void find_source_and_destination(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    find_source(argv, argc, visit, context);
    int destination = 0;
    for (int i = 2; i + 1 < argc; i += 1 + option_values(argv[i])) {
        if (slice_is(argv[i], "store"))
            destination = i + 1;
    }
    if (destination)
        visit(context, destination, KEY_OW | KEY_UPDATE);
}

/* The keys that a pattern names depend on the data, so they may be on any shard. */
static uint32_t solo_for_patterns(const struct slice *argv, int argc)
{
    for (int i = 2; i + 1 < argc; i += 1 + option_values(argv[i])) {
        struct sort_pattern pattern = sort_pattern_parse(argv[i + 1]);
        if ((slice_is(argv[i], "by") || slice_is(argv[i], "get")) && sort_pattern_reads_keys(&pattern))
            return CMD_SOLO;
    }
    return 0;
}

enum { SORT_ACL = ACL_SET | ACL_SORTEDSET | ACL_LIST | ACL_DANGEROUS };

#define SORT_SYNTAX \
    "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]"
#define SORT_DIFFERS \
    "ALPHA compares bytes, whatever the locale. Sorting a small sorted set does not change its encoding."

static const struct command sort_commands[] = {
    {"sort", cmd_sort, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM, .acl = SORT_ACL,
     .keys = {KEY_AT(1, KEY_READ),
              {.search = KEYS_UNKNOWN, .flags = KEY_READ},
              {.search = KEYS_UNKNOWN, .flags = KEY_OW | KEY_UPDATE}},
     .find_keys = find_source_and_destination, .more_flags = solo_for_patterns, .since = "1.0.0",
     .syntax = SORT_SYNTAX " [STORE destination]",
     .summary = "Sorts a list, set or sorted set, and returns or stores the result.",
     .differs = SORT_DIFFERS},
    {"sort_ro", cmd_sort, .arity = -2, .flags = CMD_READONLY, .acl = SORT_ACL,
     .keys = {KEY_AT(1, KEY_READ), {.search = KEYS_UNKNOWN, .flags = KEY_READ}}, .find_keys = find_source,
     .more_flags = solo_for_patterns, .since = "7.0.0", .syntax = SORT_SYNTAX,
     .summary = "Sorts a list, set or sorted set, and returns the result.", .differs = SORT_DIFFERS},
};
COMMAND_FAMILY("generic", sort_commands)
