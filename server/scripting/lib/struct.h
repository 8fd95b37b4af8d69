/* The struct library as Redis has it. A format is a run of these, where n is an optional number:
 *
 *     > <            big- or little-endian from here on; little is the default
 *     !n             align fields to at most n bytes; without it nothing is aligned
 *     b h l in       signed integers of 1, 2, 8 and n (4) bytes; in capitals, and T, unsigned
 *     f d            float and double
 *     cn             n (1) bytes; for c0 the whole string, or as many as the number unpacked before it
 *     s              a string ended by a zero
 *     x              a zero byte */
#pragma once

#include <lua.h>

void struct_push_library(lua_State *lua);
