/* A borrowed run of bytes: binary safe, and not terminated by a zero. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "storage/base/check.h"

struct slice {
    const char *data;
    size_t len;
};

/* For string literals only. */
#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

/* The arguments for printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).len, (slice).data

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline uint64_t load_u64(const void *unaligned)
{
    uint64_t value;
    memcpy(&value, unaligned, sizeof value);
    return value;
}

static inline uint32_t load_u32(const void *unaligned)
{
    uint32_t value;
    memcpy(&value, unaligned, sizeof value);
    return value;
}

/* Most keys and members are short, and two overlapping loads beat a call to memcmp, which also
 * reads ahead into a cache line that may not have been fetched. */
[[gnu::always_inline]] static inline bool slice_equal(struct slice a, struct slice b)
{
    if (a.len != b.len)
        return false;
    if (a.len >= 8 && a.len <= 16) {
        size_t tail = a.len - 8;
        return load_u64(a.data) == load_u64(b.data) && load_u64(a.data + tail) == load_u64(b.data + tail);
    }
    if (a.len > 16 && a.len <= 32) {
        size_t tail = a.len - 16;
        return memcmp(a.data, b.data, 16) == 0 && memcmp(a.data + tail, b.data + tail, 16) == 0;
    }
    if (a.len >= 4 && a.len < 8) {
        size_t tail = a.len - 4;
        return load_u32(a.data) == load_u32(b.data) && load_u32(a.data + tail) == load_u32(b.data + tail);
    }
    return a.len == 0 || memcmp(a.data, b.data, a.len) == 0;
}

/* memcpy for lengths that are usually short. Returns the end of the copy. */
[[gnu::always_inline]] static inline char *slice_copy(char *to, struct slice from)
{
    if (from.len > 32) {
        /* Hides the lower bound from GCC, which otherwise warns of this branch for every small array. */
        __asm__("" : "+r"(from.len));
        memcpy(to, from.data, from.len);
    } else if (from.len >= 16) {
        memcpy(to, from.data, 16);
        memcpy(to + from.len - 16, from.data + from.len - 16, 16);
    } else if (from.len >= 8) {
        memcpy(to, from.data, 8);
        memcpy(to + from.len - 8, from.data + from.len - 8, 8);
    } else if (from.len >= 4) {
        memcpy(to, from.data, 4);
        memcpy(to + from.len - 4, from.data + from.len - 4, 4);
    } else if (from.len > 0) {
        to[0] = from.data[0];
        to[from.len / 2] = from.data[from.len / 2];
        to[from.len - 1] = from.data[from.len - 1];
    }
    return to + from.len;
}

/* Byte order; a prefix sorts before the longer slice. */
static inline int slice_compare(struct slice a, struct slice b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* Whether the slice spells `word`, which must be in lower case, in any letter case. */
static inline bool slice_is(struct slice slice, const char *word)
{
    size_t len = strlen(word);
    if (slice.len != len)
        return false;
    for (size_t i = 0; i < len; i++) {
        char c = slice.data[i];
        if ((c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c) != word[i])
            return false;
    }
    return true;
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice.len >= prefix.len && slice_equal((struct slice){slice.data, prefix.len}, prefix);
}
