#include "server/scripting/lib/cjson.h"

#include <limits.h>

#include "server/scripting/vm.h"

/* The functions for settings change one if its argument is given, and return its value either way. */

static void expect_at_most(lua_State *lua, int count)
{
    luaL_argcheck(lua, lua_gettop(lua) <= count, count + 1, "found too many arguments");
    lua_settop(lua, count);
}

static void exchange_integer(lua_State *lua, int index, int *setting, int min, int max)
{
    if (!lua_isnil(lua, index)) {
        lua_Integer value = luaL_checkinteger(lua, index);
        if (value < min || value > max)
            luaL_argerror(lua, 1, lua_pushfstring(lua, "expected integer between %d and %d", min, max));
        *setting = (int)value;
    }
    lua_pushinteger(lua, *setting);
}

static const char *const off_on[] = {"off", "on", nullptr};

static void exchange_choice(lua_State *lua, int *setting, const char *const *choices)
{
    if (lua_isboolean(lua, 1))
        *setting = lua_toboolean(lua, 1);
    else if (!lua_isnil(lua, 1))
        *setting = luaL_checkoption(lua, 1, nullptr, choices);

    if (*setting <= 1)
        lua_pushboolean(lua, *setting);
    else
        lua_pushstring(lua, choices[*setting]);
}

static int positive_setting(lua_State *lua, int *setting, int max)
{
    expect_at_most(lua, 1);
    exchange_integer(lua, 1, setting, 1, max);
    return 1;
}

static int choice_setting(lua_State *lua, int *setting, const char *const *choices)
{
    expect_at_most(lua, 1);
    exchange_choice(lua, setting, choices);
    return 1;
}

static int encode_sparse_array(lua_State *lua)
{
    struct cjson_settings *settings = cjson_settings_of(lua);
    expect_at_most(lua, 3);
    exchange_choice(lua, &settings->encode_sparse_convert, off_on);
    exchange_integer(lua, 2, &settings->encode_sparse_ratio, 0, INT_MAX);
    exchange_integer(lua, 3, &settings->encode_sparse_safe, 0, INT_MAX);
    return 3;
}

static int encode_max_depth(lua_State *lua)
{
    return positive_setting(lua, &cjson_settings_of(lua)->encode_max_depth, INT_MAX);
}

static int decode_max_depth(lua_State *lua)
{
    return positive_setting(lua, &cjson_settings_of(lua)->decode_max_depth, INT_MAX);
}

static int encode_number_precision(lua_State *lua)
{
    return positive_setting(lua, &cjson_settings_of(lua)->encode_number_precision, 14);
}

static int encode_keep_buffer(lua_State *lua)
{
    return choice_setting(lua, &cjson_settings_of(lua)->encode_keep_buffer, off_on);
}

static int encode_invalid_numbers(lua_State *lua)
{
    static const char *const choices[] = {"off", "on", "null", nullptr};
    return choice_setting(lua, &cjson_settings_of(lua)->encode_invalid_numbers, choices);
}

static int decode_invalid_numbers(lua_State *lua)
{
    return choice_setting(lua, &cjson_settings_of(lua)->decode_invalid_numbers, off_on);
}

static int decode_array_with_array_mt(lua_State *lua)
{
    return choice_setting(lua, &cjson_settings_of(lua)->decode_array_with_array_mt, off_on);
}

static int new_instance(lua_State *lua);

/* Replaces the settings on top of the stack with a library that uses them. */
static void build_library(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"encode", cjson_encode},
        {"decode", cjson_decode},
        {"encode_sparse_array", encode_sparse_array},
        {"encode_max_depth", encode_max_depth},
        {"decode_max_depth", decode_max_depth},
        {"encode_number_precision", encode_number_precision},
        {"encode_keep_buffer", encode_keep_buffer},
        {"encode_invalid_numbers", encode_invalid_numbers},
        {"decode_invalid_numbers", decode_invalid_numbers},
        {"decode_array_with_array_mt", decode_array_with_array_mt},
        {"new", new_instance},
        {nullptr, nullptr},
    };
    lua_newtable(lua);
    lua_insert(lua, -2);
    luaL_setfuncs(lua, functions, 1);
    lua_pushlightuserdata(lua, nullptr);
    lua_setfield(lua, -2, "null");
    lua_pushliteral(lua, "cjson");
    lua_setfield(lua, -2, "_NAME");
    lua_pushliteral(lua, "2.1.0");
    lua_setfield(lua, -2, "_VERSION");
}

static int new_instance(lua_State *lua)
{
    struct cjson_settings *settings = lua_newuserdata(lua, sizeof *settings);
    *settings = CJSON_DEFAULT_SETTINGS;
    build_library(lua);
    return 1;
}

void cjson_push_library(lua_State *lua)
{
    lua_pushlightuserdata(lua, &vm_of(lua)->cjson);
    build_library(lua);
}
