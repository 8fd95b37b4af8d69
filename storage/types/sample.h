/* Random picks from a collection, for SRANDMEMBER, SPOP, HRANDFIELD and ZRANDMEMBER.
 * An item is named by its "place", which its type turns back into the item. */
#pragma once

#include "storage/entry.h"
#include "storage/table.h"

/* With `table`, a place is a record id. With `skip`, which gives the place `count` items further on,
 * places start at `first`, as the offsets in a packed block do. With neither, a place is an index below
 * `count`. */
struct sample_source {
    const struct entry *entry;
    size_t count; /* Not zero. */
    const struct table *table;
    size_t first;
    size_t (*skip)(const struct entry *entry, size_t place, size_t count);
};

/* Returns false to stop early. It must not change the collection. */
typedef bool sample_visitor(void *context, size_t place);

size_t sample_one(const struct sample_source *source);

/* Visits `count` different items, or all of them in order if there are no more than that. */
void sample_distinct(const struct sample_source *source, size_t count, sample_visitor *visit, void *context);

/* Visits `count` items, each picked independently. */
void sample_repeating(const struct sample_source *source, size_t count, sample_visitor *visit, void *context);
