/* A running count of heap bytes, which may be part of a larger one. A stream can have any number of groups
 * and consumers, and its size is asked for often, so it is never added up afresh. */
#pragma once

#include <stddef.h>

struct tally {
    size_t bytes;
    struct tally *total; /* nullptr if this is part of nothing. */
};

static inline void tally_change(struct tally *tally, size_t old_bytes, size_t new_bytes)
{
    for (; tally; tally = tally->total)
        tally->bytes += new_bytes - old_bytes;
}

/* For something whose size is measured after it has changed. *counted is its share so far. */
static inline void tally_update(struct tally *tally, size_t *counted, size_t bytes)
{
    tally_change(tally, *counted, bytes);
    *counted = bytes;
}
