#include "server/scripting/libraries.h"

#include "storage/rdb/coding.h"
#include "storage/rdb/write.h"

/* Libraries whose names and functions' names do not collide. It owns them. */
struct library_set {
    struct map libraries;
    struct map functions;
};

static struct library_set loaded;

static void set_remove(struct library_set *set, struct library *library)
{
    for (struct map_item item = {}; map_next(&library->functions, &item);)
        map_remove(&set->functions, item.name);
    map_remove(&set->libraries, slice_of(library->name));
    library_free(library);
}

static void set_clear(struct library_set *set)
{
    for (struct map_item item = {}; map_next(&set->libraries, &item);)
        set_remove(set, item.value);
}

static void set_add(struct library_set *set, struct library *library)
{
    for (struct map_item item = {}; map_next(&library->functions, &item);)
        map_put(&set->functions, item.name, item.value);
    map_put(&set->libraries, slice_of(library->name), library);
}

/* Whether any of `functions` is in the set already, other than in a library that is being `replaced`. */
static bool functions_collide(const struct library_set *set, const struct map *functions,
                              const struct map *replaced, struct buffer *error)
{
    for (struct map_item item = {}; map_next(functions, &item);) {
        const struct function *other = map_get(&set->functions, item.name);
        if (other && !map_get(replaced, slice_of(other->library->name))) {
            buffer_printf(error, "Function %s already exists", ((struct function *)item.value)->name);
            return true;
        }
    }
    return false;
}

/* Adds a library to `incoming`, unless `taken` has one of its name. */
static struct library *stage(struct library_set *incoming, struct slice code, const struct library_set *taken,
                             struct buffer *error)
{
    struct library *library = library_new(code, error);
    if (!library)
        return nullptr;
    if (map_get(&taken->libraries, slice_of(library->name))) {
        buffer_printf(error, "Library '%s' already exists", library->name);
    } else if (library_run(library, error) &&
               !functions_collide(incoming, &library->functions, &(struct map){}, error)) {
        set_add(incoming, library);
        return library;
    }
    library_free(library);
    return nullptr;
}

/* Moves the libraries into `loaded`, in place of any with the same names; or leaves them where they are. */
static bool install(struct library_set *incoming, struct buffer *error)
{
    if (functions_collide(&loaded, &incoming->functions, &incoming->libraries, error))
        return false;
    for (struct map_item item = {}; map_next(&incoming->libraries, &item);)
        libraries_delete(item.name);
    for (struct map_item item = {}; map_next(&incoming->libraries, &item);)
        set_add(&loaded, item.value);
    map_clear(&incoming->libraries);
    map_clear(&incoming->functions);
    return true;
}

const struct map *libraries_by_name(void)
{
    return &loaded.libraries;
}

size_t libraries_function_count(void)
{
    return map_count(&loaded.functions);
}

const struct function *libraries_find_function(struct slice name)
{
    return function_map_get(&loaded.functions, name);
}

const struct library *libraries_load(struct slice code, bool replace, struct buffer *error)
{
    struct library_set incoming = {};
    const struct library *library = stage(&incoming, code, replace ? &incoming : &loaded, error);
    if (library && install(&incoming, error))
        return library;
    set_clear(&incoming);
    return nullptr;
}

bool libraries_delete(struct slice name)
{
    struct library *library = map_get(&loaded.libraries, name);
    if (library)
        set_remove(&loaded, library);
    return library != nullptr;
}

void libraries_flush(void)
{
    set_clear(&loaded);
    library_state_close_if_unused();
}

void libraries_write_records(struct buffer *to)
{
    for (struct map_item item = {}; map_next(&loaded.libraries, &item);) {
        const struct library *library = item.value;
        rdb_write_library(to, blob_slice(library->code));
    }
}

static bool stage_records(struct library_set *incoming, struct slice records, struct buffer *error)
{
    struct buffer scratch = {};
    bool valid = true;
    for (uint8_t opcode; valid && rdb_read_byte(&records, &opcode);) {
        struct slice code;
        valid = false;
        if (opcode == RDB_OPCODE_FUNCTION_PRE_RELEASE)
            buffer_printf(error, "Pre-GA function format not supported");
        else if (opcode != RDB_OPCODE_FUNCTION)
            buffer_printf(error, "given type is not a function");
        else if (!rdb_read_string(&records, &scratch, &code))
            buffer_printf(error, "Failed loading library payload");
        else
            valid = stage(incoming, code, incoming, error) != nullptr;
    }
    buffer_free(&scratch);
    return valid;
}

static bool names_collide(const struct library_set *incoming, struct buffer *error)
{
    for (struct map_item item = {}; map_next(&incoming->libraries, &item);) {
        if (map_get(&loaded.libraries, item.name)) {
            buffer_printf(error, "Library %.*s already exists", SLICE_ARGS(item.name));
            return true;
        }
    }
    return false;
}

bool libraries_restore(struct slice records, enum restore_policy policy, struct buffer *error)
{
    struct library_set incoming = {};
    bool valid = stage_records(&incoming, records, error);
    if (valid && policy == RESTORE_FLUSH)
        libraries_flush();
    valid =
        valid && !(policy == RESTORE_APPEND && names_collide(&incoming, error)) && install(&incoming, error);
    set_clear(&incoming);
    return valid;
}
