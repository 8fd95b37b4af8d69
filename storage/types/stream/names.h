/* The maps in which a stream finds its groups, consumers and producers by name. */
#pragma once

#include "storage/map.h"

/* Visits the values in order of name, as Redis lists them: those that `selects` accepts, or all if it is
 * nullptr. */
void stream_names_in_order(const struct map *map, bool (*selects)(const void *value),
                           void (*visit)(void *context, struct slice name, const void *value), void *context);

/* Frees the map and its values in slices, as value_ops.release does. *cursor starts at zero. */
bool stream_names_release(struct map *map, record_id *cursor,
                          bool (*release)(void *box, unsigned form, size_t *budget), size_t *budget);
