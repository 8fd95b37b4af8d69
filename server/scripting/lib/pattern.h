/* Lua 5.1's patterns. LuaJIT's own matcher can backtrack for years where the watchdog cannot see it; this one
 * lets the watchdog look in. It raises Lua errors, and allocates nothing. */
#pragma once

#include <lua.h>

#include "storage/base/slice.h"

enum { PATTERN_CAPTURES_MAX = 32 };

struct pattern_capture {
    const char *start;
    size_t len;
    enum { CAPTURE_OPEN, CAPTURE_CLOSED, CAPTURE_POSITION } state;
};

struct matcher {
    lua_State *lua;
    const char *start, *end; /* Of the subject. */
    size_t steps;            /* Since the watchdog last looked. */
    int depth;
    int capture_count;
    struct pattern_capture captures[PATTERN_CAPTURES_MAX];
};

void matcher_init(struct matcher *matcher, lua_State *lua, struct slice subject);

/* Returns the end of the match that starts exactly at `at`, or nullptr. A pattern ends at its first zero
 * byte, and a leading ^ is for the caller to handle. */
const char *matcher_try(struct matcher *matcher, const char *at, const char *pattern);
