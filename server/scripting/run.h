/* One run of a script or function: what EVAL and FCALL have in common. */
#pragma once

#include "server/call.h"
#include "server/scripting/flags.h"
#include "server/scripting/vm.h"
#include "server/scripting/watchdog.h"

enum run_kind { RUN_EVAL, RUN_FUNCTION, RUN_LIBRARY_LOAD };

struct script_run {
    /* Set by the caller, who leaves the rest zero. */
    struct call *call; /* nullptr while a library is loaded. */
    const char *name;  /* The script's SHA-1, or the function's name. */
    enum run_kind kind;
    unsigned flags;
    bool leaves_arguments_alone;
    struct library *library; /* The one being loaded. */

    /* What the script sets. */
    uint8_t protocol; /* Of the replies that redis.call converts. */
    bool random_is_seeded;
    unsigned short random_state[3];

    /* Where an uncaught error was raised; the line is zero if that is unknown. */
    int error_line;
    const char *error_source;

    int64_t balance_at_start; /* See mem_thread_balance(). */
    struct watch watch;
};

/* Checks the count of keys in argv[2], once it is known to be an integer. Returns false after replying. */
bool script_run_check_key_count(struct call *call, int64_t key_count);

/* Calls the Lua function that the registry holds under `function_ref` with the call's keys and arguments, and
 * replies with its result or error. */
void script_run(struct vm *vm, struct script_run *run, int function_ref, int key_count);

/* Runs and pops a library's chunk. Returns false after appending the error's text to `error`. */
bool script_run_library(struct vm *vm, struct script_run *run, struct buffer *error);

/* The message handler of every run. */
int script_run_locate_error(lua_State *lua);
