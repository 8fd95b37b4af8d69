#include "server/scripting/watchdog.h"

#include <pthread.h>

#include "server/config.h"
#include "server/lifecycle.h"
#include "server/persistence/journal.h"
#include "server/script_busy.h"
#include "server/scripting/convert.h"
#include "server/scripting/run.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

enum {
    HOOK_INSTRUCTIONS = 500,
    SERVE_INTERVAL_US = 1000,
    LIBRARY_LOAD_LIMIT_US = 500 * 1000,

    /* LuaJIT sets no limit on recursion through C functions. Between two hooks the stack can grow by less
     * than 1.5 MB more, and threads have at least 2 MB. */
    C_STACK_LIMIT_BYTES = 256 * 1024,
};

#define BUSY_ERROR(kill_command) \
    "BUSY Redis is busy running a script. You can only call " kill_command " or SHUTDOWN NOSAVE."
#define KILLED_ERROR "ERR Script killed by user with SCRIPT KILL..."

static pthread_mutex_t slow_runs_lock = PTHREAD_MUTEX_INITIALIZER;
static struct script_run *slow_runs;

static const char *busy_error(const struct script_run *run)
{
    return run->kind == RUN_FUNCTION ? BUSY_ERROR("FUNCTION KILL") : BUSY_ERROR("SCRIPT KILL");
}

/* The script's own thread. */

static void hook(lua_State *lua, lua_Debug *event);

void watchdog_attach(lua_State *lua)
{
    lua_sethook(lua, hook, LUA_MASKCOUNT, HOOK_INSTRUCTIONS);
}

/* A script may catch this error, but its next instruction raises it again. */
static void abort_run(lua_State *lua, struct script_run *run, const char *error)
{
    run->watch.abort_error = error;
    lua_sethook(lua, hook, LUA_MASKCOUNT, 1);
    convert_push_error(lua, slice_of(error)); /* A string would grow in each coroutine that it left. */
    lua_error(lua);
}

static void become_slow(struct script_run *run, int64_t elapsed_ms)
{
    log_write(LOG_WARNING, "Script %s is still running after %lld ms; %s KILL ends it unless it has written",
              run->name, (long long)elapsed_ms, run->kind == RUN_FUNCTION ? "FUNCTION" : "SCRIPT");
    pthread_mutex_lock(&slow_runs_lock);
    run->watch.is_slow = true;
    run->watch.next_slow = slow_runs;
    slow_runs = run;
    pthread_mutex_unlock(&slow_runs_lock);
}

/* Returns the error that must end the run, or nullptr. */
static const char *check_on(struct script_run *run)
{
    struct watch *watch = &run->watch;
    int64_t now_us = clock_steady_us();
    if (!watch->started_us)
        watch->started_us = watch->served_us = now_us;

    if ((uintptr_t)watch->stack_base - (uintptr_t)__builtin_frame_address(0) > C_STACK_LIMIT_BYTES)
        return "ERR C stack overflow";
    if (run->kind == RUN_LIBRARY_LOAD)
        return now_us - watch->started_us > LIBRARY_LOAD_LIMIT_US ? "ERR FUNCTION LOAD timeout" : nullptr;
    if (now_us - watch->served_us < SERVE_INTERVAL_US)
        return nullptr;
    watch->served_us = now_us;

    int64_t elapsed_ms = (now_us - watch->started_us) / 1000;
    if (config.busy_reply_threshold == 0 || elapsed_ms < config.busy_reply_threshold)
        return server_is_stopping() ? "ERR Script stopped by a shutdown" : nullptr;

    if (!watch->is_slow)
        become_slow(run, elapsed_ms);
    script_busy_serve(run->call, busy_error(run));

    pthread_mutex_lock(&slow_runs_lock);
    bool killed = watch->kill_requested;
    pthread_mutex_unlock(&slow_runs_lock);
    return killed || server_is_stopping() ? KILLED_ERROR : nullptr;
}

static void hook(lua_State *lua, [[maybe_unused]] lua_Debug *event)
{
    watchdog_look(lua);
}

void watchdog_look(lua_State *lua)
{
    struct script_run *run = vm_of(lua)->run;
    const char *error = run->watch.abort_error ? run->watch.abort_error : check_on(run);
    if (error && run->watch.has_written && server_is_stopping())
        journal_halt();
    if (error)
        abort_run(lua, run, error);
}

void watchdog_before_write(lua_State *lua, struct script_run *run)
{
    struct watch *watch = &run->watch;
    if (likely(!watch->is_slow)) {
        watch->has_written = true;
        return;
    }
    pthread_mutex_lock(&slow_runs_lock);
    watch->has_written = !watch->kill_requested;
    pthread_mutex_unlock(&slow_runs_lock);
    if (!watch->has_written)
        abort_run(lua, run, KILLED_ERROR);
}

void watchdog_end(lua_State *lua, struct script_run *run)
{
    if (run->watch.abort_error)
        watchdog_attach(lua);
    if (!run->watch.is_slow)
        return;

    pthread_mutex_lock(&slow_runs_lock);
    struct script_run **link = &slow_runs;
    while (*link != run)
        link = &(*link)->watch.next_slow;
    *link = run->watch.next_slow;
    pthread_mutex_unlock(&slow_runs_lock);
    script_busy_end(run->call);
}

/* Other threads. */

void watchdog_kill(struct reply *reply, bool functions)
{
    const char *error = "NOTBUSY No scripts in execution right now.";
    bool killed = false;

    pthread_mutex_lock(&slow_runs_lock);
    for (struct script_run *run = slow_runs; run; run = run->watch.next_slow) {
        if (run->watch.has_written) {
            error =
                "UNKILLABLE Sorry the script already executed write commands against the dataset. You can "
                "either wait the script termination or kill the server in a hard way using the SHUTDOWN "
                "NOSAVE command.";
        } else if ((run->kind == RUN_FUNCTION) != functions) {
            error = busy_error(run);
        } else {
            run->watch.kill_requested = true;
            killed = true;
        }
    }
    pthread_mutex_unlock(&slow_runs_lock);

    if (killed)
        reply_ok(reply);
    else
        reply_error(reply, error);
}

/* A function holds every shard, so if one is running, it is alone on the list. */
void watchdog_describe_function(struct reply *reply)
{
    pthread_mutex_lock(&slow_runs_lock);
    const struct script_run *run = slow_runs;
    if (run && run->kind == RUN_FUNCTION) {
        reply_map(reply, 3);
        reply_text(reply, "name");
        reply_text(reply, run->name);
        reply_text(reply, "command");
        reply_array(reply, (size_t)run->call->argc);
        for (int i = 0; i < run->call->argc; i++)
            reply_bulk(reply, run->call->argv[i]);
        reply_text(reply, "duration_ms");
        reply_integer(reply, (clock_steady_us() - run->watch.started_us) / 1000);
    } else {
        reply_null(reply);
    }
    pthread_mutex_unlock(&slow_runs_lock);
}

const char *watchdog_eval_busy_error(void)
{
    pthread_mutex_lock(&slow_runs_lock);
    const char *error = slow_runs && slow_runs->kind == RUN_EVAL ? busy_error(slow_runs) : nullptr;
    pthread_mutex_unlock(&slow_runs_lock);
    return error;
}
