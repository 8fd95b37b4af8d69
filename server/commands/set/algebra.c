/* Intersection, union and difference of sets. Members travel in groups (see set.h) from the set that is
 * walked, through the sets that are probed, to an outcome that replies with them, stores them or only counts
 * them. */
#include "server/args.h"
#include "storage/base/alloc.h"
#include "storage/types/intset.h"
#include "storage/types/limits.h"
#include "storage/types/set.h"

#include <stdlib.h>

enum {
    STACK_OPERANDS = 8,
    STACK_INTEGERS = 1024,
    /* Each merge passes over all the integers so far, so many sets are united in a table instead. */
    UNION_BY_MERGING_MAX = 16,
    /* Up to this many sets, probing the earlier ones is cheaper than building their union. */
    UNION_BY_PROBING_MAX = 4,
};

/* The sets that exist among a command's keys, in the order given. */
struct operands {
    struct entry *sets;
    size_t count;
    bool first_missing;
    bool any_missing;
    struct entry on_stack[STACK_OPERANDS];
};

struct outcome {
    struct reply *reply;  /* Or nullptr. */
    struct entry *result; /* Or nullptr. */
    size_t count;         /* Not kept up for a result, which knows its own. */
    size_t limit;         /* An intersection may stop once `count` reaches this. */
};

typedef void set_operation(struct operands *operands, struct outcome *outcome);

static void operands_close(struct operands *operands)
{
    if (operands->sets != operands->on_stack)
        mem_free(operands->sets);
}

/* Returns false after replying WRONGTYPE. */
static bool operands_open(struct call *call, const struct slice *keys, size_t count,
                          struct operands *operands)
{
    operands->sets = count <= STACK_OPERANDS ? operands->on_stack : mem_alloc(count * sizeof *operands->sets);
    operands->count = 0;
    operands->first_missing = false;
    for (size_t i = 0; i < count; i++) {
        enum key_state state = call_read_as(call, keys[i], TYPE_SET, &operands->sets[operands->count]);
        if (state == KEY_WRONG_TYPE) {
            operands_close(operands);
            return false;
        }
        operands->count += state == KEY_FOUND;
        operands->first_missing |= i == 0 && state == KEY_MISSING;
    }
    operands->any_missing = operands->count < count;
    return true;
}

static bool all_integers(const struct operands *operands)
{
    for (size_t i = 0; i < operands->count; i++) {
        if (entry_form(&operands->sets[i]) != SET_INTEGERS)
            return false;
    }
    return true;
}

static int smaller_first(const void *a, const void *b)
{
    return (set_count(a) > set_count(b)) - (set_count(a) < set_count(b));
}

static int larger_first(const void *a, const void *b)
{
    return -smaller_first(a, b);
}

/* Two sets are the usual case, and qsort() would cost as much as intersecting small ones. */
static void sort_sets(struct entry *sets, size_t count, int (*compare)(const void *, const void *))
{
    if (count > 2) {
        qsort(sets, count, sizeof *sets, compare);
    } else if (count == 2 && compare(&sets[0], &sets[1]) > 0) {
        struct entry first = sets[0];
        sets[0] = sets[1];
        sets[1] = first;
    }
}

static size_t total_count(const struct operands *operands)
{
    size_t total = 0;
    for (size_t i = 0; i < operands->count; i++)
        total += set_count(&operands->sets[i]);
    return total;
}

static bool is_same_set(const struct entry *a, const struct entry *b)
{
    return a->payload == b->payload;
}

static void emit(struct outcome *outcome, struct set_group *group, name_mask mask)
{
    if (!mask)
        return;
    if (outcome->result) {
        set_add_group(outcome->result, group, mask);
        return;
    }
    outcome->count += (size_t)__builtin_popcount(mask);
    while (outcome->reply && mask)
        reply_bulk(outcome->reply, group->members[name_mask_take(&mask)]);
}

/* Emits the members of `set` that are in none of `others`. */
static void emit_unless_in(struct outcome *outcome, const struct entry *set, const struct entry *others,
                           size_t other_count)
{
    struct set_group group;
    for (set_group_start(&group); set_next_group(set, &group);) {
        name_mask mask = set_group_all(&group);
        for (size_t i = 0; i < other_count && mask; i++)
            mask &= ~set_contains_group(&others[i], &group, mask);
        emit(outcome, &group, mask);
    }
}

/* Runs an operation that can only build a set, for an outcome that may be a reply. */
static void build_then_emit(struct operands *operands, struct outcome *outcome, set_operation *build)
{
    if (outcome->result) {
        build(operands, outcome);
        return;
    }
    struct entry scratch;
    entry_init_detached(&scratch, TYPE_SET);
    if (!all_integers(operands)) /* Only integers have an order that Redis keeps here. */
        set_make_table(&scratch, set_count(&operands->sets[0]));
    build(operands, &(struct outcome){.result = &scratch});
    emit_unless_in(outcome, &scratch, nullptr, 0);
    entry_discard(&scratch);
}

enum integer_operation { KEEP_COMMON, KEEP_OTHERS, ADD_ALL };

/* Applies each later set to the first. They must all be sets of integers, which are never spelt out here. */
static void combine_integers(const struct operands *operands, enum integer_operation operation,
                             struct outcome *outcome)
{
    const struct entry *sets = operands->sets;
    size_t room = operation == ADD_ALL ? total_count(operands) : intset_count(&sets[0]);
    int64_t on_stack[STACK_INTEGERS];
    int64_t *values = room <= STACK_INTEGERS ? on_stack : mem_alloc(room * sizeof *values);

    size_t count = intset_unpack(&sets[0], values);
    for (size_t i = 1; i < operands->count; i++) {
        count = operation == ADD_ALL ? intset_merge(&sets[i], values, count)
                                     : intset_filter(&sets[i], values, count, operation == KEEP_COMMON);
    }

    outcome->count = count;
    if (outcome->result)
        set_fill_integers(outcome->result, values, count);
    for (size_t i = 0; outcome->reply && i < count; i++)
        reply_bulk_integer(outcome->reply, values[i]);
    if (values != on_stack)
        mem_free(values);
}

/* Intersection. */

/* Redis stores an intersection in the order found, unless all of it turns out to be integers. */
static void prefer_integers(struct entry *result)
{
    if ((int64_t)set_count(result) > type_limits.set_max_intset_entries)
        return;
    int64_t value;
    for (struct set_walk walk = {}; set_next(result, &walk);) {
        if (!int_parse(walk.member, &value))
            return;
    }
    struct entry integers;
    entry_init_detached(&integers, TYPE_SET);
    emit_unless_in(&(struct outcome){.result = &integers}, result, nullptr, 0);
    entry_discard(result);
    *result = integers;
}

static void intersect(struct operands *operands, struct outcome *outcome)
{
    if (operands->count == 0 || operands->any_missing)
        return;
    struct entry *sets = operands->sets;
    sort_sets(sets, operands->count, smaller_first);
    if (all_integers(operands)) {
        combine_integers(operands, KEEP_COMMON, outcome);
        return;
    }

    bool starts_packed = outcome->result && entry_form(&sets[0]) != SET_INTEGERS;
    if (starts_packed)
        entry_set_form(outcome->result, SET_PACKED);
    struct set_group group;
    for (set_group_start(&group); outcome->count < outcome->limit && set_next_group(&sets[0], &group);) {
        name_mask mask = set_group_all(&group);
        for (size_t i = 1; i < operands->count && mask; i++) {
            if (!is_same_set(&sets[i], &sets[0]))
                mask = set_contains_group(&sets[i], &group, mask);
        }
        emit(outcome, &group, mask);
    }
    if (starts_packed)
        prefer_integers(outcome->result);
}

/* Union. */

static void build_union(struct operands *operands, struct outcome *outcome)
{
    size_t largest = 0;
    for (size_t i = 0; i < operands->count; i++) {
        if (set_count(&operands->sets[i]) > largest)
            largest = set_count(&operands->sets[i]);
    }
    if ((int64_t)largest > type_limits.set_max_intset_entries &&
        (int64_t)largest > type_limits.set_max_listpack_entries)
        set_make_table(outcome->result, largest);

    for (size_t i = 0; i < operands->count; i++)
        emit_unless_in(outcome, &operands->sets[i], nullptr, 0);
}

static void unite(struct operands *operands, struct outcome *outcome)
{
    if (operands->count == 0)
        return;
    if (operands->count <= UNION_BY_MERGING_MAX && all_integers(operands)) {
        combine_integers(operands, ADD_ALL, outcome);
        return;
    }
    if (outcome->result || operands->count > UNION_BY_PROBING_MAX) {
        build_then_emit(operands, outcome, build_union);
        return;
    }
    sort_sets(operands->sets, operands->count, larger_first);
    for (size_t i = 0; i < operands->count; i++)
        emit_unless_in(outcome, &operands->sets[i], operands->sets, i);
}

/* Difference. */

static void build_difference(struct operands *operands, struct outcome *outcome)
{
    emit_unless_in(outcome, &operands->sets[0], nullptr, 0);
    struct set_group group;
    for (size_t i = 1; i < operands->count && set_count(outcome->result); i++) {
        for (set_group_start(&group); set_next_group(&operands->sets[i], &group);)
            set_remove_group(outcome->result, &group, set_group_all(&group));
    }
}

static void subtract(struct operands *operands, struct outcome *outcome)
{
    if (operands->count == 0 || operands->first_missing)
        return;
    struct entry *sets = operands->sets;
    for (size_t i = 1; i < operands->count; i++) {
        if (is_same_set(&sets[i], &sets[0]))
            return;
    }

    /* Probing grows with the first set times the number of sets, and removing with all their members. */
    if (set_count(&sets[0]) * operands->count / 2 > total_count(operands)) {
        build_then_emit(operands, outcome, build_difference);
    } else if (all_integers(operands)) {
        combine_integers(operands, KEEP_OTHERS, outcome);
    } else {
        sort_sets(sets + 1, operands->count - 1, larger_first);
        emit_unless_in(outcome, &sets[0], sets + 1, operands->count - 1);
    }
}

/* The commands. */

static void reply_outcome(struct call *call, set_operation *operate)
{
    struct operands operands;
    if (!operands_open(call, call->argv + 1, (size_t)call->argc - 1, &operands))
        return;

    struct outcome outcome = {.reply = call->reply, .limit = SIZE_MAX};
    struct output_mark opened = reply_open(call->reply);
    operate(&operands, &outcome);
    reply_close_set(call->reply, opened, outcome.count);
    operands_close(&operands);
}

static void store_outcome(struct call *call, set_operation *operate, const char *event)
{
    struct operands operands;
    if (!operands_open(call, call->argv + 2, (size_t)call->argc - 2, &operands))
        return;

    struct entry result;
    entry_init_detached(&result, TYPE_SET);
    operate(&operands, &(struct outcome){.result = &result, .limit = SIZE_MAX});
    operands_close(&operands);

    size_t count = set_count(&result);
    call_store_result(call, call->argv[1], &result, count == 0, EVENT_SET, event);
    reply_integer(call->reply, (int64_t)count);
}

static void cmd_sinter(struct call *call)
{
    reply_outcome(call, intersect);
}

static void cmd_sunion(struct call *call)
{
    reply_outcome(call, unite);
}

static void cmd_sdiff(struct call *call)
{
    reply_outcome(call, subtract);
}

static void cmd_sinterstore(struct call *call)
{
    store_outcome(call, intersect, "sinterstore");
}

static void cmd_sunionstore(struct call *call)
{
    store_outcome(call, unite, "sunionstore");
}

static void cmd_sdiffstore(struct call *call)
{
    store_outcome(call, subtract, "sdiffstore");
}

static void cmd_sintercard(struct call *call)
{
    int64_t key_count, limit = 0;
    if (!arg_integer_between(call, call->argv[1], 1, INT64_MAX, &key_count,
                             "ERR numkeys should be greater than 0"))
        return;
    if (key_count > call->argc - 2) {
        reply_error(call->reply, "ERR Number of keys can't be greater than number of args");
        return;
    }
    for (int i = 2 + (int)key_count; i < call->argc; i += 2) {
        if (i + 1 == call->argc || !slice_is(call->argv[i], "limit")) {
            reply_error(call->reply, ERR_SYNTAX);
            return;
        }
        if (!arg_count(call, call->argv[i + 1], &limit, "ERR LIMIT can't be negative"))
            return;
    }

    struct operands operands;
    if (!operands_open(call, call->argv + 2, (size_t)key_count, &operands))
        return;
    struct outcome outcome = {.limit = limit ? (size_t)limit : SIZE_MAX};
    intersect(&operands, &outcome);
    operands_close(&operands);
    reply_integer(call->reply, (int64_t)(outcome.count < outcome.limit ? outcome.count : outcome.limit));
}

static const struct command set_algebra_commands[] = {
    {"sinter", cmd_sinter, .arity = -2, .flags = CMD_READONLY, .acl = ACL_SET,
     .keys = {KEY_RANGE(1, -1, 1, KEY_READ)}, .since = "1.0.0", .syntax = "key [key ...]",
     .summary = "Lists the members that all the sets have.", .tips = "nondeterministic_output_order"},
    {"sunion", cmd_sunion, .arity = -2, .flags = CMD_READONLY, .acl = ACL_SET,
     .keys = {KEY_RANGE(1, -1, 1, KEY_READ)}, .since = "1.0.0", .syntax = "key [key ...]",
     .summary = "Lists the members that any of the sets has.", .tips = "nondeterministic_output_order"},
    {"sdiff", cmd_sdiff, .arity = -2, .flags = CMD_READONLY, .acl = ACL_SET,
     .keys = {KEY_RANGE(1, -1, 1, KEY_READ)}, .since = "1.0.0", .syntax = "key [key ...]",
     .summary = "Lists the members that only the first set has.", .tips = "nondeterministic_output_order"},
    {"sinterstore", cmd_sinterstore, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_RANGE(2, -1, 1, KEY_READ)}, .since = "1.0.0",
     .syntax = "destination key [key ...]", .summary = "Stores the members that all the sets have."},
    {"sunionstore", cmd_sunionstore, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_RANGE(2, -1, 1, KEY_READ)}, .since = "1.0.0",
     .syntax = "destination key [key ...]", .summary = "Stores the members that any of the sets has."},
    {"sdiffstore", cmd_sdiffstore, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_RANGE(2, -1, 1, KEY_READ)}, .since = "1.0.0",
     .syntax = "destination key [key ...]", .summary = "Stores the members that only the first set has."},
    {"sintercard", cmd_sintercard, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SET,
     .keys = {KEY_COUNTED(1, 1, KEY_READ)}, .since = "7.0.0", .syntax = "numkeys key [key ...] [LIMIT limit]",
     .summary = "Counts the members that all the sets have."},
};

COMMAND_FAMILY("set", set_algebra_commands)
