#include "storage/base/blob.h"

#include "storage/base/alloc.h"

static struct blob *start_blob(struct blob *blob, size_t len)
{
    atomic_init(&blob->references, 1);
    blob->len = len;
    return blob;
}

struct blob *blob_new(size_t len)
{
    return start_blob(mem_alloc(sizeof(struct blob) + len), len);
}

struct blob *blob_new_movable(size_t len)
{
    return start_blob(mem_alloc_movable(sizeof(struct blob) + len), len);
}

struct blob *blob_from(struct slice bytes)
{
    struct blob *blob = blob_new(bytes.len);
    slice_copy(blob->data, bytes);
    return blob;
}

struct blob *blob_retain(struct blob *blob)
{
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

/* Pairs with the decrement in blob_release(): the other holders' reads are over. */
bool blob_has_one_holder(struct blob *blob)
{
    return atomic_load_explicit(&blob->references, memory_order_acquire) == 1;
}

void blob_release(struct blob *blob)
{
    if (blob_has_one_holder(blob) ||
        atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) == 1)
        mem_free(blob);
}

struct blob *blob_reserve(struct blob *blob, size_t capacity)
{
    if (!blob_has_one_holder(blob)) {
        struct blob *copy = blob_new_movable(capacity > blob->len ? capacity : blob->len);
        copy->len = blob->len;
        memcpy(copy->data, blob->data, blob->len);
        blob_release(blob);
        return copy;
    }
    if (mem_size(blob) >= sizeof *blob + capacity)
        return blob;
    size_t roomy = blob->len + blob->len / 4;
    return mem_realloc(blob, sizeof *blob + (capacity > roomy ? capacity : roomy));
}
