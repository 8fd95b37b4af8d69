/* The maps in which a stream finds its groups, consumers and producers by name. */
#pragma once

#include "storage/map.h"

/* The map_count() items in order of name, as Redis lists them, in a heap array that the caller frees. */
struct map_item *stream_names_in_order(const struct map *map);

/* Frees the map and its values in slices, as value_ops.release does. *cursor starts at zero. */
bool stream_names_release(struct map *map, record_id *cursor,
                          bool (*release)(void *box, unsigned form, size_t *budget), size_t *budget);
