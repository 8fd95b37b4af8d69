/* A library of functions, and the one Lua state that all libraries share. A library's local variables last
 * from call to call, as on Redis, which is why there is one state and its users hold every shard. */
#pragma once

#include "server/call.h"
#include "storage/map.h"

struct function {
    char *name;
    struct blob *description; /* Or nullptr. */
    unsigned flags;
    int ref; /* In the state's registry. */
    struct library *library;
};

struct library {
    char *name;
    struct blob *code;
    struct map functions; /* See function_map_get(). */
};

/* The two steps of loading. On failure they append a message, without an error code, to `error`. */

/* Reads the shebang line. The library has no functions yet. nullptr on failure. */
struct library *library_new(struct slice code, struct buffer *error);
/* Runs the code, which registers the functions. */
bool library_run(struct library *library, struct buffer *error);

void library_free(struct library *library);

/* For redis.register_function. The first returns an error, or nullptr. A description without data is absent.
 */
const char *library_check_function_name(const struct library *library, struct slice name);
void library_add_function(struct library *library, struct slice name, struct slice description,
                          unsigned flags, int ref);

/* Looks a name up, in any letter case, in a map whose names are in lower case. */
struct function *function_map_get(const struct map *functions, struct slice name);

/* Runs the function with the call's keys and arguments, and replies. */
void function_call(const struct function *function, struct call *call, int key_count);

/* Does nothing while a library exists. */
void library_state_close_if_unused(void);
size_t library_state_bytes(void);
