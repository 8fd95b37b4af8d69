/* Sorted sets. All members are read first, so that the set can be built from the bottom up. */
#include <math.h>

#include "storage/base/alloc.h"
#include "storage/base/keyed_hash.h"
#include "storage/base/prefetch.h"
#include "storage/base/real.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/read.h"
#include "storage/types/zset/order.h"

/* Comparing every pair of so few members is quicker than hashing them. */
enum { LOOKAHEAD = 16, FEW_MEMBERS = 12 };

static bool read_score(struct slice *input, enum rdb_type type, double *score)
{
    if (type == RDB_ZSET) {
        uint64_t bits;
        if (!rdb_read_word(input, &bits))
            return false;
        memcpy(score, &bits, sizeof bits);
        return !isnan(*score);
    }
    uint8_t len;
    struct slice text;
    if (!rdb_read_byte(input, &len) || len == RDB_SCORE_NAN)
        return false;
    *score = len == RDB_SCORE_INFINITY ? INFINITY : -INFINITY;
    return len > RDB_SCORE_NAN || (rdb_read_bytes(input, len, &text) && double_parse_lenient(text, score));
}

static bool read_plain(struct rdb_reader *reader, enum rdb_type type, struct zset_item *items, size_t count)
{
    rdb_items_clear(&reader->items);
    for (size_t i = 0; i < count; i++) {
        if (!rdb_items_read(&reader->items, &reader->input, 1) ||
            !read_score(&reader->input, type, &items[i].score))
            return false;
        items[i].member = reader->items.at[--reader->items.count];
    }
    return true;
}

static bool pair_up(const struct slice *texts, struct zset_item *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        items[i].member = texts[2 * i];
        if (!double_parse_lenient(texts[2 * i + 1], &items[i].score))
            return false;
    }
    return true;
}

/* Uses an open table whose slots hold the low half of a hash above 1 + the item's index. */
static bool many_have_duplicates(const struct zset_item *items, size_t count)
{
    size_t slot_count = count + count / 2 + 1;
    uint64_t *slots = mem_zalloc(slot_count * sizeof *slots);
    uint64_t hashes[LOOKAHEAD];
    bool found = false;
    for (size_t ahead = 0; ahead < count + LOOKAHEAD && !found; ahead++) {
        uint64_t *hash = &hashes[ahead % LOOKAHEAD];
        if (ahead >= LOOKAHEAD) {
            size_t index = ahead - LOOKAHEAD, at = (size_t)((__uint128_t)*hash * slot_count >> 64);
            for (; slots[at] && !found; at = at + 1 < slot_count ? at + 1 : 0)
                found = slots[at] >> 32 == (uint32_t)*hash &&
                        slice_equal(items[(uint32_t)slots[at] - 1].member, items[index].member);
            slots[at] = *hash << 32 | (index + 1);
        }
        if (ahead < count) {
            *hash = keyed_hash(items[ahead].member);
            prefetch_line(&slots[(__uint128_t)*hash * slot_count >> 64]);
        }
    }
    mem_free(slots);
    return found;
}

static bool has_duplicates(const struct zset_item *items, size_t count)
{
    if (count > FEW_MEMBERS)
        return many_have_duplicates(items, count);
    for (size_t i = 1; i < count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (slice_equal(items[earlier].member, items[i].member))
                return true;
        }
    }
    return false;
}

/* Large sets are stored highest first, and small ones lowest first. */
static void put_in_order(struct zset_item *items, size_t count)
{
    bool is_reversed = zset_compare(&items[0], &items[count - 1]) > 0;
    for (size_t low = 0, high = count - 1; is_reversed && low < high; low++, high--) {
        struct zset_item item = items[low];
        items[low] = items[high];
        items[high] = item;
    }
    zset_sort(items, count);
}

/* A member takes at least a byte, and its score one or eight. */
static bool read_member_count(struct rdb_reader *reader, enum rdb_type type, uint64_t *count)
{
    if (type == RDB_ZSET || type == RDB_ZSET_TEXT)
        return rdb_read_length(&reader->input, count) &&
               *count <= reader->input.len / (type == RDB_ZSET ? 9 : 2);
    if (!rdb_read_packed(reader, type == RDB_ZSET_ZIPLIST ? rdb_unpack_ziplist : rdb_unpack_listpack))
        return false;
    *count = reader->items.count / 2;
    return reader->items.count % 2 == 0;
}

bool rdb_read_zset(struct rdb_reader *reader, enum rdb_type type, struct entry *zset)
{
    uint64_t count;
    if (!read_member_count(reader, type, &count) || count >= UINT32_MAX)
        return false;
    if (count == 0)
        return true;
    struct zset_item few[FEW_MEMBERS] = {};
    struct zset_item *items = count <= FEW_MEMBERS ? few : mem_alloc(count * sizeof *items);
    bool valid = type == RDB_ZSET || type == RDB_ZSET_TEXT ? read_plain(reader, type, items, count)
                                                           : pair_up(reader->items.at, items, count);
    if (valid && has_duplicates(items, count))
        valid = rdb_refuse(reader, "has a member twice");
    if (valid) {
        put_in_order(items, count);
        zset_load(zset, items, count);
    }
    if (items != few)
        mem_free(items);
    return valid;
}
