/* Sorted-set commands that name members. */
#include <math.h>

#include "server/args.h"
#include "server/commands/zset/shared.h"
#include "storage/base/alloc.h"

enum outcome { OUTCOME_SKIPPED, OUTCOME_UNCHANGED, OUTCOME_UPDATED, OUTCOME_ADDED, OUTCOME_NAN };

/* With ZADD_INCR, *score goes in as the increment and comes out as the sum. */
static enum outcome add_one(struct entry *entry, unsigned options, struct slice member, double *score)
{
    struct zset_slot slot = zset_locate(entry, member);
    if (options & (slot.found ? ZADD_NX : ZADD_XX))
        return OUTCOME_SKIPPED;
    if (slot.found) {
        if (options & ZADD_INCR)
            *score += slot.score;
        if (isnan(*score))
            return OUTCOME_NAN;
        if ((options & ZADD_GT && *score <= slot.score) || (options & ZADD_LT && *score >= slot.score))
            return OUTCOME_SKIPPED;
        if (*score == slot.score)
            return OUTCOME_UNCHANGED;
    }
    zset_put(entry, &slot, *score);
    return slot.found ? OUTCOME_UPDATED : OUTCOME_ADDED;
}

void zadd_items(struct call *call, unsigned options, const struct zset_item *items, size_t count)
{
    struct slice key = call->argv[1];
    struct entry entry;
    enum key_state state = call_write_as(call, key, TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;

    int64_t added = 0, updated = 0;
    enum outcome last = OUTCOME_SKIPPED;
    double score = 0;
    if (state == KEY_FOUND || !(options & ZADD_XX)) {
        if (state == KEY_MISSING)
            call_create(call, key, TYPE_ZSET, &entry);
        zset_expect(&entry, count);
        for (size_t i = 0; i < count; i++) {
            score = items[i].score;
            last = add_one(&entry, options, items[i].member, &score);
            added += last == OUTCOME_ADDED;
            updated += last == OUTCOME_UPDATED;
        }
    }
    if (added + updated > 0)
        call_changed_many(call, key, EVENT_ZSET, options & ZADD_INCR ? "zincr" : "zadd",
                          (size_t)(added + updated));

    if (!(options & ZADD_INCR))
        reply_integer(call->reply, options & ZADD_CH ? added + updated : added);
    else if (last == OUTCOME_NAN)
        reply_error(call->reply, "ERR resulting score is not a number (NaN)");
    else if (last == OUTCOME_SKIPPED)
        reply_null(call->reply);
    else
        reply_double(call->reply, score);
}

unsigned zadd_option_named(struct slice word)
{
    if (slice_is(word, "nx"))
        return ZADD_NX;
    if (slice_is(word, "xx"))
        return ZADD_XX;
    if (slice_is(word, "gt"))
        return ZADD_GT;
    if (slice_is(word, "lt"))
        return ZADD_LT;
    if (slice_is(word, "ch"))
        return ZADD_CH;
    return slice_is(word, "incr") ? ZADD_INCR : 0;
}

static const char *zadd_usage_error(unsigned options, int args)
{
    if (args == 0 || args % 2 != 0)
        return ERR_SYNTAX;
    if (options & ZADD_NX && options & ZADD_XX)
        return "ERR XX and NX options at the same time are not compatible";
    unsigned exclusive = options & (ZADD_NX | ZADD_GT | ZADD_LT);
    if (exclusive & (exclusive - 1))
        return "ERR GT, LT, and/or NX options at the same time are not compatible";
    if (options & ZADD_INCR && args > 2)
        return "ERR INCR option supports a single increment-element pair";
    return nullptr;
}

static void parse_and_add(struct call *call, unsigned options)
{
    int at = 2;
    for (unsigned option; at < call->argc && (option = zadd_option_named(call->argv[at])); at++)
        options |= option;
    const char *error = zadd_usage_error(options, call->argc - at);
    if (error) {
        reply_error(call->reply, error);
        return;
    }

    size_t count = (size_t)(call->argc - at) / 2, parsed = 0;
    struct zset_item few[16];
    struct zset_item *items = count <= COUNT_OF(few) ? few : mem_alloc(count * sizeof *items);
    for (; at < call->argc && arg_double(call, call->argv[at], &items[parsed].score, nullptr); at += 2)
        items[parsed++].member = call->argv[at + 1];
    if (parsed == count)
        zadd_items(call, options, items, count);
    if (items != few)
        mem_free(items);
}

static void cmd_zadd(struct call *call)
{
    parse_and_add(call, 0);
}

/* Redis reads ZADD's options here too, so an increment of "nx" is a syntax error. */
static void cmd_zincrby(struct call *call)
{
    parse_and_add(call, ZADD_INCR);
}

static void cmd_zrem(struct call *call)
{
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    int64_t removed = 0;
    for (int i = 2; state == KEY_FOUND && i < call->argc; i++)
        removed += zset_remove(&entry, call->argv[i]);
    if (removed > 0) {
        call_changed_many(call, call->argv[1], EVENT_ZSET, "zrem", (size_t)removed);
        if (zset_count(&entry) == 0)
            call_delete_emptied(call, call->argv[1], &entry);
    }
    reply_integer(call->reply, removed);
}

static void cmd_zcard(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)zset_count(&entry) : 0);
}

static void cmd_zscore(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    double score;
    if (state == KEY_FOUND && zset_score(&entry, call->argv[2], &score))
        reply_double(call->reply, score);
    else if (state != KEY_WRONG_TYPE)
        reply_null(call->reply);
}

static void cmd_zmscore(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    reply_array(call->reply, (size_t)call->argc - 2);
    for (int at = 2; at < call->argc;) {
        struct zset_item items[ZSET_WALK_BATCH];
        size_t count = 0;
        while (count < COUNT_OF(items) && at < call->argc)
            items[count++] = (struct zset_item){call->argv[at++], NAN};
        if (state == KEY_FOUND)
            zset_score_many(&entry, items, count);
        for (size_t i = 0; i < count; i++) {
            if (isnan(items[i].score))
                reply_null(call->reply);
            else
                reply_double(call->reply, items[i].score);
        }
    }
}

static void reply_rank(struct call *call, bool reverse)
{
    if (call->argc > 4) {
        reply_wrong_arity(call->reply, call->command);
        return;
    }
    bool with_score = call->argc == 4;
    if (with_score && !slice_is(call->argv[3], "withscore")) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }

    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    size_t rank;
    double score;
    if (state == KEY_MISSING || !zset_rank(&entry, call->argv[2], &rank, &score)) {
        if (with_score)
            reply_null_array(call->reply);
        else
            reply_null(call->reply);
        return;
    }
    if (with_score)
        reply_array(call->reply, 2);
    reply_integer(call->reply, (int64_t)(reverse ? zset_count(&entry) - 1 - rank : rank));
    if (with_score)
        reply_double(call->reply, score);
}

static void cmd_zrank(struct call *call)
{
    reply_rank(call, false);
}

static void cmd_zrevrank(struct call *call)
{
    reply_rank(call, true);
}

static const struct command zset_members_commands[] = {
    {"zadd", cmd_zadd, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "1.2.0",
     .syntax = "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
     .summary = "Adds members to a sorted set, or changes their scores.", .member = 3},
    {"zincrby", cmd_zincrby, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "1.2.0",
     .syntax = "key increment member", .summary = "Adds an amount to a member's score.", .member = 3},
    {"zrem", cmd_zrem, .arity = -3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "1.2.0", .syntax = "key member [member ...]",
     .summary = "Takes the named members out of a sorted set.", .member = 2},
    {"zcard", cmd_zcard, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "1.2.0", .syntax = "key",
     .summary = "Counts a sorted set's members."},
    {"zscore", cmd_zscore, .arity = 3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.2.0", .syntax = "key member",
     .summary = "Gives a member's score.", .member = 2},
    {"zmscore", cmd_zmscore, .arity = -3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "6.2.0", .syntax = "key member [member ...]",
     .summary = "Gives the scores of several members.", .member = 2},
    {"zrank", cmd_zrank, .arity = -3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.0.0", .syntax = "key member [WITHSCORE]",
     .summary = "Gives a member's place, counting from the lowest score.", .member = 2},
    {"zrevrank", cmd_zrevrank, .arity = -3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.0.0", .syntax = "key member [WITHSCORE]",
     .summary = "Gives a member's place, counting from the highest score.", .member = 2},
};

COMMAND_FAMILY("sorted-set", zset_members_commands)
