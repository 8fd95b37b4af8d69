/* Reference-counted bytes, which replies and messages share with their source instead of copying them.
 * Any thread may retain or release a blob. Only the sole holder may change it: see blob_reserve(). */
#pragma once

#include <stdatomic.h>

#include "storage/base/slice.h"

struct blob {
    atomic_size_t references;
    size_t len;
    char data[];
};

/* Both return one reference. blob_new() leaves the bytes unset. */
struct blob *blob_new(size_t len);
struct blob *blob_from(struct slice bytes);

/* As blob_new(), for a stored value: see mem_alloc_movable(). */
struct blob *blob_new_movable(size_t len);

bool blob_has_one_holder(struct blob *blob);
struct blob *blob_retain(struct blob *blob);
void blob_release(struct blob *blob);

/* Trades a reference for a blob with the same bytes that nobody else holds and that has room for
 * `capacity` bytes. Repeated growth takes linear time. */
struct blob *blob_reserve(struct blob *blob, size_t capacity);

static inline struct slice blob_slice(const struct blob *blob)
{
    return (struct slice){blob->data, blob->len};
}
