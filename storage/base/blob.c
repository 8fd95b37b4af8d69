#include "storage/base/blob.h"

#include <sys/param.h>

#include "storage/base/alloc.h"

enum {
    COMPACT_LEN_MAX = UINT16_MAX >> 1,
    COMPACT_REFERENCE = 1 << 16,
    FULL_REFERENCE = 1 << 1,
    FULL_HEADER_BYTES = BLOB_FULL_PREFIX_BYTES + sizeof(struct blob),
};

/* The count's top bit. The range above it is for threads that retain a blob at the same moment. */
static constexpr uint32_t SATURATED = UINT32_C(1) << 31;

static bool is_full(const struct blob *blob)
{
    return atomic_load_explicit(&blob->state, memory_order_relaxed) & BLOB_FULL;
}

/* What one reference adds to the state. */
static uint32_t reference_in(uint32_t state)
{
    return state & BLOB_FULL ? FULL_REFERENCE : COMPACT_REFERENCE;
}

static bool counts_one(uint32_t state)
{
    return state < 2 * reference_in(state);
}

void *blob_block(const struct blob *blob)
{
    return (char *)blob - (is_full(blob) ? BLOB_FULL_PREFIX_BYTES : 0);
}

void blob_set_len(struct blob *blob, size_t len)
{
    CHECK(is_full(blob));
    memcpy((char *)blob - BLOB_FULL_PREFIX_BYTES, &len, sizeof len);
}

static struct blob *start_full(char *block, size_t len)
{
    struct blob *blob = (struct blob *)(block + BLOB_FULL_PREFIX_BYTES);
    atomic_init(&blob->state, FULL_REFERENCE | BLOB_FULL);
    blob_set_len(blob, len);
    return blob;
}

struct blob *blob_new(size_t len)
{
    return start_full(mem_alloc(FULL_HEADER_BYTES + len), len);
}

struct blob *blob_new_movable(size_t len)
{
    if (len > COMPACT_LEN_MAX)
        return start_full(mem_alloc_movable(FULL_HEADER_BYTES + len), len);
    struct blob *blob = mem_alloc_movable(sizeof *blob + len);
    atomic_init(&blob->state, COMPACT_REFERENCE | (uint32_t)len << 1);
    return blob;
}

struct blob *blob_from(struct slice bytes)
{
    struct blob *blob = blob_new(bytes.len);
    slice_copy(blob->data, bytes);
    return blob;
}

struct blob *blob_retain(struct blob *blob)
{
    uint32_t state = atomic_load_explicit(&blob->state, memory_order_relaxed);
    if (unlikely(state & SATURATED))
        return blob_from(blob_slice(blob));
    atomic_fetch_add_explicit(&blob->state, reference_in(state), memory_order_relaxed);
    return blob;
}

/* Pairs with the decrement in blob_release(): the other holders' reads are over. */
bool blob_has_one_holder(struct blob *blob)
{
    return counts_one(atomic_load_explicit(&blob->state, memory_order_acquire));
}

void blob_release(struct blob *blob)
{
    uint32_t state = atomic_load_explicit(&blob->state, memory_order_acquire);
    if (counts_one(state) ||
        counts_one(atomic_fetch_sub_explicit(&blob->state, reference_in(state), memory_order_acq_rel)))
        mem_free(blob_block(blob));
}

static struct blob *trade_for_full_copy(struct blob *blob, size_t capacity)
{
    struct blob *copy = start_full(mem_alloc_movable(FULL_HEADER_BYTES + capacity), blob_len(blob));
    slice_copy(copy->data, blob_slice(blob));
    blob_release(blob);
    return copy;
}

bool blob_has_room(struct blob *blob, size_t capacity)
{
    return blob_has_one_holder(blob) && is_full(blob) &&
           mem_size(blob_block(blob)) >= FULL_HEADER_BYTES + capacity;
}

struct blob *blob_reserve(struct blob *blob, size_t capacity)
{
    if (blob_has_room(blob, capacity))
        return blob;
    size_t len = blob_len(blob), roomy = MAX(capacity, len + len / 4);
    if (!blob_has_one_holder(blob))
        return trade_for_full_copy(blob, MAX(capacity, len));
    if (!is_full(blob))
        return trade_for_full_copy(blob, capacity > len ? roomy : len);
    return start_full(mem_realloc(blob_block(blob), FULL_HEADER_BYTES + roomy), len);
}

struct blob *blob_resize(struct blob *blob, size_t len)
{
    if (len == blob_len(blob) && blob_has_one_holder(blob))
        return blob;
    blob = blob_reserve(blob, len);
    blob_set_len(blob, len);
    return blob;
}
