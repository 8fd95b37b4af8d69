/* Memory that does not count against maxmemory: what waits to reach replicas or the disk. Evicting to make
 * room for it would only add deletions to it. Any thread may call these. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

enum { EXEMPT_KEPT_BYTES_MAX = 4 << 20 };

/* Relaxed: they publish no other data. */
extern atomic_size_t exempt_total;
extern atomic_size_t exempt_kept_bytes_max;

/* Whether a buffer of the journal that has been emptied is small enough to keep for the next writes. */
static inline bool exempt_may_keep(size_t capacity)
{
    return capacity <= atomic_load_explicit(&exempt_kept_bytes_max, memory_order_relaxed);
}

/* For a buffer whose allocation has just changed. */
static inline void exempt_resize(size_t old_bytes, size_t new_bytes)
{
    if (new_bytes != old_bytes)
        atomic_fetch_add_explicit(&exempt_total, new_bytes - old_bytes, memory_order_relaxed);
}

static inline size_t exempt_bytes(void)
{
    return atomic_load_explicit(&exempt_total, memory_order_relaxed);
}
