/* ZUNION, ZINTER and ZDIFF, in their replying, storing and counting forms. */
#include "server/args.h"
#include "server/commands/zset/shared.h"
#include "storage/base/alloc.h"
#include "storage/types/set.h"
#include "storage/types/zset/combine.h"

enum destination { TO_REPLY, TO_KEY, TO_COUNT };

struct algebra {
    struct combination combination;
    enum destination destination;
    bool with_scores;
    int64_t limit; /* Zero for none. */
};

static bool find_operands(struct call *call, const struct slice *keys, struct combination *combination)
{
    for (size_t i = 0; i < combination->operand_count; i++) {
        struct operand *operand = &combination->operands[i];
        *operand = (struct operand){.weight = 1, .position = i};
        if (!call_read(call, keys[i], &operand->entry))
            continue;
        enum value_type type = entry_type(&operand->entry);
        if (type != TYPE_ZSET && type != TYPE_SET) {
            reply_error(call->reply, ERR_WRONG_TYPE);
            return false;
        }
        operand->count = type == TYPE_ZSET ? zset_count(&operand->entry) : set_count(&operand->entry);
    }
    return true;
}

static bool parse_aggregate(struct call *call, struct slice word, enum aggregate *aggregate)
{
    static const char *const names[] = {[AGGREGATE_SUM] = "sum",
                                        [AGGREGATE_MIN] = "min",
                                        [AGGREGATE_MAX] = "max",
                                        [AGGREGATE_COUNT] = "count"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (slice_is(word, names[i])) {
            *aggregate = (enum aggregate)i;
            return true;
        }
    }
    reply_error(call->reply, ERR_SYNTAX);
    return false;
}

static bool parse_weights(struct call *call, const struct slice *texts, struct combination *combination)
{
    for (size_t i = 0; i < combination->operand_count; i++) {
        if (!arg_double(call, texts[i], &combination->operands[i].weight, "ERR weight value is not a float"))
            return false;
    }
    return true;
}

static bool parse_options(struct call *call, int at, struct algebra *algebra)
{
    struct combination *combination = &algebra->combination;
    bool merges_scores = combination->operation != COMBINE_DIFFERENCE && algebra->destination != TO_COUNT;
    int key_count = (int)combination->operand_count;
    while (at < call->argc) {
        struct slice word = call->argv[at++];
        int remaining = call->argc - at;
        if (merges_scores && remaining >= key_count && slice_is(word, "weights")) {
            if (!parse_weights(call, call->argv + at, combination))
                return false;
            at += key_count;
        } else if (merges_scores && remaining > 0 && slice_is(word, "aggregate")) {
            if (!parse_aggregate(call, call->argv[at++], &combination->aggregate))
                return false;
        } else if (algebra->destination == TO_REPLY && slice_is(word, "withscores")) {
            algebra->with_scores = true;
        } else if (algebra->destination == TO_COUNT && remaining > 0 && slice_is(word, "limit")) {
            if (!arg_count(call, call->argv[at++], &algebra->limit, "ERR LIMIT can't be negative"))
                return false;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

static void deliver(struct call *call, const struct algebra *algebra)
{
    if (algebra->destination == TO_COUNT) {
        size_t limit = algebra->limit ? (size_t)algebra->limit : SIZE_MAX;
        reply_integer(call->reply, (int64_t)zset_count_common(&algebra->combination, limit));
        return;
    }

    struct combined result;
    zset_combine(&algebra->combination, &result);
    if (algebra->destination == TO_KEY) {
        zset_store_items(call, call->argv[1], result.items, result.count, call->command->name);
    } else {
        enum item_shape shape = item_shape_for(call->reply, algebra->with_scores);
        zset_sort(result.items, result.count);
        zset_reply_header(call->reply, result.count, shape);
        for (size_t i = 0; i < result.count; i++)
            zset_reply_item(call->reply, &result.items[i], shape);
    }
    combined_free(&result);
}

static void run_algebra(struct call *call, enum combine_operation operation, enum destination destination)
{
    int at = destination == TO_KEY ? 2 : 1;
    int64_t key_count;
    if (!arg_integer(call, call->argv[at++], &key_count, nullptr))
        return;
    if (key_count < 1) {
        reply_errorf(call->reply, "ERR at least 1 input key is needed for '%s' command", call->command->name);
        return;
    }
    if (key_count > call->argc - at) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }

    struct operand few[8];
    size_t count = (size_t)key_count;
    struct operand *operands = count <= COUNT_OF(few) ? few : mem_alloc(count * sizeof *operands);
    struct algebra algebra = {{operation, AGGREGATE_SUM, operands, count}, destination};
    /* Redis checks the keys' types before the options. */
    if (find_operands(call, call->argv + at, &algebra.combination) &&
        parse_options(call, at + (int)count, &algebra))
        deliver(call, &algebra);
    if (operands != few)
        mem_free(operands);
}

static void cmd_zunion(struct call *call)
{
    run_algebra(call, COMBINE_UNION, TO_REPLY);
}

static void cmd_zunionstore(struct call *call)
{
    run_algebra(call, COMBINE_UNION, TO_KEY);
}

static void cmd_zinter(struct call *call)
{
    run_algebra(call, COMBINE_INTERSECTION, TO_REPLY);
}

static void cmd_zinterstore(struct call *call)
{
    run_algebra(call, COMBINE_INTERSECTION, TO_KEY);
}

static void cmd_zintercard(struct call *call)
{
    run_algebra(call, COMBINE_INTERSECTION, TO_COUNT);
}

static void cmd_zdiff(struct call *call)
{
    run_algebra(call, COMBINE_DIFFERENCE, TO_REPLY);
}

static void cmd_zdiffstore(struct call *call)
{
    run_algebra(call, COMBINE_DIFFERENCE, TO_KEY);
}

static const struct command zset_algebra_commands[] = {
    {"zunion", cmd_zunion, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_COUNTED(1, 1, KEY_READ)}, .since = "6.2.0",
     .syntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] "
               "[WITHSCORES]",
     .summary = "Lists the members that are in any of the keys, with their scores combined."},
    {"zunionstore", cmd_zunionstore, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_COUNTED(2, 1, KEY_READ)}, .since = "2.0.0",
     .syntax = "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX "
               "| COUNT>]",
     .summary = "Saves the members that are in any of the keys, with their scores combined."},
    {"zinter", cmd_zinter, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_COUNTED(1, 1, KEY_READ)}, .since = "6.2.0",
     .syntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] "
               "[WITHSCORES]",
     .summary = "Lists the members that are in all of the keys, with their scores combined."},
    {"zinterstore", cmd_zinterstore, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_COUNTED(2, 1, KEY_READ)}, .since = "2.0.0",
     .syntax = "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX "
               "| COUNT>]",
     .summary = "Saves the members that are in all of the keys, with their scores combined."},
    {"zintercard", cmd_zintercard, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_COUNTED(1, 1, KEY_READ)}, .since = "7.0.0", .syntax = "numkeys key [key ...] [LIMIT limit]",
     .summary = "Counts the members that are in all of the keys."},
    {"zdiff", cmd_zdiff, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_COUNTED(1, 1, KEY_READ)}, .since = "6.2.0", .syntax = "numkeys key [key ...] [WITHSCORES]",
     .summary = "Lists the first key's members that are in none of the others."},
    {"zdiffstore", cmd_zdiffstore, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_COUNTED(2, 1, KEY_READ)}, .since = "6.2.0",
     .syntax = "destination numkeys key [key ...]",
     .summary = "Saves the first key's members that are in none of the others."},
};

COMMAND_FAMILY("sorted-set", zset_algebra_commands)
