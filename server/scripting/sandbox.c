#include "server/scripting/sandbox.h"

#include <lualib.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "server/scripting/dialect.h"
#include "server/scripting/lib/cmsgpack.h"
#include "server/scripting/lib/redis.h"
#include "server/scripting/lib/search.h"
#include "server/scripting/lib/struct.h"
#include "server/scripting/run.h"
#include "storage/base/random.h"

#define READ_ONLY_ERROR "Attempt to modify a readonly table"

static const char sandbox_source[] = {
#embed "sandbox.lua"
};

static int refuse_assignment(lua_State *lua)
{
    return luaL_error(lua, READ_ONLY_ERROR);
}

/* Redis gives no position when a library function attempts the change. */
static int refuse_raw_change(lua_State *lua)
{
    lua_pushliteral(lua, READ_ONLY_ERROR);
    return lua_error(lua);
}

static bool is_read_only(lua_State *lua, int table)
{
    if (!luaL_getmetafield(lua, table, "__newindex"))
        return false;
    bool refuses = lua_tocfunction(lua, -1) == refuse_assignment;
    lua_pop(lua, 1);
    return refuses;
}

/* Scripts call it too often for a wrapper in Lua. A read-only table is a proxy, and so is always empty. */
static int table_insert(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    int length = (int)lua_objlen(lua, 1), count = lua_gettop(lua);
    if (count != 2 && count != 3)
        return luaL_error(lua, "wrong number of arguments to 'insert'");
    if (length == 0 && is_read_only(lua, 1))
        return refuse_raw_change(lua);

    int place = count == 3 ? luaL_checkint(lua, 2) : length + 1;
    /* Entries at negative indexes stay, or one call could run for minutes where the watchdog cannot see it.
     */
    for (int i = length; i >= place && i >= 0; i--) {
        lua_rawgeti(lua, 1, i);
        lua_rawseti(lua, 1, i + 1);
    }
    lua_rawseti(lua, 1, place);
    return 0;
}

static int refuse_missing_global(lua_State *lua)
{
    if (!lua_isstring(lua, 2))
        return luaL_error(lua, "Second argument to luaProtectedTableError must be a string or number");
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'",
                      lua_tostring(lua, 2));
}

static int load_string(lua_State *lua)
{
    struct slice source = vm_check_slice(lua, 1);
    if (dialect_load(lua, source, luaL_optstring(lua, 2, source.data)))
        return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static int processor_seconds(lua_State *lua)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    lua_pushnumber(lua, (double)time.tv_sec + (double)time.tv_nsec / 1e9);
    return 1;
}

/* Redis's generator is rand48, so a seed gives the same numbers here. A seed lasts for one run. */
static void seed_generator(struct script_run *run, uint32_t seed)
{
    run->random_state[0] = 0x330e;
    run->random_state[1] = (unsigned short)seed;
    run->random_state[2] = (unsigned short)(seed >> 16);
    run->random_is_seeded = true;
}

static int math_randomseed(lua_State *lua)
{
    seed_generator(vm_of(lua)->run, (uint32_t)vm_number_to_integer(luaL_checknumber(lua, 1)));
    return 0;
}

static int math_random(lua_State *lua)
{
    struct script_run *run = vm_of(lua)->run;
    long bits = run->random_is_seeded ? nrand48(run->random_state) : (long)(random_next() >> 33);
    double fraction = (double)(bits % INT32_MAX) / INT32_MAX;

    int count = lua_gettop(lua);
    if (count > 2)
        return luaL_error(lua, "wrong number of arguments");
    if (count == 0) {
        lua_pushnumber(lua, fraction);
        return 1;
    }
    double low = count == 2 ? luaL_checkint(lua, 1) : 1;
    double high = luaL_checkint(lua, count);
    luaL_argcheck(lua, low <= high, count, "interval is empty");
    lua_pushnumber(lua, floor(fraction * (high - low + 1)) + low);
    return 1;
}

static void open_standard_libraries(lua_State *lua)
{
    static const lua_CFunction openers[] = {luaopen_base, luaopen_table, luaopen_string, luaopen_math,
                                            luaopen_bit};
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        lua_pushcfunction(lua, openers[i]);
        lua_call(lua, 0, 0);
    }
}

/* Pushes the argument of sandbox.lua. */
static void push_natives(lua_State *lua, enum vm_purpose purpose)
{
    static const luaL_Reg functions[] = {
        {"refuse_assignment", refuse_assignment},
        {"refuse_raw_change", refuse_raw_change},
        {"refuse_missing_global", refuse_missing_global},
        {"insert", table_insert},
        {"loadstring", load_string},
        {"clock", processor_seconds},
        {"random", math_random},
        {"randomseed", math_randomseed},
        {nullptr, nullptr},
    };
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
    cjson_push_library(lua);
    lua_setfield(lua, -2, "cjson");
    cmsgpack_push_library(lua);
    lua_setfield(lua, -2, "cmsgpack");
    struct_push_library(lua);
    lua_setfield(lua, -2, "struct");

    enum api_scope scope = purpose == VM_FOR_EVAL ? API_FOR_EVAL : API_FOR_FUNCTIONS;
    redis_push_libraries(lua, scope);
    lua_setfield(lua, -2, "api");
    if (purpose == VM_FOR_FUNCTIONS) {
        redis_push_libraries(lua, API_FOR_LOADING);
        lua_setfield(lua, -2, "loading_api");
    }
}

void sandbox_build(lua_State *lua, enum vm_purpose purpose)
{
    open_standard_libraries(lua);
    search_install(lua);
    CHECK(luaL_loadbuffer(lua, sandbox_source, sizeof sandbox_source, SANDBOX_CHUNK_NAME) == 0);
    push_natives(lua, purpose);
    CHECK(lua_pcall(lua, 1, 4, 0) == 0);
    /* Whatever is compiled from now on has the read-only view as its globals. */
    lua_replace(lua, LUA_GLOBALSINDEX);
}
