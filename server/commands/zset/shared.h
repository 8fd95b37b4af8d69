/* What the sorted-set commands share with each other and with the geo commands. */
#pragma once

#include "server/call.h"
#include "storage/base/real.h"
#include "storage/types/zset.h"

enum zadd_option {
    ZADD_NX = 1 << 0,
    ZADD_XX = 1 << 1,
    ZADD_GT = 1 << 2,
    ZADD_LT = 1 << 3,
    ZADD_CH = 1 << 4,
    ZADD_INCR = 1 << 5,
};

/* Zero if the word is none of them. */
unsigned zadd_option_named(struct slice word);

/* All of ZADD that follows reading its arguments, the reply included. The key is the first argument. */
void zadd_items(struct call *call, unsigned options, const struct zset_item *items, size_t count);

/* Members alone; members and scores in turn; or an array of two for each. */
enum item_shape { SHAPE_MEMBERS, SHAPE_FLAT, SHAPE_PAIRS };

static inline enum item_shape item_shape_for(const struct reply *reply, bool with_scores)
{
    if (!with_scores)
        return SHAPE_MEMBERS;
    return reply->protocol == 2 ? SHAPE_FLAT : SHAPE_PAIRS;
}

static inline void zset_reply_header(struct reply *reply, size_t count, enum item_shape shape)
{
    reply_array(reply, shape == SHAPE_FLAT ? 2 * count : count);
}

/* All of an item but its score. */
static inline void zset_reply_member(struct reply *reply, const struct zset_item *item, enum item_shape shape)
{
    if (shape == SHAPE_PAIRS)
        reply_array(reply, 2);
    reply_bulk(reply, item->member);
}

static inline void zset_reply_item(struct reply *reply, const struct zset_item *item, enum item_shape shape)
{
    zset_reply_member(reply, item, shape);
    if (shape != SHAPE_MEMBERS)
        reply_double(reply, item->score);
}

/* For up to ZSET_WALK_BATCH items. */
void zset_format_scores(struct double_text *texts, const struct zset_item *items, size_t count);

/* Writes the items that zset_walk_start() would give, without a header. */
void zset_reply_items(struct reply *reply, const struct entry *entry, size_t first, size_t count,
                      bool reverse, enum item_shape shape);

/* The same as an array. */
static inline void zset_reply_span(struct reply *reply, const struct entry *entry, size_t first, size_t count,
                                   bool reverse, enum item_shape shape)
{
    zset_reply_header(reply, count, shape);
    zset_reply_items(reply, entry, first, count, reverse, shape);
}

/* Removes a span of ranks and reports `event`. The key goes too if that is all of its members. */
void zset_remove_and_report(struct call *call, struct slice key, struct entry *entry, size_t first,
                            size_t count, const char *event);

/* Ends a STORE command, with the count as its reply. The items, which it sorts, may point into the value
 * that they replace. */
void zset_store_items(struct call *call, struct slice key, struct zset_item *items, size_t count,
                      const char *event);
