/* The `redis` table, and `server`, which has the same members. Valkey introduced that name, so errors from
 * its functions are in Valkey's words where those differ from Redis's. */
#pragma once

#include <lua.h>

enum api_scope { API_FOR_EVAL = 1 << 0, API_FOR_FUNCTIONS = 1 << 1, API_FOR_LOADING = 1 << 2 };

/* Pushes a table with the fields `redis` and `server`. */
void redis_push_libraries(lua_State *lua, enum api_scope scope);

/* For the members themselves: the name of the table through which the running one was reached. */
static inline const char *redis_table_name(lua_State *lua)
{
    return lua_tostring(lua, lua_upvalueindex(1));
}

/* Members that have files of their own. */
int redis_call(lua_State *lua);
int redis_pcall(lua_State *lua);
int redis_acl_check_cmd(lua_State *lua);
int redis_register_function(lua_State *lua);
