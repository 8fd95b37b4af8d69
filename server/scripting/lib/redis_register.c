/* redis.register_function. */
#include "server/scripting/convert.h"
#include "server/scripting/lib/redis.h"
#include "server/scripting/library.h"
#include "server/scripting/run.h"

/* Both forms of the call leave these values on the stack. */
enum { NAME = 1, CALLBACK, DESCRIPTION, NAMED_ARGUMENTS };

/* Raises "<before> redis.register_function<after>". */
static void refuse(lua_State *lua, const char *before, const char *after)
{
    convert_raise(lua, "ERR %s%s.register_function%s", before, redis_table_name(lua), after);
}

static unsigned read_flags(lua_State *lua)
{
    if (!lua_istable(lua, -1))
        refuse(lua, "flags argument to ", " must be a table representing function flags");
    unsigned flags = 0;
    for (int i = 1;; i++) {
        lua_rawgeti(lua, -1, i);
        if (lua_isnil(lua, -1))
            break;
        unsigned flag = lua_isstring(lua, -1) ? script_flag_named(vm_to_slice(lua, -1), true) : 0;
        if (!flag)
            convert_raise(lua, "ERR unknown flag given");
        flags |= flag;
        lua_pop(lua, 1);
    }
    lua_pop(lua, 2);
    return flags;
}

/* Returns the flags. */
static unsigned read_named_arguments(lua_State *lua)
{
    if (!lua_istable(lua, 1))
        refuse(lua, "calling ",
               " with a single argument is only applicable to Lua table (representing named arguments).");
    lua_settop(lua, DESCRIPTION);
    lua_pushvalue(lua, 1);
    lua_pushnil(lua);
    lua_replace(lua, NAME);

    unsigned flags = 0;
    for (lua_pushnil(lua); lua_next(lua, NAMED_ARGUMENTS);) {
        if (!lua_isstring(lua, -2))
            refuse(lua, "named argument key given to ", " is not a string");
        struct slice key = vm_to_slice(lua, -2);
        if (slice_is(key, "function_name")) {
            if (!lua_isstring(lua, -1))
                refuse(lua, "function_name argument given to ", " must be a string");
            lua_replace(lua, NAME);
        } else if (slice_is(key, "description")) {
            if (!lua_isstring(lua, -1))
                refuse(lua, "description argument given to ", " must be a string");
            lua_replace(lua, DESCRIPTION);
        } else if (slice_is(key, "callback")) {
            if (!lua_isfunction(lua, -1))
                refuse(lua, "callback argument given to ", " must be a function");
            lua_replace(lua, CALLBACK);
        } else if (slice_is(key, "flags")) {
            flags = read_flags(lua);
        } else {
            refuse(lua, "unknown argument given to ", "");
        }
    }
    if (lua_isnil(lua, NAME))
        refuse(lua, "", " must get a function name argument");
    if (lua_isnil(lua, CALLBACK))
        refuse(lua, "", " must get a callback argument");
    return flags;
}

static void check_positional_arguments(lua_State *lua)
{
    if (lua_gettop(lua) != 2)
        refuse(lua, "wrong number of arguments to ", "");
    if (!lua_isstring(lua, NAME))
        refuse(lua, "first argument to ", " must be a string");
    if (!lua_isfunction(lua, CALLBACK))
        refuse(lua, "second argument to ", " must be a function");
}

int redis_register_function(lua_State *lua)
{
    struct library *library = vm_of(lua)->run->library;
    if (!library)
        refuse(lua, "", " can only be called on FUNCTION LOAD command");

    unsigned flags = 0;
    if (lua_gettop(lua) == 1)
        flags = read_named_arguments(lua);
    else
        check_positional_arguments(lua);

    struct slice name = vm_to_slice(lua, NAME);
    const char *error = library_check_function_name(library, name);
    if (error)
        return convert_raise(lua, "ERR %s", error);

    struct slice description = vm_to_slice(lua, DESCRIPTION);
    lua_pushvalue(lua, CALLBACK);
    library_add_function(library, name, description, flags, luaL_ref(lua, LUA_REGISTRYINDEX));
    return 0;
}
