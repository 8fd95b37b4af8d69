/* Compiles Lua 5.1 source with LuaJIT, whose language differs in a few places. Lines keep their numbers. */
#pragma once

#include <lua.h>

#include "storage/base/slice.h"

/* Pushes the chunk as a function; or pushes the compiler's message and returns false. Bytecode is refused. */
bool dialect_load(lua_State *lua, struct slice source, const char *chunk_name);
