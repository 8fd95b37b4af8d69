/* The world that scripts see: Redis's choice of globals, none of which can be changed. */
#pragma once

#include "server/scripting/vm.h"

/* The source name of the sandbox's own Lua functions. */
#define SANDBOX_CHUNK_NAME "=sandbox"

/* Fills a new state, and pushes the first three of its slots. */
void sandbox_build(lua_State *lua, enum vm_purpose purpose);
