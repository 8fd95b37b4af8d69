/* The cjson library as Redis has it. Debian's build lacks Redis's additions, keeps its settings from script
 * to script, and would write an object's members in a different order in each Lua state. */
#pragma once

#include <lua.h>

/* The metatable field that makes a table encode as an array, even when it is empty. */
#define CJSON_ARRAY_MARK "__is_cjson_array"

enum cjson_invalid_numbers { CJSON_INVALID_REFUSED, CJSON_INVALID_ALLOWED, CJSON_INVALID_AS_NULL };

/* Each run starts with the defaults. */
struct cjson_settings {
    int encode_sparse_convert;
    int encode_sparse_ratio;
    int encode_sparse_safe;
    int encode_max_depth;
    int encode_number_precision;
    int encode_invalid_numbers;
    int encode_keep_buffer; /* It changes nothing that a script can see. */
    int decode_max_depth;
    int decode_invalid_numbers;
    int decode_array_with_array_mt;
};

#define CJSON_DEFAULT_SETTINGS                              \
    ((struct cjson_settings){.encode_sparse_ratio = 2,      \
                             .encode_sparse_safe = 10,      \
                             .encode_max_depth = 1000,      \
                             .encode_number_precision = 14, \
                             .encode_keep_buffer = 1,       \
                             .decode_max_depth = 1000,      \
                             .decode_invalid_numbers = 1})

/* Whatever a script sets, so that the C stack is safe. */
enum { CJSON_DEPTH_LIMIT = 2500 };

void cjson_push_library(lua_State *lua);

/* Members of the library. Their upvalue holds their settings. */
int cjson_encode(lua_State *lua);
int cjson_decode(lua_State *lua);

static inline struct cjson_settings *cjson_settings_of(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}
