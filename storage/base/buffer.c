#include "storage/base/buffer.h"

#include <stdio.h>

#include "storage/base/alloc.h"

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->len + extra + 1;
    size_t capacity = buffer->capacity * 2 > needed ? buffer->capacity * 2 : needed;
    buffer->data = mem_realloc(buffer->data, capacity < 64 ? 64 : capacity);
    buffer->capacity = mem_size(buffer->data);
}

void buffer_free(struct buffer *buffer)
{
    mem_free(buffer->data);
    *buffer = (struct buffer){};
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *end = buffer_reserve(buffer, 0);
    size_t room = buffer->capacity - buffer->len;
    int len = vsnprintf(end, room, format, args);
    CHECK(len >= 0);
    if ((size_t)len >= room)
        vsnprintf(buffer_reserve(buffer, (size_t)len), (size_t)len + 1, format, again);
    buffer->len += (size_t)len;
    va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}
