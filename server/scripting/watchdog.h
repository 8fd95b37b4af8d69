/* Watches running scripts from a count hook: keeps the server answering once one is slow, and ends those that
 * are killed or would overflow the C stack. A short script is usually over before the hook is called. */
#pragma once

#include <lua.h>

#include "net/reply.h"

struct script_run;

/* The watchdog's part of a run. */
struct watch {
    const char *stack_base;
    int64_t started_us; /* When the hook first saw the run, or zero. */
    int64_t served_us;
    const char *abort_error; /* Once this is set, every further instruction raises an error. */

    /* A slow run is on a list, where other threads find it. From then on the list's lock guards the rest. */
    bool is_slow;
    bool has_written;
    bool kill_requested;
    struct script_run *next_slow;
};

void watchdog_attach(lua_State *lua);

/* Does what the hook does, for a C function that runs for long. It may raise an error. */
void watchdog_look(lua_State *lua);

/* Call at the end of a run that the hook has seen. */
void watchdog_end(lua_State *lua, struct script_run *run);

/* Call before a run's first write, after which it cannot be killed. Raises an error if it already has been.
 */
void watchdog_before_write(lua_State *lua, struct script_run *run);

/* Any thread may call these at any time. They know only runs that have passed busy-reply-threshold, which are
 * the ones that a client of Redis can observe. */

/* Carries out SCRIPT KILL or FUNCTION KILL, on every slow run of that kind that has not written. */
void watchdog_kill(struct reply *reply, bool functions);

/* FUNCTION STATS's description of the running function, or null. */
void watchdog_describe_function(struct reply *reply);

/* The BUSY error if a script other than a function is slow, or nullptr. */
const char *watchdog_eval_busy_error(void);
