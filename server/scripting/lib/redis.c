#include "server/scripting/lib/redis.h"

#include <stdlib.h>

#include "server/lifecycle.h"
#include "server/scripting/convert.h"
#include "server/scripting/run.h"
#include "server/scripting/sha1.h"
#include "storage/base/log.h"

enum { REPL_NONE = 0, REPL_AOF = 1, REPL_REPLICA = 2, REPL_ALL = REPL_AOF | REPL_REPLICA };

static int redis_sha1hex(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return convert_raise(lua, "ERR wrong number of arguments");
    struct sha1 sha = sha1_of(lua_isstring(lua, 1) ? vm_to_slice(lua, 1) : SLICE(""));
    vm_push_slice(lua, sha1_slice(&sha));
    return 1;
}

/* If not, pushes the error that the caller then returns. */
static bool has_one_string(lua_State *lua)
{
    if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING)
        return true;
    convert_push_error(lua, SLICE("ERR wrong number or type of arguments"));
    return false;
}

static int redis_error_reply(lua_State *lua)
{
    if (has_one_string(lua)) {
        const char *text = lua_tostring(lua, 1);
        convert_push_error(lua, slice_of(text + (text[0] == '-')));
    }
    return 1;
}

static int redis_status_reply(lua_State *lua)
{
    if (has_one_string(lua)) {
        lua_createtable(lua, 0, 1);
        lua_pushvalue(lua, 1);
        lua_setfield(lua, -2, "ok");
    }
    return 1;
}

static int redis_log(lua_State *lua)
{
    int count = lua_gettop(lua);
    if (count < 2)
        return convert_raise(lua, "ERR %s.log() requires two arguments or more.", redis_table_name(lua));
    if (!lua_isnumber(lua, 1))
        return convert_raise(lua, "ERR First argument must be a number (log level).");
    int64_t level = vm_number_to_integer(lua_tonumber(lua, 1));
    if (level < LOG_DEBUG || level > LOG_WARNING)
        return convert_raise(lua, "ERR Invalid log level.");

    struct buffer *text = vm_text(lua);
    for (int i = 2; i <= count; i++) {
        if (lua_isstring(lua, i))
            buffer_printf(text, "%s%.1024s", i > 2 ? " " : "", lua_tostring(lua, i));
    }
    log_write((enum log_level)level, "%.*s", SLICE_ARGS(buffer_slice(text)));
    return 0;
}

static int redis_setresp(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return convert_raise(lua, "ERR %s.setresp() requires one argument.", redis_table_name(lua));
    int64_t protocol = vm_number_to_integer(lua_tonumber(lua, 1));
    if (protocol != 2 && protocol != 3)
        return convert_raise(lua, "ERR RESP version must be 2 or 3.");
    vm_of(lua)->run->protocol = (uint8_t)protocol;
    return 0;
}

/* It only checks its argument: every write is journaled, so that no copy of the data can differ. */
static int redis_set_repl(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return convert_raise(lua, "ERR %s.set_repl() requires one argument.", redis_table_name(lua));
    int64_t targets = vm_number_to_integer(lua_tonumber(lua, 1));
    if (targets & ~REPL_ALL)
        return convert_raise(
            lua, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    return 0;
}

/* Scripts are always replicated by their effects. */
static int redis_replicate_commands(lua_State *lua)
{
    lua_pushboolean(lua, true);
    return 1;
}

/* These two do nothing outside a debugger. */

static int redis_breakpoint(lua_State *lua)
{
    lua_pushboolean(lua, false);
    return 1;
}

static int redis_debug(lua_State *)
{
    return 0;
}

enum { RUNNING = API_FOR_EVAL | API_FOR_FUNCTIONS, ALWAYS = RUNNING | API_FOR_LOADING };

static const struct {
    const char *name;
    lua_CFunction function;
    unsigned scopes;
} functions[] = {
    {"call", redis_call, RUNNING},
    {"pcall", redis_pcall, RUNNING},
    {"acl_check_cmd", redis_acl_check_cmd, RUNNING},
    {"sha1hex", redis_sha1hex, RUNNING},
    {"error_reply", redis_error_reply, RUNNING},
    {"status_reply", redis_status_reply, RUNNING},
    {"setresp", redis_setresp, RUNNING},
    {"set_repl", redis_set_repl, RUNNING},
    {"log", redis_log, ALWAYS},
    {"replicate_commands", redis_replicate_commands, API_FOR_EVAL},
    {"breakpoint", redis_breakpoint, API_FOR_EVAL},
    {"debug", redis_debug, API_FOR_EVAL},
    {"register_function", redis_register_function, API_FOR_LOADING},
};

static const struct {
    const char *name;
    int value;
    unsigned scopes;
} constants[] = {
    {"LOG_DEBUG", LOG_DEBUG, ALWAYS},        {"LOG_VERBOSE", LOG_VERBOSE, ALWAYS},
    {"LOG_NOTICE", LOG_NOTICE, ALWAYS},      {"LOG_WARNING", LOG_WARNING, ALWAYS},
    {"REPL_NONE", REPL_NONE, RUNNING},       {"REPL_AOF", REPL_AOF, RUNNING},
    {"REPL_REPLICA", REPL_REPLICA, RUNNING}, {"REPL_SLAVE", REPL_REPLICA, RUNNING},
    {"REPL_ALL", REPL_ALL, RUNNING},
};

/* One byte for each part of the version. */
static long version_number(void)
{
    long number = 0;
    const char *part = REDIS_VERSION;
    for (int i = 0; i < 3; i++) {
        char *end;
        number = number << 8 | strtol(part, &end, 10);
        part = end + 1;
    }
    return number;
}

static void add_library(lua_State *lua, const char *name, enum api_scope scope)
{
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (functions[i].scopes & scope) {
            lua_pushstring(lua, name);
            lua_pushcclosure(lua, functions[i].function, 1);
            lua_setfield(lua, -2, functions[i].name);
        }
    }
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (constants[i].scopes & scope) {
            lua_pushinteger(lua, constants[i].value);
            lua_setfield(lua, -2, constants[i].name);
        }
    }
    lua_pushliteral(lua, REDIS_VERSION);
    lua_setfield(lua, -2, "REDIS_VERSION");
    lua_pushinteger(lua, version_number());
    lua_setfield(lua, -2, "REDIS_VERSION_NUM");
    lua_setfield(lua, -2, name);
}

void redis_push_libraries(lua_State *lua, enum api_scope scope)
{
    lua_newtable(lua);
    add_library(lua, "redis", scope);
    add_library(lua, "server", scope);
}
