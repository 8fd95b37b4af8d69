#include "server/scripting/lib/pair_order.h"

#include <stdlib.h>

#include "server/scripting/vm.h"
#include "storage/base/alloc.h"

enum { FEW_PAIRS = 24 };

struct encoded_pair {
    struct slice key; /* Without data unless it is a string. The table keeps it alive. */
    size_t offset;
    size_t len;
    uint32_t place;
};

void pair_order_note(struct pair_order *order, lua_State *lua, const struct buffer *text)
{
    ARRAY_RESERVE(order->pairs, order->capacity, order->count + 1);
    struct slice key = lua_type(lua, -2) == LUA_TSTRING ? vm_to_slice(lua, -2) : (struct slice){};
    order->pairs[order->count++] = (struct encoded_pair){key, text->len};
}

static uint32_t lua51_hash(struct slice key)
{
    uint32_t hash = (uint32_t)key.len;
    for (size_t i = key.len; i-- > 0;)
        hash ^= (hash << 5) + (hash >> 2) + (uint8_t)key.data[i];
    return hash;
}

/* Other keys than strings come first, as they were met. */
static int compare_pairs(const void *left, const void *right)
{
    const struct encoded_pair *a = left, *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    if (a->key.data)
        return slice_compare(a->key, b->key);
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Most tables are so small that qsort() would spend longer setting up than sorting. */
static void sort_pairs(struct encoded_pair *pairs, size_t count)
{
    if (count > FEW_PAIRS) {
        qsort(pairs, count, sizeof *pairs, compare_pairs);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct encoded_pair pair = pairs[i];
        size_t place = i;
        for (; place > 0 && compare_pairs(&pairs[place - 1], &pair) > 0; place--)
            pairs[place] = pairs[place - 1];
        pairs[place] = pair;
    }
}

void pair_order_apply(struct pair_order *order, size_t count, struct buffer *text)
{
    order->count -= count;
    if (count < 2)
        return;
    struct encoded_pair *pairs = order->pairs + order->count;
    size_t start = pairs[0].offset;

    uint32_t slot_mask = UINT32_MAX >> __builtin_clz((uint32_t)count - 1);
    for (size_t i = 0; i < count; i++) {
        pairs[i].len = (i + 1 < count ? pairs[i + 1].offset : text->len) - pairs[i].offset;
        pairs[i].place = pairs[i].key.data ? 1 + (lua51_hash(pairs[i].key) & slot_mask) : 0;
    }
    sort_pairs(pairs, count);

    order->unsorted.len = 0;
    buffer_append(&order->unsorted, (struct slice){text->data + start, text->len - start});
    char *to = text->data + start;
    for (size_t i = 0; i < count; i++)
        to = slice_copy(to, (struct slice){order->unsorted.data + pairs[i].offset - start, pairs[i].len});
}

void pair_order_free(struct pair_order *order)
{
    mem_free(order->pairs);
    buffer_free(&order->unsorted);
    *order = (struct pair_order){};
}
