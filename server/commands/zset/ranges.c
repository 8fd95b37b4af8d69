/* Sorted-set commands on a range of ranks, scores or members. Each kind of range is first turned into a
 * span of ranks, so LIMIT's offset costs nothing. */
#include "server/args.h"
#include "server/commands/zset/shared.h"
#include "storage/base/alloc.h"
#include "storage/base/real.h"
#include "storage/types/zset/packed.h"

enum range_kind { BY_RANK, BY_SCORE, BY_MEMBER };

/* The range's kind says which of the fields are used. */
struct range_end {
    int64_t rank;
    double score;
    struct slice member;
    int infinity; /* Of members: -1 for "-", 1 for "+". */
    bool exclusive;
};

struct range {
    enum range_kind kind;
    struct range_end min, max;
};

struct span {
    size_t first;
    size_t count;
};

static struct slice without_first_byte(struct slice text)
{
    return (struct slice){text.data + 1, text.len - 1};
}

static bool parse_score_end(struct slice text, struct range_end *end)
{
    end->exclusive = text.len > 0 && text.data[0] == '(';
    return double_parse_lenient(end->exclusive ? without_first_byte(text) : text, &end->score);
}

static bool parse_member_end(struct slice text, struct range_end *end)
{
    if (text.len == 0)
        return false;
    char first = text.data[0];
    end->member = without_first_byte(text);
    end->exclusive = first == '(';
    end->infinity = (first == '+') - (first == '-');
    /* Redis reads these two as C strings. */
    if (end->infinity)
        return text.len == 1 || text.data[1] == '\0';
    return first == '(' || first == '[';
}

/* Returns false after an error reply. */
static bool parse_range(struct call *call, struct slice min, struct slice max, struct range *range)
{
    switch (range->kind) {
    case BY_RANK:
        return arg_integer(call, min, &range->min.rank, nullptr) &&
               arg_integer(call, max, &range->max.rank, nullptr);
    case BY_SCORE:
        if (parse_score_end(min, &range->min) && parse_score_end(max, &range->max))
            return true;
        reply_error(call->reply, "ERR min or max is not a float");
        break;
    case BY_MEMBER:
        if (parse_member_end(min, &range->min) && parse_member_end(max, &range->max))
            return true;
        reply_error(call->reply, "ERR min or max not valid string range item");
        break;
    }
    return false;
}

static size_t count_below(const struct entry *entry, enum range_kind kind, const struct range_end *end,
                          bool or_equal)
{
    if (kind == BY_SCORE)
        return zset_count_below_score(entry, end->score, or_equal);
    if (end->infinity)
        return end->infinity > 0 ? zset_count(entry) : 0;
    return zset_count_below_member(entry, end->member, or_equal);
}

/* With `reverse`, a range of ranks counts from the highest member. The span never does. */
static struct span span_of(const struct entry *entry, const struct range *range, bool reverse)
{
    if (range->kind == BY_RANK) {
        size_t length = zset_count(entry);
        int64_t start = range->min.rank, stop = range->max.rank;
        if (!range_clamp(&start, &stop, length))
            return (struct span){0, 0};
        return (struct span){reverse ? length - 1 - (size_t)stop : (size_t)start, (size_t)(stop - start + 1)};
    }
    size_t first = count_below(entry, range->kind, &range->min, range->min.exclusive);
    size_t end = count_below(entry, range->kind, &range->max, !range->max.exclusive);
    return (struct span){first, end > first ? end - first : 0};
}

struct query {
    struct range range;
    bool reverse;
    bool with_scores;
    bool stores;
    bool takes_modifiers; /* BYSCORE, BYLEX and REV. */
    int64_t offset;
    int64_t limit; /* Negative for none. */
};

static bool parse_options(struct call *call, int at, struct query *query)
{
    query->limit = -1;
    for (; at < call->argc; at++) {
        struct slice word = call->argv[at];
        bool takes_kind = query->takes_modifiers && query->range.kind == BY_RANK;
        if (!query->stores && slice_is(word, "withscores")) {
            query->with_scores = true;
        } else if (slice_is(word, "limit") && at + 2 < call->argc) {
            if (!arg_integer(call, call->argv[at + 1], &query->offset, nullptr) ||
                !arg_integer(call, call->argv[at + 2], &query->limit, nullptr))
                return false;
            at += 2;
        } else if (query->takes_modifiers && !query->reverse && slice_is(word, "rev")) {
            query->reverse = true;
        } else if (takes_kind && slice_is(word, "byscore")) {
            query->range.kind = BY_SCORE;
        } else if (takes_kind && slice_is(word, "bylex")) {
            query->range.kind = BY_MEMBER;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

/* Reads what follows the source key, which is at `key_at`. */
static bool parse_query(struct call *call, int key_at, struct query *query)
{
    if (!parse_options(call, key_at + 3, query))
        return false;
    /* Redis cannot tell a count of -1 from no LIMIT at all, and then ignores the offset. */
    if (query->range.kind == BY_RANK && query->limit != -1) {
        reply_error(call->reply,
                    ERR_SYNTAX ", LIMIT is only supported in combination with either BYSCORE or BYLEX");
        return false;
    }
    if (query->range.kind == BY_MEMBER && query->with_scores) {
        reply_error(call->reply, ERR_SYNTAX ", WITHSCORES not supported in combination with BYLEX");
        return false;
    }
    const struct slice *ends = call->argv + key_at + 1;
    bool max_first = query->reverse && query->range.kind != BY_RANK;
    return parse_range(call, ends[max_first], ends[!max_first], &query->range);
}

static struct span select_span(const struct entry *entry, const struct query *query)
{
    struct span span = span_of(entry, &query->range, query->reverse);
    if (query->range.kind == BY_RANK)
        return span;
    if (query->offset < 0 || (size_t)query->offset >= span.count)
        return (struct span){0, 0};
    size_t skipped = (size_t)query->offset, count = span.count - skipped;
    if (query->limit >= 0 && (size_t)query->limit < count)
        count = (size_t)query->limit;
    return (struct span){span.first + (query->reverse ? span.count - skipped - count : skipped), count};
}

static void reply_query(struct call *call, struct query *query)
{
    if (!parse_query(call, 1, query))
        return;
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_MISSING)
        reply_array(call->reply, 0);
    if (state != KEY_FOUND)
        return;

    struct span span = select_span(&entry, query);
    enum item_shape shape = item_shape_for(call->reply, query->with_scores);
    zset_reply_span(call->reply, &entry, span.first, span.count, query->reverse, shape);
}

static void cmd_zrange(struct call *call)
{
    reply_query(call, &(struct query){.takes_modifiers = true});
}

static void cmd_zrevrange(struct call *call)
{
    reply_query(call, &(struct query){.reverse = true});
}

static void cmd_zrangebyscore(struct call *call)
{
    reply_query(call, &(struct query){.range.kind = BY_SCORE});
}

static void cmd_zrevrangebyscore(struct call *call)
{
    reply_query(call, &(struct query){.range.kind = BY_SCORE, .reverse = true});
}

static void cmd_zrangebylex(struct call *call)
{
    reply_query(call, &(struct query){.range.kind = BY_MEMBER});
}

static void cmd_zrevrangebylex(struct call *call)
{
    reply_query(call, &(struct query){.range.kind = BY_MEMBER, .reverse = true});
}

/* Redis adds the members one at a time. Unless a range of ranks tells it the size beforehand, the first ones
 * pass through its compact form, which has no negative zero. */
static void drop_negative_zeros(struct zset_item *items, size_t count, const struct query *query)
{
    if (query->range.kind == BY_RANK && !zpacked_allows(count, 0, 0))
        return;
    for (size_t added = 0; added < count; added++) {
        struct zset_item *item = &items[query->reverse ? count - 1 - added : added];
        if (!zpacked_allows(added + 1, item->member.len, 0))
            return;
        item->score += 0.0;
    }
}

static void cmd_zrangestore(struct call *call)
{
    struct query query = {.takes_modifiers = true, .stores = true};
    if (!parse_query(call, 2, &query))
        return;
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[2], TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;

    struct span span = state == KEY_FOUND ? select_span(&entry, &query) : (struct span){0, 0};
    struct zset_item *items = mem_alloc((span.count + 1) * sizeof *items);
    if (span.count > 0)
        zset_read(&entry, span.first, span.count, items);
    drop_negative_zeros(items, span.count, &query);
    zset_store_items(call, call->argv[1], items, span.count, "zrangestore");
    mem_free(items);
}

static void count_range(struct call *call, enum range_kind kind)
{
    struct range range = {kind};
    if (!parse_range(call, call->argv[2], call->argv[3], &range))
        return;
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)span_of(&entry, &range, false).count : 0);
}

static void cmd_zcount(struct call *call)
{
    count_range(call, BY_SCORE);
}

static void cmd_zlexcount(struct call *call)
{
    count_range(call, BY_MEMBER);
}

/* The event has the command's name. */
static void remove_range(struct call *call, enum range_kind kind)
{
    struct range range = {kind};
    if (!parse_range(call, call->argv[2], call->argv[3], &range))
        return;
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    struct span span = state == KEY_FOUND ? span_of(&entry, &range, false) : (struct span){0, 0};
    if (span.count > 0)
        zset_remove_and_report(call, call->argv[1], &entry, span.first, span.count, call->command->name);
    reply_integer(call->reply, (int64_t)span.count);
}

static void cmd_zremrangebyrank(struct call *call)
{
    remove_range(call, BY_RANK);
}

static void cmd_zremrangebyscore(struct call *call)
{
    remove_range(call, BY_SCORE);
}

static void cmd_zremrangebylex(struct call *call)
{
    remove_range(call, BY_MEMBER);
}

#define MIXED_SCORES_DIFFER                                                                           \
    "Ranges of members are defined only while all scores are equal; otherwise the result may not be " \
    "Redis's."

static const struct command zset_ranges_commands[] = {
    {"zrange", cmd_zrange, .arity = -4, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.2.0",
     .syntax = "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
     .summary = "Lists the members between two ranks, scores or names.", .differs = MIXED_SCORES_DIFFER},
    {"zrevrange", cmd_zrevrange, .arity = -4, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.2.0", .syntax = "key start stop [WITHSCORES]",
     .summary = "Lists the members between two ranks, highest first."},
    {"zrangebyscore", cmd_zrangebyscore, .arity = -4, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "1.0.5",
     .syntax = "key min max [WITHSCORES] [LIMIT offset count]",
     .summary = "Lists the members between two scores."},
    {"zrevrangebyscore", cmd_zrevrangebyscore, .arity = -4, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.2.0",
     .syntax = "key max min [WITHSCORES] [LIMIT offset count]",
     .summary = "Lists the members between two scores, highest first."},
    {"zrangebylex", cmd_zrangebylex, .arity = -4, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.8.9", .syntax = "key min max [LIMIT offset count]",
     .summary = "Lists the members between two names.", .differs = MIXED_SCORES_DIFFER},
    {"zrevrangebylex", cmd_zrevrangebylex, .arity = -4, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.8.9", .syntax = "key max min [LIMIT offset count]",
     .summary = "Lists the members between two names, last first.", .differs = MIXED_SCORES_DIFFER},
    {"zrangestore", cmd_zrangestore, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_AT(2, KEY_READ)}, .since = "6.2.0",
     .syntax = "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
     .summary = "Copies a range of a sorted set to another key.", .differs = MIXED_SCORES_DIFFER},
    {"zcount", cmd_zcount, .arity = 4, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.0.0", .syntax = "key min max",
     .summary = "Counts the members between two scores."},
    {"zlexcount", cmd_zlexcount, .arity = 4, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.8.9", .syntax = "key min max",
     .summary = "Counts the members between two names.", .differs = MIXED_SCORES_DIFFER},
    {"zremrangebyrank", cmd_zremrangebyrank, .arity = 4, .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "2.0.0", .syntax = "key start stop",
     .summary = "Deletes the members between two ranks."},
    {"zremrangebyscore", cmd_zremrangebyscore, .arity = 4, .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "1.2.0", .syntax = "key min max",
     .summary = "Deletes the members between two scores."},
    {"zremrangebylex", cmd_zremrangebylex, .arity = 4, .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "2.8.9", .syntax = "key min max",
     .summary = "Deletes the members between two names.", .differs = MIXED_SCORES_DIFFER},
};

COMMAND_FAMILY("sorted-set", zset_ranges_commands)
