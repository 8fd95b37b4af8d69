/* string.find, match, gmatch and gsub, on the matcher of pattern.h. */
#pragma once

#include <lua.h>

/* Puts them in the state's string library, in place of LuaJIT's. */
void search_install(lua_State *lua);
