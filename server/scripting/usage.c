#include "server/scripting/usage.h"

#include "server/scripting/cache.h"
#include "server/scripting/libraries.h"
#include "storage/base/alloc.h"

struct scripting_usage scripting_usage(void)
{
    struct scripting_usage usage = {
        .cached_scripts = cache_count(),
        .libraries = map_count(libraries_by_name()),
        .functions = libraries_function_count(),
        .script_source_bytes = cache_bytes(),
        .script_lua_bytes = script_states_bytes(),
        .function_lua_bytes = library_state_bytes(),
    };
    for (struct map_item item = {}; map_next(libraries_by_name(), &item);) {
        const struct library *library = item.value;
        usage.library_source_bytes += mem_size(blob_block(library->code));
    }
    return usage;
}
