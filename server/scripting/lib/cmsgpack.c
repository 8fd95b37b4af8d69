#include "server/scripting/lib/cmsgpack.h"

#include <math.h>

#include "server/scripting/vm.h"

/* A value's first byte. Where a type has several sizes, they follow each other, each twice the last. */
enum {
    TAG_SHORT_MAP = 0x80,
    TAG_SHORT_ARRAY = 0x90,
    TAG_SHORT_STRING = 0xa0,
    TAG_NIL = 0xc0,
    TAG_FALSE = 0xc2,
    TAG_TRUE = 0xc3,
    TAG_FLOAT = 0xca,
    TAG_DOUBLE = 0xcb,
    TAG_UINT8 = 0xcc,
    TAG_INT8 = 0xd0,
    TAG_STRING8 = 0xd9,
    TAG_ARRAY16 = 0xdc,
    TAG_MAP16 = 0xde,
    TAG_SMALL_NEGATIVE = 0xe0,
};

enum {
    PACK_DEPTH_MAX = 16, /* Deeper tables become nil, which is how cycles end. */
    UNPACK_DEPTH_MAX = 4000,
};

/* Packing. */

struct packer {
    lua_State *lua;
    struct buffer *text;
    struct pair_order *order;
};

static void put(struct buffer *text, int tag, uint64_t number, int size)
{
    char *to = buffer_reserve(text, 1 + sizeof number);
    to[0] = (char)tag;
    for (int i = 1; i <= size; i++)
        to[i] = (char)(number >> 8 * (size - i));
    text->len += 1 + (size_t)size;
}

/* Uses the smallest of the sizes, from `size` up, that holds the number. */
static void put_unsigned(struct buffer *text, int tag, uint64_t number, int size)
{
    for (; size < 8 && number >> 8 * size; size *= 2)
        tag++;
    put(text, tag, number, size);
}

static void put_integer(struct buffer *text, int64_t value)
{
    if (value >= -32 && value <= INT8_MAX) {
        put(text, (uint8_t)value, 0, 0);
    } else if (value > 0) {
        put_unsigned(text, TAG_UINT8, (uint64_t)value, 1);
    } else {
        int size_log2 = (value < INT8_MIN) + (value < INT16_MIN) + (value < INT32_MIN);
        put(text, TAG_INT8 + size_log2, (uint64_t)value, 1 << size_log2);
    }
}

static void put_number(struct buffer *text, double number)
{
    int64_t integer = vm_number_to_integer(number);
    float narrow = (float)number;
    if ((double)integer == number)
        put_integer(text, integer);
    else if (narrow == number)
        put(text, TAG_FLOAT, load_u32(&narrow), 4);
    else
        put(text, TAG_DOUBLE, load_u64(&number), 8);
}

static void put_string(struct buffer *text, struct slice string)
{
    if (string.len < 32)
        put(text, TAG_SHORT_STRING + (int)string.len, 0, 0);
    else
        put_unsigned(text, TAG_STRING8, string.len, 1);
    buffer_append(text, string);
}

static void put_count(struct buffer *text, int short_tag, int tag16, int count)
{
    if (count < 16)
        put(text, short_tag + count, 0, 0);
    else
        put_unsigned(text, tag16, (uint64_t)count, 2);
}

/* Packs and pops the value on top of the stack. */
static void pack_value(struct packer *packer, int depth);

/* A table is an array if its keys are exactly 1 to its count. */
static int count_pairs(lua_State *lua, bool *is_array)
{
    int count = 0;
    double highest = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        highest = fmax(highest, key >= 1 && key == floor(key) ? key : INFINITY);
    }
    *is_array = highest == count;
    return count;
}

static void pack_table(struct packer *packer, int depth)
{
    lua_State *lua = packer->lua;
    luaL_checkstack(lua, 4, "in function table_is_an_array");
    bool is_array;
    int count = count_pairs(lua, &is_array);
    if (is_array) {
        put_count(packer->text, TAG_SHORT_ARRAY, TAG_ARRAY16, count);
        for (int i = 1; i <= count; i++) {
            lua_rawgeti(lua, -1, i);
            pack_value(packer, depth + 1);
        }
        return;
    }

    put_count(packer->text, TAG_SHORT_MAP, TAG_MAP16, count);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        pair_order_note(packer->order, lua, packer->text);
        lua_pushvalue(lua, -2);
        pack_value(packer, depth + 1);
        pack_value(packer, depth + 1);
    }
    pair_order_apply(packer->order, (size_t)count, packer->text);
}

static void pack_value(struct packer *packer, int depth)
{
    lua_State *lua = packer->lua;
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING)
        put_string(packer->text, vm_to_slice(lua, -1));
    else if (type == LUA_TNUMBER)
        put_number(packer->text, lua_tonumber(lua, -1));
    else if (type == LUA_TBOOLEAN)
        put(packer->text, lua_toboolean(lua, -1) ? TAG_TRUE : TAG_FALSE, 0, 0);
    else if (type == LUA_TTABLE && depth < PACK_DEPTH_MAX)
        pack_table(packer, depth);
    else
        put(packer->text, TAG_NIL, 0, 0);
    lua_pop(lua, 1);
    vm_check_text(lua, packer->text);
}

static int cmsgpack_pack(lua_State *lua)
{
    int count = lua_gettop(lua);
    luaL_argcheck(lua, count > 0, 0, "MessagePack pack needs input.");
    struct packer packer = {lua, vm_text(lua), &vm_of(lua)->pair_order};
    packer.order->count = 0;
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_value(&packer, 0);
    }
    vm_push_slice(lua, buffer_slice(packer.text));
    return 1;
}

/* Unpacking. */

struct unpacker {
    lua_State *lua;
    struct slice rest;
    int depth;
};

static struct slice take(struct unpacker *unpacker, uint64_t len)
{
    struct slice rest = unpacker->rest;
    if (len > rest.len)
        luaL_error(unpacker->lua, "Missing bytes in input.");
    unpacker->rest = (struct slice){rest.data + len, rest.len - len};
    return (struct slice){rest.data, len};
}

static uint64_t take_unsigned(struct unpacker *unpacker, int size)
{
    struct slice bytes = take(unpacker, (uint64_t)size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static double take_signed(struct unpacker *unpacker, int size)
{
    int unused_bits = 64 - 8 * size;
    return (double)((int64_t)(take_unsigned(unpacker, size) << unused_bits) >> unused_bits);
}

static double take_real(struct unpacker *unpacker, int tag)
{
    if (tag == TAG_FLOAT) {
        union {
            uint32_t bits;
            float value;
        } narrow = {(uint32_t)take_unsigned(unpacker, 4)};
        return narrow.value;
    }
    union {
        uint64_t bits;
        double value;
    } wide = {take_unsigned(unpacker, 8)};
    return wide.value;
}

static void unpack_value(struct unpacker *unpacker);

static void unpack_table(struct unpacker *unpacker, uint64_t count, bool is_map)
{
    lua_State *lua = unpacker->lua;
    if (++unpacker->depth > UNPACK_DEPTH_MAX || !lua_checkstack(lua, 3))
        luaL_error(lua, "stack overflow (in function mp_decode_to_lua_array)");

    /* The count is only a claim, so it reserves little. */
    int reserved = count < 32 ? (int)count : 32;
    lua_createtable(lua, is_map ? 0 : reserved, is_map ? reserved : 0);
    for (uint64_t i = 1; i <= count; i++) {
        unpack_value(unpacker);
        if (is_map) {
            unpack_value(unpacker);
            lua_rawset(lua, -3);
        } else {
            lua_rawseti(lua, -2, (int)i);
        }
    }
    unpacker->depth--;
}

static void unpack_value(struct unpacker *unpacker)
{
    lua_State *lua = unpacker->lua;
    int tag = (int)take_unsigned(unpacker, 1);
    if (tag < TAG_SHORT_MAP || tag >= TAG_SMALL_NEGATIVE)
        lua_pushnumber(lua, (int8_t)tag);
    else if (tag < TAG_SHORT_STRING)
        unpack_table(unpacker, tag & 0xf, tag < TAG_SHORT_ARRAY);
    else if (tag < TAG_NIL)
        vm_push_slice(lua, take(unpacker, tag & 0x1f));
    else if (tag == TAG_NIL)
        lua_pushnil(lua);
    else if (tag == TAG_FALSE || tag == TAG_TRUE)
        lua_pushboolean(lua, tag == TAG_TRUE);
    else if (tag == TAG_FLOAT || tag == TAG_DOUBLE)
        lua_pushnumber(lua, take_real(unpacker, tag));
    else if (tag >= TAG_UINT8 && tag < TAG_INT8)
        lua_pushnumber(lua, (double)take_unsigned(unpacker, 1 << (tag - TAG_UINT8)));
    else if (tag >= TAG_INT8 && tag < TAG_INT8 + 4)
        lua_pushnumber(lua, take_signed(unpacker, 1 << (tag - TAG_INT8)));
    else if (tag >= TAG_STRING8 && tag < TAG_ARRAY16)
        vm_push_slice(lua, take(unpacker, take_unsigned(unpacker, 1 << (tag - TAG_STRING8))));
    else if (tag >= TAG_ARRAY16)
        unpack_table(unpacker, take_unsigned(unpacker, 2 << (tag & 1)), tag >= TAG_MAP16);
    else
        luaL_error(lua, "Bad data format in input.");
}

/* Returns up to `limit` values, after the offset at which to go on, or -1 at the end. If both the limit and
 * the offset are zero, returns all values and no offset. */
static int unpack_values(lua_State *lua, int limit, int offset)
{
    struct slice input = vm_check_slice(lua, 1);
    if (offset < 0 || limit < 0)
        return luaL_error(lua, "Invalid request to unpack with offset of %d and limit of %d.", offset,
                          (int)input.len);
    if ((size_t)offset > input.len)
        return luaL_error(lua, "Start offset %d greater than input length %d.", offset, (int)input.len);

    bool all = limit == 0 && offset == 0;
    struct unpacker unpacker = {lua, {input.data + offset, input.len - (size_t)offset}};
    int count = 0;
    for (; unpacker.rest.len && (all || count < limit); count++) {
        luaL_checkstack(lua, 2, "too many return values at once; use unpack_one or unpack_limit instead.");
        unpack_value(&unpacker);
    }
    if (all)
        return count;
    lua_pushinteger(lua, unpacker.rest.len ? unpacker.rest.data - input.data : -1);
    lua_insert(lua, -1 - count);
    return 1 + count;
}

static int cmsgpack_unpack(lua_State *lua)
{
    return unpack_values(lua, 0, 0);
}

static int cmsgpack_unpack_one(lua_State *lua)
{
    return unpack_values(lua, 1, luaL_optint(lua, 2, 0));
}

static int cmsgpack_unpack_limit(lua_State *lua)
{
    int limit = luaL_checkint(lua, 2);
    return unpack_values(lua, limit, luaL_optint(lua, 3, 0));
}

void cmsgpack_push_library(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", cmsgpack_pack},
        {"unpack", cmsgpack_unpack},
        {"unpack_one", cmsgpack_unpack_one},
        {"unpack_limit", cmsgpack_unpack_limit},
        {nullptr, nullptr},
    };
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
    lua_pushliteral(lua, "cmsgpack");
    lua_setfield(lua, -2, "_NAME");
    lua_pushliteral(lua, "lua-cmsgpack 0.4.0");
    lua_setfield(lua, -2, "_VERSION");
}
