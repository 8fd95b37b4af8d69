/* Sorted-set commands that sample or scan the members. */
#include "server/commands/picks.h"
#include "server/commands/scan.h"
#include "server/commands/zset/shared.h"
#include "storage/base/real.h"

static void write_pick(struct reply *reply, const struct entry *entry, size_t place, bool with_score)
{
    struct zset_item item = zset_sampled(entry, place);
    zset_reply_item(reply, &item, with_score ? SHAPE_FLAT : SHAPE_MEMBERS);
}

static void reply_picks(struct call *call, struct picks picks, const struct entry *entry)
{
    struct sample_source source = zset_sample_source(entry);
    /* As in Redis, a pick of everything comes highest first. */
    if (picks.count >= (int64_t)source.count)
        zset_reply_span(call->reply, entry, 0, source.count, true,
                        item_shape_for(call->reply, picks.with_values));
    else
        picks_reply(call, picks, &source, write_pick);
}

static void reply_one_pick(struct reply *reply, const struct entry *entry)
{
    struct sample_source source = zset_sample_source(entry);
    write_pick(reply, entry, sample_one(&source), false);
}

static void cmd_zrandmember(struct call *call)
{
    bool counted = call->argc > 2;
    struct picks picks = {};
    if (counted && !picks_parse(call, "withscores", &picks))
        return;

    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_FOUND) {
        if (counted)
            reply_picks(call, picks, &entry);
        else
            reply_one_pick(call->reply, &entry);
    } else if (state == KEY_MISSING) {
        if (counted)
            reply_array(call->reply, 0);
        else
            reply_null(call->reply);
    }
}

/* In a scan of a large set, and nowhere else, Redis prints scores with "%.17g". */
static void offer_as_large(struct scan *scan, struct zset_item item)
{
    if (!scan_selects(scan, item.member))
        return;
    char text[DOUBLE_TEXT_MAX];
    scan_add(scan, item.member);
    scan_add(scan, (struct slice){text, double_format_17_digits(text, item.score)});
}

static void offer_record(void *scan, struct record record)
{
    offer_as_large(scan, zset_record_item(record));
}

static void offer_all(struct scan *scan, const struct entry *entry)
{
    struct zset_walk walk;
    zset_walk_start(&walk, entry, 0, zset_count(entry), false);
    if (zset_is_skiplist(entry)) {
        for (const struct zset_item *item; (item = zset_walk_next(&walk));)
            offer_as_large(scan, *item);
        return;
    }
    while (zset_walk_refill(&walk)) {
        size_t count = 0;
        for (size_t i = 0; i < walk.batch_count; i++) {
            if (scan_selects(scan, walk.batch[i].member))
                walk.batch[count++] = walk.batch[i];
        }
        if (count == 0)
            continue;
        struct double_text scores[ZSET_WALK_BATCH];
        zset_format_scores(scores, walk.batch, count);
        struct slice items[2 * ZSET_WALK_BATCH];
        for (size_t i = 0; i < count; i++) {
            items[2 * i] = walk.batch[i].member;
            items[2 * i + 1] = (struct slice){scores[i].data, scores[i].len};
        }
        scan_add_many(scan, items, 2 * count);
    }
}

static void cmd_zscan(struct call *call)
{
    struct scan scan;
    struct entry entry;
    if (!scan_begin_value(&scan, call, TYPE_ZSET, &entry))
        return;
    const struct table *table = zset_table(&entry);
    if (table) {
        scan_table(&scan, table, offer_record, &scan);
    } else {
        offer_all(&scan, &entry);
        scan.cursor = 0;
    }
    scan_end(&scan);
}

static const struct command zset_browse_commands[] = {
    {"zrandmember", cmd_zrandmember, .arity = -2, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "6.2.0", .syntax = "key [count [WITHSCORES]]",
     .summary = "Picks members of a sorted set at random.", .tips = "nondeterministic_output"},
    {"zscan", cmd_zscan, .arity = -3, .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.8.0", .syntax = "key cursor [MATCH pattern] [COUNT count]",
     .summary = "Lists a sorted set's members and scores a few at a time.",
     .tips = "nondeterministic_output"},
};

COMMAND_FAMILY("sorted-set", zset_browse_commands)
