/* What scripts and functions occupy, for INFO. */
#pragma once

#include <stddef.h>

struct scripting_usage {
    size_t cached_scripts;
    size_t libraries;
    size_t functions;
    size_t script_source_bytes;
    size_t library_source_bytes;
    size_t script_lua_bytes; /* Of all the states that run EVAL. */
    size_t function_lua_bytes;
};

/* The caller holds every shard. */
struct scripting_usage scripting_usage(void);
