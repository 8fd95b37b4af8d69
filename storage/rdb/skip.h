/* Finds where things end in an RDB that is still arriving, without decoding them, so that one thread can
 * share the values out among others. Each function moves `at`, and returns false if the bytes are malformed
 * or no more can be had. */
#pragma once

#include "storage/rdb/coding.h"

struct rdb_window {
    struct buffer bytes;
    size_t at;
    /* Appends until at least `len` bytes lie beyond `at`. */
    bool (*fill)(struct rdb_window *window, uint64_t len);
};

static inline bool rdb_skip_bytes(struct rdb_window *window, uint64_t len)
{
    if (unlikely(window->bytes.len - window->at < len) && !window->fill(window, len))
        return false;
    window->at += len;
    return true;
}

/* The bytes from `start` to `at`, until the window is next filled. */
static inline struct slice rdb_window_since(const struct rdb_window *window, size_t start)
{
    return (struct slice){window->bytes.data + start, window->at - start};
}

/* A little-endian number of 1 to 8 bytes. */
static inline bool rdb_take_number(struct rdb_window *window, size_t size, uint64_t *value)
{
    if (!rdb_skip_bytes(window, size))
        return false;
    *value = rdb_unsigned_at(window->bytes.data + window->at - size, size);
    return true;
}

bool rdb_take_length(struct rdb_window *window, uint64_t *length);

bool rdb_skip_lengths(struct rdb_window *window, unsigned count);
bool rdb_skip_any_string(struct rdb_window *window);

/* The same, but quick for a short string. */
static inline bool rdb_skip_string(struct rdb_window *window)
{
    if (likely(window->at < window->bytes.len)) {
        uint8_t first = (uint8_t)window->bytes.data[window->at];
        if (likely(first < RDB_FORM_LENGTH_14))
            return rdb_skip_bytes(window, 1U + first);
    }
    return rdb_skip_any_string(window);
}

/* What follows a module's id. */
bool rdb_skip_module_fields(struct rdb_window *window);

bool rdb_type_is_known(enum rdb_type type);
/* The type must be known. */
bool rdb_skip_value(struct rdb_window *window, enum rdb_type type);
