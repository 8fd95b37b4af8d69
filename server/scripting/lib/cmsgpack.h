/* The cmsgpack library as Redis has it: MessagePack without its binary and extension types. */
#pragma once

#include <lua.h>

void cmsgpack_push_library(lua_State *lua);
