/* Running commands from a script. */
#include <math.h>

#include "server/acl/acl.h"
#include "server/args.h"
#include "server/memory/ceiling.h"
#include "server/persistence/persistence.h"
#include "server/replication/replication.h"
#include "server/scripting/convert.h"
#include "server/scripting/lib/redis.h"
#include "server/scripting/run.h"
#include "server/stats.h"
#include "storage/base/alloc.h"
#include "storage/base/real.h"

static const char *in_words_of_table(lua_State *lua, const char *for_redis, const char *for_server)
{
    return strcmp(redis_table_name(lua), "redis") == 0 ? for_redis : for_server;
}

/* Unlike Lua's own conversion, this keeps every digit. */
static size_t format_number(char to[DOUBLE_TEXT_MAX], double number)
{
    if (fabs(number) <= 0x1p62 && number == (double)(int64_t)number)
        return int_format(to, (int64_t)number);
    if (isnan(number) && signbit(number))
        return (size_t)(slice_copy(to, SLICE("-nan")) - to);
    return double_format(to, number);
}

/* Fills vm->argv from the Lua arguments. Returns an error, or nullptr. */
static const char *read_arguments(lua_State *lua, struct vm *vm, int argc)
{
    if (argc == 0)
        return in_words_of_table(lua, "ERR Please specify at least one argument for this redis lib call",
                                 "ERR Please specify at least one argument for this call");

    ARRAY_RESERVE(vm->argv, vm->argv_capacity, (size_t)argc);
    vm->text.len = 0;
    char *digits = buffer_reserve(&vm->text, (size_t)argc * DOUBLE_TEXT_MAX);
    for (int i = 0; i < argc; i++) {
        int type = lua_type(lua, i + 1);
        if (type == LUA_TSTRING) {
            vm->argv[i] = vm_to_slice(lua, i + 1);
        } else if (type == LUA_TNUMBER) {
            vm->argv[i] = (struct slice){digits, format_number(digits, lua_tonumber(lua, i + 1))};
            digits += vm->argv[i].len;
        } else {
            return in_words_of_table(lua, "ERR Lua redis lib command arguments must be strings or integers",
                                     "ERR Command arguments must be strings or integers");
        }
    }
    return nullptr;
}

static bool is_restricted(const struct call *call)
{
    return call->client && acl_restricts(call->client);
}

static bool refuse(struct reply *reply, const char *error)
{
    reply_error(reply, error);
    return false;
}

/* Every reason why a script may not run a command, in Redis's order. Returns false after replying. */
static bool admit(lua_State *lua, const struct script_run *run, const struct command *command,
                  const struct slice *argv, int argc, struct reply *reply)
{
    const struct call *call = run->call;
    if (!command)
        return refuse(reply, in_words_of_table(lua, "ERR Unknown Redis command called from script",
                                               "ERR Unknown command called from script"));
    if (!command_arity_fits(command, argc))
        return refuse(reply,
                      in_words_of_table(lua, "ERR Wrong number of args calling Redis command from script",
                                        "ERR Wrong number of args calling command from script"));
    if (command->flags & CMD_NOSCRIPT)
        return refuse(reply, "ERR This Redis command is not allowed from script");
    if (!(command->flags & CMD_STALE) && unlikely(replication_is_stale()) && !(call->flags & CALL_REPLAYED))
        return refuse(reply, "ERR Can not execute the command on a stale replica");
    if (is_restricted(call) && !acl_admit(call->client, command, argv, argc, ACL_IN_SCRIPT, reply))
        return false;
    if (command->flags & (CMD_WRITE | CMD_MAY_REPLICATE) && run->flags & SCRIPT_NO_WRITES)
        return refuse(reply, "ERR Write commands are not allowed from read-only scripts.");

    /* After its first write a script goes on, since it cannot be undone, unless it would get the server
     * killed. */
    if (command->flags & CMD_DENYOOM && call->flags & CALL_OUT_OF_MEMORY &&
        !(run->flags & SCRIPT_ALLOW_OOM) && !run->watch.has_written)
        return refuse(reply, ERR_OUT_OF_MEMORY);
    if (command->flags & CMD_DENYOOM &&
        ceiling_stops_script(call, mem_thread_balance() - run->balance_at_start))
        return refuse(reply, ERR_CEILING);
    if (command->flags & CMD_WRITE && !run->watch.has_written && !(call->flags & CALL_REPLAYED)) {
        const char *refusal = persistence_write_refusal();
        refusal = refusal ? refusal : replication_write_refusal();
        if (refusal)
            return refuse(reply, refusal);
    }

    /* The proof rules this out. If it were ever wrong, an error is better than a race. */
    if (!call_covers(call, command, argv, argc))
        return refuse(reply, "ERR Script attempted to access a key that it did not declare");
    return true;
}

static void count_refusal(const struct command *command, struct slice resp)
{
    if (command)
        command_stats[command->id].rejected++;
    stats_count_error((struct slice){resp.data + 1, resp.len - 1});
}

/* A reply shares large values with the store, so it may stand for far more than it takes so far. */
static void flatten_reply(lua_State *lua, struct output *output)
{
    if (output_size(output) > VM_UNQUESTIONED_BYTES && vm_passes_limit(vm_of(lua), output_size(output))) {
        output_clear(output);
        luaL_error(lua, "not enough memory");
    }
    output_flatten(output);
}

/* Pushes the command's reply, and returns false if that is an error. */
static bool run_command(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    struct script_run *run = vm->run;
    int argc = lua_gettop(lua);

    const char *error = read_arguments(lua, vm, argc);
    if (unlikely(error)) {
        convert_push_error(lua, slice_of(error));
        return false;
    }

    struct reply *reply = &vm->command_reply;
    reply->protocol = run->protocol;
    reply->output.bytes.len = 0;
    const struct command *command = command_lookup(vm->argv, argc);
    if (likely(admit(lua, run, command, vm->argv, argc, reply))) {
        if (command->flags & CMD_WRITE && !run->watch.has_written)
            watchdog_before_write(lua, run);
        call_nested(run->call, command, vm->argv, argc, reply, CALL_IN_SCRIPT);
        if (reply->output.splice_count)
            flatten_reply(lua, &reply->output);
    } else {
        count_refusal(command, buffer_slice(&reply->output.bytes));
    }

    convert_push_reply(lua, buffer_slice(&reply->output.bytes));
    return reply->output.bytes.data[0] != '-';
}

int redis_call(lua_State *lua)
{
    return run_command(lua) ? 1 : lua_error(lua);
}

int redis_pcall(lua_State *lua)
{
    run_command(lua);
    return 1;
}

int redis_acl_check_cmd(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    int argc = lua_gettop(lua);
    const char *error = read_arguments(lua, vm, argc);
    if (error)
        return convert_raise(lua, "%s", error);

    const struct command *command = command_lookup(vm->argv, argc);
    if (!command)
        return convert_raise(lua, "ERR Invalid command passed to %s.acl_check_cmd()", redis_table_name(lua));
    if (!command_arity_fits(command, argc))
        return convert_raise(lua, "ERR Wrong number of args for %s.acl_check_cmd()", redis_table_name(lua));

    const struct call *call = vm->run->call;
    lua_pushboolean(lua,
                    !is_restricted(call) ||
                        user_check(call->client->user, command, vm->argv, argc).reason == DENIED_NOTHING);
    return 1;
}
