#include "storage/types/zset/packed.h"

#include <math.h>

#include "storage/base/number.h"
#include "storage/types/block.h"
#include "storage/types/limits.h"

enum { SCORE_SIZE_BITS = 3, PAYLOAD_BYTES_MAX = 1 << 30 };

/* An item whose score is not decoded yet. */
struct raw_item {
    struct slice score;
    struct slice member;
};

struct contents {
    const char *items;
    size_t count;
};

static struct contents contents_of(const struct entry *entry)
{
    uint64_t count = 0;
    const char *items = entry->size ? varint_read(entry->payload, &count) : entry->payload;
    return (struct contents){items, count};
}

static inline const char *read_raw(const char *from, struct raw_item *raw)
{
    uint64_t header;
    from = varint_read(from, &header);
    raw->score = (struct slice){from, header % (1 << SCORE_SIZE_BITS) + 1};
    raw->member = (struct slice){from + raw->score.len, header >> SCORE_SIZE_BITS};
    return raw->member.data + raw->member.len;
}

const char *zpacked_skip(const char *from, size_t count)
{
    struct raw_item raw;
    while (count-- > 0)
        from = read_raw(from, &raw);
    return from;
}

/* Loads the eight bytes that end with the score. The record's and the payload's headers are enough to keep
 * that inside the record. */
static inline double decode_score(struct slice bytes)
{
    uint64_t bits = load_u64(bytes.data + bytes.len - sizeof bits);
    if (bytes.len < sizeof(double))
        return (double)((int64_t)bits >> (64 - 8 * bytes.len));
    double score;
    memcpy(&score, &bits, sizeof score);
    return score;
}

/* Comparing the bits tells -0 from 0. */
static size_t score_size(double score)
{
    if (fabs(score) >= 0x1p55 || load_u64(&score) != load_u64(&(double){(double)(int64_t)score}))
        return sizeof(double);
    size_t bits = 64 - (size_t)__builtin_clrsbll((int64_t)score);
    return (bits + 7) / 8;
}

/* Adding zero turns -0 into 0. */
static struct zset_item as_stored(const struct entry *entry, struct zset_item item)
{
    return (struct zset_item){item.member,
                              entry_form(entry) == ZPACKED_PLAIN ? item.score + 0.0 : item.score};
}

static size_t item_size(struct zset_item item)
{
    return varint_size(item.member.len << SCORE_SIZE_BITS) + score_size(item.score) + item.member.len;
}

static char *write_item(char *to, struct zset_item item)
{
    size_t size = score_size(item.score);
    to = varint_write(to, item.member.len << SCORE_SIZE_BITS | (size - 1));
    if (size == sizeof(double)) {
        memcpy(to, &item.score, sizeof(double));
    } else {
        for (size_t i = 0; i < size; i++)
            to[i] = (char)((uint64_t)(int64_t)item.score >> (8 * i));
    }
    return slice_copy(to + size, item.member);
}

static size_t header_size(size_t count)
{
    return count ? varint_size(count) : 0;
}

static void change_count(struct entry *entry, size_t old_count, size_t count)
{
    if (header_size(count) != header_size(old_count))
        entry_splice(entry, 0, header_size(old_count), header_size(count));
    if (count)
        varint_write(entry->payload, count);
}

size_t zpacked_count(const struct entry *entry)
{
    return contents_of(entry).count;
}

bool zpacked_allows(size_t count, size_t longest, size_t bytes)
{
    return count <= (size_t)type_limits.zset_max_listpack_entries &&
           longest <= (size_t)type_limits.zset_max_listpack_value && bytes <= PAYLOAD_BYTES_MAX;
}

bool zpacked_admit(struct entry *entry, size_t count, size_t longest, size_t bytes)
{
    if (likely(entry_form(entry) == ZPACKED_PLAIN && zpacked_allows(count, longest, bytes)))
        return true;
    if (!zpacked_allows(count, 0, bytes) || !block_may_be_oversized(count, bytes))
        return false;
    entry_set_form(entry, ZPACKED_OVERSIZED);
    return true;
}

size_t zpacked_find(const struct entry *entry, struct zset_slot *slot)
{
    struct contents set = contents_of(entry);
    const char *at = set.items;
    for (size_t rank = 0; rank < set.count; rank++) {
        struct raw_item raw;
        const char *next = read_raw(at, &raw);
        if (slice_equal(raw.member, slot->member)) {
            slot->found = true;
            slot->score = decode_score(raw.score);
            slot->position = (size_t)(at - set.items);
            return rank;
        }
        at = next;
    }
    return set.count;
}

const char *zpacked_seek_bound(const struct entry *entry, const struct zset_bound *bound, size_t *rank)
{
    struct contents set = contents_of(entry);
    const char *at = set.items;
    size_t below = 0;
    for (; below < set.count; below++) {
        struct raw_item raw;
        const char *next = read_raw(at, &raw);
        if (!zset_is_below((struct zset_item){raw.member, decode_score(raw.score)}, bound))
            break;
        at = next;
    }
    *rank = below;
    return at;
}

const char *zpacked_seek(const struct entry *entry, size_t rank)
{
    return zpacked_skip(contents_of(entry).items, rank);
}

const char *zpacked_read(const char *from, struct zset_item *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct raw_item raw;
        from = read_raw(from, &raw);
        items[i] = (struct zset_item){raw.member, decode_score(raw.score)};
    }
    return from;
}

void zpacked_put(struct entry *entry, const struct zset_slot *slot, double score)
{
    struct contents set = contents_of(entry);
    struct zset_bound bound = {as_stored(entry, (struct zset_item){slot->member, score}), BOUND_ITEM};
    size_t rank;
    size_t to = (size_t)(zpacked_seek_bound(entry, &bound, &rank) - entry->payload);
    size_t size = item_size(bound.item);
    if (!slot->found) {
        write_item(entry_splice(entry, to, 0, size), bound.item);
        change_count(entry, set.count, set.count + 1);
        return;
    }

    /* The items between the old and new places slide over, and the record moves only if its size changes. */
    size_t from = header_size(set.count) + slot->position;
    size_t old_size = item_size((struct zset_item){slot->member, slot->score});
    if (to > from) {
        to -= old_size;
        memmove(entry->payload + from, entry->payload + from + old_size, to - from);
    } else {
        memmove(entry->payload + to + old_size, entry->payload + to, from - to);
    }
    write_item(size == old_size ? entry->payload + to : entry_splice(entry, to, old_size, size), bound.item);
}

void zpacked_remove(struct entry *entry, size_t offset, size_t count)
{
    struct contents set = contents_of(entry);
    const char *start = set.items + offset;
    entry_splice(entry, (size_t)(start - entry->payload), (size_t)(zpacked_skip(start, count) - start), 0);
    change_count(entry, set.count, set.count - count);
}

void zpacked_remove_ranks(struct entry *entry, size_t first, size_t count)
{
    const char *items = contents_of(entry).items;
    zpacked_remove(entry, (size_t)(zpacked_skip(items, first) - items), count);
}

void zpacked_load(struct entry *entry, const struct zset_item *items, size_t count)
{
    size_t size = header_size(count);
    for (size_t i = 0; i < count; i++)
        size += item_size(as_stored(entry, items[i]));
    char *to = varint_write(entry_resize(entry, size), count);
    for (size_t i = 0; i < count; i++)
        to = write_item(to, as_stored(entry, items[i]));
}
