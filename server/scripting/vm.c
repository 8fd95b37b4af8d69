#include "server/scripting/vm.h"

#include <luajit.h>

#include "server/config.h"
#include "server/config/machine.h"
#include "server/scripting/run.h"
#include "server/scripting/sandbox.h"
#include "server/scripting/watchdog.h"
#include "storage/base/alloc.h"

enum { SCRATCH_KEPT_BYTES = 256 * 1024, DEFAULT_LIMIT_DIVISOR = 4 };

[[gnu::noinline]] bool vm_passes_limit(struct vm *vm, size_t bytes)
{
    if (!vm->default_limit)
        vm->default_limit = machine_usable_memory() / DEFAULT_LIMIT_DIVISOR;
    bool passes = bytes > (config.script_max_memory ? (size_t)config.script_max_memory : vm->default_limit);
    vm->hit_limit |= passes;
    return passes;
}

/* Only a run is refused memory, because outside one nothing would catch the error. */
static void *allocate(void *context, void *block, size_t old_size, size_t new_size)
{
    struct vm *vm = context;
    size_t bytes = vm->lua_bytes + new_size - old_size;
    if (unlikely(bytes > VM_UNQUESTIONED_BYTES) && new_size > old_size && vm->run &&
        vm_passes_limit(vm, bytes))
        return nullptr;
    vm->lua_bytes = bytes;
    if (new_size == 0) {
        mem_free(block);
        return nullptr;
    }
    return block ? mem_realloc(block, new_size) : mem_alloc(new_size);
}

struct vm *vm_new(enum vm_purpose purpose)
{
    static const char *const reply_fields[] = {"err", "ok", "double", "big_number", "verbatim_string",
                                               "map", "set"};
    struct vm *vm = mem_zalloc_lines(sizeof *vm);
    lua_State *lua = vm->lua = lua_newstate(allocate, vm);
    CHECK(lua);

    /* Compiled loops never call the watchdog's hook, so only the interpreter is used. */
    luaJIT_setmode(lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);

    sandbox_build(lua, purpose);
    lua_pushcfunction(lua, script_run_locate_error);
    lua_settop(lua, SLOT_ARGV);
    for (size_t i = 0; i < COUNT_OF(reply_fields); i++)
        lua_pushstring(lua, reply_fields[i]);
    CHECK(lua_gettop(lua) == SLOT_LAST);

    lua_gc(lua, LUA_GCCOLLECT, 0);
    watchdog_attach(lua);
    return vm;
}

static void free_scratch(struct vm *vm)
{
    mem_free(vm->argv);
    vm->argv = nullptr;
    vm->argv_capacity = 0;
    buffer_free(&vm->text);
    pair_order_free(&vm->pair_order);
}

void vm_trim(struct vm *vm)
{
    /* Otherwise the garbage would count against the next run. */
    if (unlikely(vm->hit_limit)) {
        vm->hit_limit = false;
        lua_gc(vm->lua, LUA_GCCOLLECT, 0);
    }
    if (unlikely(vm->text.capacity + vm->argv_capacity * sizeof *vm->argv > SCRATCH_KEPT_BYTES))
        free_scratch(vm);
    if (unlikely(vm->command_reply.output.bytes.capacity > SCRATCH_KEPT_BYTES))
        output_clear(&vm->command_reply.output);
}

void vm_free(struct vm *vm)
{
    if (!vm)
        return;
    lua_close(vm->lua);
    free_scratch(vm);
    output_free(&vm->command_reply.output);
    mem_free(vm);
}
