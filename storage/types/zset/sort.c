/* Sorting items by radix: first on the bits of their scores, then, where those tie, on eight bytes of their
 * members. Each pass spreads its items over the range of keys that they really have, so most inputs need
 * one pass and a short insertion sort. */
#include <endian.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/types/zset/order.h"

/* A pass splits on five bits or more, which bounds the recursion at 13 levels for each kind of key. */
enum { INSERTION_SORT_MAX = 24, RADIX_BITS_MAX = 11 };

enum key_kind { KEY_IS_SCORE, KEY_IS_MEMBER };

struct keyed_item {
    uint64_t key;
    const struct zset_item *item;
};

static bool comes_before(struct keyed_item a, struct keyed_item b)
{
    return a.key != b.key ? a.key < b.key : zset_compare_members(a.item->member, b.item->member) < 0;
}

static void insertion_sort(struct keyed_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed_item moving = items[i];
        size_t at = i;
        for (; at > 0 && comes_before(moving, items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = moving;
    }
}

static int compare_members(const void *a, const void *b)
{
    const struct keyed_item *first = a, *second = b;
    return zset_compare_members(first->item->member, second->item->member);
}

/* Keys each item by the bytes after the prefix that all the members share. */
static void key_by_member(struct keyed_item *items, size_t count)
{
    struct slice shared = items[0].item->member;
    for (size_t i = 1; i < count; i++) {
        struct slice member = items[i].item->member;
        size_t same = 0;
        while (same < shared.len && same < member.len && shared.data[same] == member.data[same])
            same++;
        shared.len = same;
    }
    for (size_t i = 0; i < count; i++) {
        struct slice member = items[i].item->member;
        size_t rest = member.len - shared.len;
        uint64_t bytes = 0;
        if (rest > 0)
            memcpy(&bytes, member.data + shared.len, rest < sizeof bytes ? rest : sizeof bytes);
        items[i].key = be64toh(bytes);
    }
}

static unsigned bit_length(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value);
}

static void radix_sort(struct keyed_item *items, struct keyed_item *spare, size_t count, enum key_kind kind)
{
    if (count <= INSERTION_SORT_MAX) {
        insertion_sort(items, count);
        return;
    }

    uint64_t min = UINT64_MAX, max = 0;
    for (size_t i = 0; i < count; i++) {
        min = items[i].key < min ? items[i].key : min;
        max = items[i].key > max ? items[i].key : max;
    }
    if (min == max) {
        if (kind == KEY_IS_MEMBER) {
            qsort(items, count, sizeof *items, compare_members);
        } else {
            key_by_member(items, count);
            radix_sort(items, spare, count, KEY_IS_MEMBER);
        }
        return;
    }

    unsigned bits = bit_length(count) < RADIX_BITS_MAX ? bit_length(count) + 1 : RADIX_BITS_MAX;
    unsigned shift = bit_length(max - min) > bits ? bit_length(max - min) - bits : 0;
    size_t bucket_count = ((max - min) >> shift) + 1;
    uint32_t places[1 << RADIX_BITS_MAX];
    memset(places, 0, bucket_count * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[(items[i].key - min) >> shift]++;
    uint32_t total = 0;
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        uint32_t size = places[bucket];
        places[bucket] = total;
        total += size;
    }
    memcpy(spare, items, count * sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[places[(spare[i].key - min) >> shift]++] = spare[i];

    /* Each place is now its bucket's end. One insertion sort finishes a whole run of small buckets. */
    size_t run_start = 0, start = 0;
    for (size_t bucket = 0; bucket < bucket_count; start = places[bucket++]) {
        if (places[bucket] - start > INSERTION_SORT_MAX) {
            insertion_sort(items + run_start, start - run_start);
            radix_sort(items + start, spare, places[bucket] - start, kind);
            run_start = places[bucket];
        }
    }
    insertion_sort(items + run_start, count - run_start);
}

void zset_sort(struct zset_item *items, size_t count)
{
    size_t ordered = 1;
    while (ordered < count && zset_compare(&items[ordered - 1], &items[ordered]) <= 0)
        ordered++;
    if (ordered >= count)
        return;

    /* The space after the keyed items serves the passes first, and then holds the result. */
    struct keyed_item *keyed = mem_alloc(count * (sizeof *keyed + sizeof *items));
    void *spare = keyed + count;
    for (size_t i = 0; i < count; i++)
        keyed[i] = (struct keyed_item){zset_score_bits(items[i].score), &items[i]};
    radix_sort(keyed, spare, count, KEY_IS_SCORE);
    for (size_t i = 0; i < count; i++)
        memcpy((struct zset_item *)spare + i, keyed[i].item, sizeof *items);
    memcpy(items, spare, count * sizeof *items);
    mem_free(keyed);
}
