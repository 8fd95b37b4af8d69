/* Puts the encoded pairs of a table into a fixed order.
 *
 * LuaJIT walks string keys in an order that differs from state to state, but scripts rely on equal tables
 * encoding to equal strings. So an encoder writes the pairs as it meets them, and they are then sorted by
 * where Redis's Lua would put each key. Unless keys collide there, that is also Redis's order. */
#pragma once

#include <lua.h>

#include "storage/base/buffer.h"

/* A stack, shared by the nested tables of one value. Set `count` to zero before starting on a value. */
struct pair_order {
    struct encoded_pair *pairs;
    size_t count;
    size_t capacity;
    struct buffer unsorted;
};

/* Call before writing each pair, with its key and value on top of the Lua stack. */
void pair_order_note(struct pair_order *order, lua_State *lua, const struct buffer *text);

/* Sorts and forgets the latest `count` pairs, which must reach to the end of the text. */
void pair_order_apply(struct pair_order *order, size_t count, struct buffer *text);

void pair_order_free(struct pair_order *order);
