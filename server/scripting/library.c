#include "server/scripting/library.h"

#include <ctype.h>

#include "server/scripting/dialect.h"
#include "server/scripting/run.h"
#include "storage/base/alloc.h"

/* Redis says this of functions' names too. */
#define BAD_NAME                                                                                             \
    "Library names can only contain letters, numbers, or underscores(_) and must be at least one character " \
    "long"

static struct vm *state;
static size_t library_count;

void library_state_close_if_unused(void)
{
    if (library_count == 0) {
        vm_free(state);
        state = nullptr;
    }
}

size_t library_state_bytes(void)
{
    return state ? state->lua_bytes : 0;
}

static bool is_valid_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (!isalnum((uint8_t)name.data[i]) && name.data[i] != '_')
            return false;
    }
    return name.len > 0;
}

/* Functions. */

static struct slice in_lower_case(struct slice name, struct buffer *copy)
{
    buffer_append(copy, name);
    for (size_t i = 0; i < copy->len; i++)
        copy->data[i] = (char)tolower((uint8_t)copy->data[i]);
    return buffer_slice(copy);
}

struct function *function_map_get(const struct map *functions, struct slice name)
{
    struct function *function = map_get(functions, name);
    if (!function) {
        struct buffer copy = {};
        function = map_get(functions, in_lower_case(name, &copy));
        buffer_free(&copy);
    }
    return function;
}

const char *library_check_function_name(const struct library *library, struct slice name)
{
    if (!is_valid_name(name))
        return BAD_NAME;
    return function_map_get(&library->functions, name) ? "Function already exists in the library" : nullptr;
}

void library_add_function(struct library *library, struct slice name, struct slice description,
                          unsigned flags, int ref)
{
    struct function *function = mem_alloc(sizeof *function);
    *function = (struct function){mem_strndup(name.data, name.len),
                                  description.data ? blob_from(description) : nullptr, flags, ref, library};
    struct buffer copy = {};
    map_put(&library->functions, in_lower_case(name, &copy), function);
    buffer_free(&copy);
}

void function_call(const struct function *function, struct call *call, int key_count)
{
    struct script_run run = {call, function->name, RUN_FUNCTION, function->flags};
    script_run(state, &run, function->ref, key_count);
}

/* Libraries. */

static bool fail(struct buffer *error, const char *message)
{
    buffer_append(error, slice_of(message));
    return false;
}

static bool read_metadata(const struct arguments *words, struct slice *name, struct buffer *error)
{
    const size_t option_len = strlen("name=");
    for (size_t i = 1; i < words->count; i++) {
        struct slice word = words->items[i];
        if (word.len < option_len || !slice_is((struct slice){word.data, option_len}, "name=")) {
            buffer_printf(error, "Invalid metadata value given: %.*s", SLICE_ARGS(word));
            return false;
        }
        if (name->data)
            return fail(error, "Invalid metadata value, name argument was given multiple times");
        *name = (struct slice){word.data + option_len, word.len - option_len};
    }
    if (!name->data)
        return fail(error, "Library name was not given");
    if (!is_valid_name(*name))
        return fail(error, BAD_NAME);

    struct slice engine = {words->items[0].data + 2, words->items[0].len - 2};
    if (!slice_is(engine, "lua")) {
        buffer_printf(error, "Engine '%.*s' not found", SLICE_ARGS(engine));
        return false;
    }
    return true;
}

struct library *library_new(struct slice code, struct buffer *error)
{
    struct shebang shebang;
    enum shebang_status status = shebang_parse(code, &shebang);
    struct slice name = {};
    struct library *library = nullptr;
    if (status != SHEBANG_FOUND) {
        fail(error, status == SHEBANG_ABSENT ? "Missing library metadata" : "Invalid library metadata");
    } else if (read_metadata(&shebang.words, &name, error)) {
        library = mem_alloc(sizeof *library);
        *library = (struct library){mem_strndup(name.data, name.len), blob_from(code)};
        library_count++;
    }
    shebang_free(&shebang);
    return library;
}

bool library_run(struct library *library, struct buffer *error)
{
    if (!state)
        state = vm_new(VM_FOR_FUNCTIONS);
    if (!dialect_load(state->lua, shebang_skip(blob_slice(library->code)), "@user_function")) {
        buffer_printf(error, "Error compiling function: %s", lua_tostring(state->lua, -1));
        lua_pop(state->lua, 1);
        return false;
    }
    struct script_run run = {.name = library->name, .kind = RUN_LIBRARY_LOAD, .library = library};
    if (!script_run_library(state, &run, error))
        return false;
    return map_count(&library->functions) > 0 || fail(error, "No functions registered");
}

void library_free(struct library *library)
{
    for (struct map_item item = {}; map_next(&library->functions, &item);) {
        struct function *function = item.value;
        luaL_unref(state->lua, LUA_REGISTRYINDEX, function->ref);
        if (function->description)
            blob_release(function->description);
        mem_free(function->name);
        mem_free(function);
    }
    map_clear(&library->functions);
    blob_release(library->code);
    mem_free(library->name);
    mem_free(library);
    library_count--;
}
