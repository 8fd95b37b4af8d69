/* Turns replies into Lua values and back, by Redis's rules. */
#pragma once

#include "server/call.h"
#include "server/scripting/vm.h"

/* Marks an error table whose error INFO has counted already. Scripts see the same field on Redis. */
#define FIELD_ALREADY_COUNTED "ignore_error_stats_update"

/* Pushes the reply that a command has written. */
void convert_push_reply(lua_State *lua, struct slice resp);

/* Without those at its end, which Redis drops from errors. */
struct slice convert_trim_line_breaks(struct slice text);

/* Pushes {err = text}. A text of one word gets the code ERR. */
void convert_push_error(lua_State *lua, struct slice text);

/* As convert_push_error(), for an error that INFO has counted. */
void convert_push_counted_error(lua_State *lua, struct slice text);

/* Raises {err = text}, as the functions of the `redis` table do. */
[[gnu::format(printf, 2, 3)]]
int convert_raise(lua_State *lua, const char *format, ...);

/* The two below work outside any Lua call, on the value on top of the stack, and run no Lua code. */

/* Replies with a script's result. `script_protocol` is what redis.setresp chose. */
void convert_result(lua_State *lua, struct call *call, int script_protocol);

/* Replies with `text` for an error value. */
void convert_reply_error(lua_State *lua, struct call *call, const char *text);
