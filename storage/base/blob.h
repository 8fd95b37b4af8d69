/* Reference-counted bytes, which replies and messages share with their source instead of copying them.
 * Any thread may retain or release a blob. Only the sole holder may change it: see blob_reserve().
 *
 *     compact                            | state: references:16 length:15 0 | bytes |
 *     full      | length:8 | unused:4 | state: references:31           1 | bytes |
 *
 * Only a stored value that has never been resized is compact. A full blob's bytes are aligned like a block.
 */
#pragma once

#include <stdatomic.h>

#include "storage/base/slice.h"

struct blob {
    _Atomic uint32_t state;
    char data[];
};

enum { BLOB_FULL = 1, BLOB_FULL_PREFIX_BYTES = 12 };

/* Both return one reference. blob_new() leaves the bytes unset. */
struct blob *blob_new(size_t len);
struct blob *blob_from(struct slice bytes);

/* As blob_new(), for a stored value: see mem_alloc_movable(). */
struct blob *blob_new_movable(size_t len);

bool blob_has_one_holder(struct blob *blob);

/* Returns a reference to the same blob, or to a copy if it has as many holders as it can count. */
[[nodiscard]] struct blob *blob_retain(struct blob *blob);
void blob_release(struct blob *blob);

/* Trades a reference for a blob with the same bytes that nobody else holds and that has room for
 * `capacity` bytes. Repeated growth takes linear time. */
struct blob *blob_reserve(struct blob *blob, size_t capacity);

/* Whether blob_reserve() would return the same blob. */
bool blob_has_room(struct blob *blob, size_t capacity);

/* For a blob from blob_new() or blob_reserve(), within its room. */
void blob_set_len(struct blob *blob, size_t len);

/* As blob_reserve(), and sets the length. New bytes are unset. */
struct blob *blob_resize(struct blob *blob, size_t len);

/* The heap block that it lies in. */
void *blob_block(const struct blob *blob);

static inline size_t blob_len(const struct blob *blob)
{
    uint32_t state = atomic_load_explicit(&blob->state, memory_order_relaxed);
    return state & BLOB_FULL ? load_u64((const char *)blob - BLOB_FULL_PREFIX_BYTES) : (uint16_t)state >> 1;
}

static inline struct slice blob_slice(const struct blob *blob)
{
    return (struct slice){blob->data, blob_len(blob)};
}
