#include "server/scripting/run.h"

#include "server/args.h"
#include "server/config.h"
#include "server/memory/growth.h"
#include "server/replication/replication.h"
#include "server/scripting/convert.h"
#include "server/scripting/sandbox.h"

/* EVAL's and FCALL's keys start at this argument. */
enum { FIRST_KEY = 3 };

/* LuaJIT's limit on an array, halved. */
enum { ARGUMENTS_MAX = 1 << 26 };

bool script_run_check_key_count(struct call *call, int64_t key_count)
{
    if (key_count > call->argc - FIRST_KEY) {
        reply_error(call->reply, "ERR Number of keys can't be greater than number of args");
        return false;
    }
    if (key_count < 0) {
        reply_error(call->reply, "ERR Number of keys can't be negative");
        return false;
    }
    return true;
}

/* Errors. */

int script_run_locate_error(lua_State *lua)
{
    struct script_run *run = vm_of(lua)->run;
    lua_Debug frame;
    for (int level = 1; lua_getstack(lua, level, &frame) && lua_getinfo(lua, "Sl", &frame); level++) {
        if (frame.currentline > 0 && strcmp(frame.source, SANDBOX_CHUNK_NAME) != 0) {
            /* The registry keeps the name alive once its function is gone. */
            lua_pushstring(lua, frame.source);
            run->error_source = lua_tostring(lua, -1);
            run->error_line = frame.currentline;
            lua_setfield(lua, LUA_REGISTRYINDEX, "error source");
            break;
        }
    }
    return 1;
}

/* Describes the error value on top of the stack, starting with its code. */
static void append_error_text(lua_State *lua, const struct script_run *run, struct buffer *text)
{
    if (run->watch.abort_error) {
        buffer_printf(text, "%s", run->watch.abort_error);
    } else if (lua_istable(lua, -1)) {
        lua_pushvalue(lua, SLOT_FIELD_ERR);
        lua_rawget(lua, -2);
        buffer_printf(text, "%s", lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "ERR unknown error");
        lua_pop(lua, 1);
    } else if (lua_isstring(lua, -1)) {
        buffer_printf(text, "ERR %s", lua_tostring(lua, -1));
    } else if (lua_isboolean(lua, -1)) {
        buffer_printf(text, "ERR %s", lua_toboolean(lua, -1) ? "true" : "false");
    } else {
        buffer_printf(text, "ERR %s", luaL_typename(lua, -1));
    }
}

static void reply_with_error(lua_State *lua, const struct script_run *run)
{
    struct buffer *text = vm_text(lua);
    append_error_text(lua, run, text);
    if (run->error_line)
        buffer_printf(text, " script: %s, on %s:%d.", run->name, run->error_source, run->error_line);
    else
        buffer_printf(text, " script: %s", run->name);
    buffer_append(text, (struct slice){"", 1});
    convert_reply_error(lua, run->call, text->data);
}

/* Arguments. They are pushed outside any protected call, so nothing here may raise an error. */

static bool arguments_fit_lua(const struct call *call)
{
    for (int i = FIRST_KEY; i < call->argc; i++) {
        if (call->argv[i].len > VM_STRING_MAX)
            return false;
    }
    return call->argc <= ARGUMENTS_MAX;
}

static void fill_array(lua_State *lua, int table, const struct slice *items, int count)
{
    for (int i = 0; i < count; i++) {
        vm_push_slice(lua, items[i]);
        lua_rawseti(lua, table, i + 1);
    }
}

static void replace_global_array(lua_State *lua, const char *name, enum vm_slot slot, int count)
{
    lua_createtable(lua, count, 0);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, SLOT_GLOBALS, name);
    lua_replace(lua, (int)slot);
}

/* Returns how many values it pushed: a function takes its two tables as parameters, a script as globals. */
static int pass_arguments(struct vm *vm, const struct script_run *run, int key_count)
{
    lua_State *lua = vm->lua;
    const struct slice *keys = run->call->argv + FIRST_KEY;
    int argument_count = run->call->argc - FIRST_KEY - key_count;

    if (run->kind == RUN_FUNCTION) {
        lua_createtable(lua, key_count, 0);
        fill_array(lua, -2, keys, key_count);
        lua_createtable(lua, argument_count, 0);
        fill_array(lua, -2, keys + key_count, argument_count);
        return 2;
    }

    if (!vm->arguments_are_reusable || vm->key_count != key_count)
        replace_global_array(lua, "KEYS", SLOT_KEYS, key_count);
    if (!vm->arguments_are_reusable || vm->argument_count != argument_count)
        replace_global_array(lua, "ARGV", SLOT_ARGV, argument_count);
    vm->arguments_are_reusable = run->leaves_arguments_alone;
    vm->key_count = key_count;
    vm->argument_count = argument_count;
    fill_array(lua, SLOT_KEYS, keys, key_count);
    fill_array(lua, SLOT_ARGV, keys + key_count, argument_count);
    return 0;
}

/* Running. */

/* Why the script may not start at all, or nullptr. */
static const char *refusal_to_start(const struct script_run *run)
{
    const struct call *call = run->call;
    if (unlikely(replication_is_stale()) && !(run->flags & SCRIPT_ALLOW_STALE) &&
        !(call->flags & CALL_REPLAYED))
        return ERR_STALE;
    if (!(run->flags & (SCRIPT_UNDECLARED | SCRIPT_NO_WRITES))) {
        if (call->flags & CALL_OUT_OF_MEMORY && !(run->flags & SCRIPT_ALLOW_OOM))
            return ERR_OUT_OF_MEMORY;
        if (call->command->flags & CMD_READONLY)
            return "ERR Can not execute a script with write flag using *_ro command.";
    }
    return arguments_fit_lua(call) ? nullptr : "ERR The arguments are too large for a script";
}

/* Leaves the function's result or error on the stack, and returns whether it succeeded. */
static bool call_watched(struct vm *vm, struct script_run *run, int parameter_count)
{
    vm->run = run;
    vm->cjson = CJSON_DEFAULT_SETTINGS;
    run->protocol = 2;
    run->watch.stack_base = __builtin_frame_address(0);
    bool succeeded = lua_pcall(vm->lua, parameter_count, 1, SLOT_ERROR_HANDLER) == 0;
    if (unlikely(run->watch.started_us))
        watchdog_end(vm->lua, run);
    vm->run = nullptr;
    return succeeded && !run->watch.abort_error;
}

void script_run(struct vm *vm, struct script_run *run, int function_ref, int key_count)
{
    struct call *call = run->call;
    const char *refusal = refusal_to_start(run);
    if (unlikely(refusal)) {
        reply_error(call->reply, refusal);
        return;
    }
    if (call->command->flags & CMD_READONLY)
        run->flags |= SCRIPT_NO_WRITES;

    int db = call->db;
    run->balance_at_start = mem_thread_balance();
    lua_rawgeti(vm->lua, LUA_REGISTRYINDEX, function_ref);
    bool succeeded = call_watched(vm, run, pass_arguments(vm, run, key_count));
    call->db = db;
    if (config.maxmemory)
        growth_note_script(mem_thread_balance() - run->balance_at_start);

    if (succeeded)
        convert_result(vm->lua, call, run->protocol);
    else
        reply_with_error(vm->lua, run);
    lua_settop(vm->lua, SLOT_LAST);
    vm_trim(vm);
}

static void show_globals(lua_State *lua, enum vm_slot globals)
{
    lua_pushvalue(lua, (int)globals);
    lua_setfield(lua, SLOT_GLOBALS_METATABLE, "__index");
}

bool script_run_library(struct vm *vm, struct script_run *run, struct buffer *error)
{
    show_globals(vm->lua, SLOT_LOAD_GLOBALS);
    bool succeeded = call_watched(vm, run, 0);
    show_globals(vm->lua, SLOT_GLOBALS);
    if (!succeeded) {
        buffer_printf(error, "Error registering functions: ");
        append_error_text(vm->lua, run, error);
    }
    lua_settop(vm->lua, SLOT_LAST);
    return succeeded;
}
