/* A growable run of bytes, owned by one thread at a time. A zeroed buffer is empty and holds no memory. */
#pragma once

#include <stdarg.h>

#include "storage/base/check.h"
#include "storage/base/slice.h"

struct buffer {
    char *data;
    size_t len;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);
[[gnu::format(printf, 2, 3)]]
void buffer_printf(struct buffer *buffer, const char *format, ...);
[[gnu::format(printf, 2, 0)]]
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args);

/* Returns the end of the bytes, with room for `extra` more. The caller then adds to `len`. */
[[gnu::always_inline]] static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (unlikely(buffer->capacity - buffer->len <= extra))
        buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    slice_copy(buffer_reserve(buffer, bytes.len), bytes);
    buffer->len += bytes.len;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : "", buffer->len};
}
