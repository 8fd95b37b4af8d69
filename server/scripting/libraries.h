/* The loaded function libraries. They change only while the server is frozen, or before it serves, so any
 * command may read them. A function that fails changes nothing, and appends a message, without an error
 * code, to `error`. */
#pragma once

#include "server/scripting/library.h"

/* Names to libraries, for walking them with map_next(). Saving a library means saving its code. */
const struct map *libraries_by_name(void);

size_t libraries_function_count(void);
const struct function *libraries_find_function(struct slice name);

/* Returns the new library, or nullptr. */
const struct library *libraries_load(struct slice code, bool replace, struct buffer *error);

/* Returns false if there is no such library. */
bool libraries_delete(struct slice name);
void libraries_flush(void);

/* Appends an RDB record for each library. */
void libraries_write_records(struct buffer *to);

enum restore_policy { RESTORE_APPEND, RESTORE_REPLACE, RESTORE_FLUSH };

/* Loads all the libraries in such records, or none. */
bool libraries_restore(struct slice records, enum restore_policy policy, struct buffer *error);
