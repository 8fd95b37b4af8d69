/* A sandboxed Lua state with its scratch memory. One thread at a time may use it, but it may be any thread.
 * Lua errors unwind C frames, so memory that C code needs while one can be raised belongs here. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "net/reply.h"
#include "server/scripting/lib/cjson.h"
#include "server/scripting/lib/pair_order.h"

/* LuaJIT's longest string. */
constexpr size_t VM_STRING_MAX = 0x7fffff00 - 1;

/* script-max-memory is not looked at below this. */
enum { VM_UNQUESTIONED_BYTES = 4 << 20 };

/* What stays at the bottom of the state's stack, so that a run looks nothing up and interns no names.
 * These indexes hold only outside any Lua call. */
enum vm_slot {
    SLOT_GLOBALS = 1,       /* The writable table behind the scripts' globals. */
    SLOT_LOAD_GLOBALS,      /* What a library sees instead while it is loaded. */
    SLOT_GLOBALS_METATABLE, /* Its __index is one of those two. */
    SLOT_ERROR_HANDLER,
    SLOT_KEYS,
    SLOT_ARGV,
    /* The fields that make a table a reply of some other type than an array. */
    SLOT_FIELD_ERR,
    SLOT_FIELD_OK,
    SLOT_FIELD_DOUBLE,
    SLOT_FIELD_BIG_NUMBER,
    SLOT_FIELD_VERBATIM_STRING,
    SLOT_FIELD_MAP,
    SLOT_FIELD_SET,
    SLOT_LAST = SLOT_FIELD_SET,
};

enum vm_purpose { VM_FOR_EVAL, VM_FOR_FUNCTIONS };

struct vm {
    lua_State *lua;
    size_t lua_bytes;
    size_t default_limit;   /* For script-max-memory 0. Zero until it is needed. */
    bool hit_limit;         /* In the latest run. */
    struct script_run *run; /* nullptr between runs. */

    /* The lengths of the tables in SLOT_KEYS and SLOT_ARGV, if they may be filled again. */
    bool arguments_are_reusable;
    int key_count;
    int argument_count;

    /* For redis.call. */
    struct slice *argv;
    size_t argv_capacity;
    struct reply command_reply;

    /* For the libraries. */
    struct buffer text;
    struct pair_order pair_order;
    struct cjson_settings cjson;
};

struct vm *vm_new(enum vm_purpose purpose);
void vm_free(struct vm *vm);

/* Gives back scratch memory that a run has made large. */
void vm_trim(struct vm *vm);

/* Whether so many bytes are more than script-max-memory. */
bool vm_passes_limit(struct vm *vm, size_t bytes);

static inline struct vm *vm_of(lua_State *lua)
{
    void *vm;
    lua_getallocf(lua, &vm);
    return vm;
}

/* Empties the text buffer and returns it. No Lua code may run while it is in use. */
static inline struct buffer *vm_text(lua_State *lua)
{
    struct buffer *text = &vm_of(lua)->text;
    text->len = 0;
    return text;
}

/* Raises an error if the text has outgrown a Lua string or the limit. Call it as the text grows. */
static inline void vm_check_text(lua_State *lua, const struct buffer *text)
{
    if (unlikely(text->len > VM_UNQUESTIONED_BYTES) &&
        (text->len > VM_STRING_MAX || vm_passes_limit(vm_of(lua), text->len)))
        luaL_error(lua, "not enough memory");
}

static inline void vm_push_slice(lua_State *lua, struct slice bytes)
{
    lua_pushlstring(lua, bytes.data, bytes.len);
}

/* A number is turned into a string in place. For other types `data` is nullptr. */
static inline struct slice vm_to_slice(lua_State *lua, int index)
{
    struct slice bytes;
    bytes.data = lua_tolstring(lua, index, &bytes.len);
    return bytes;
}

/* As vm_to_slice(), but other types raise Lua's error for a bad argument. */
static inline struct slice vm_check_slice(lua_State *lua, int index)
{
    struct slice bytes;
    bytes.data = luaL_checklstring(lua, index, &bytes.len);
    return bytes;
}

/* Truncates. What does not fit becomes INT64_MIN, as Redis's cast gives on x86-64. */
static inline int64_t vm_number_to_integer(double number)
{
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}
