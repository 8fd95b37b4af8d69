/* Strings, which also hold counters, bitmaps and HyperLogLogs. A short string is its entry's payload, and an
 * integer is just its decimal text. A long one is a boxed blob, which replies and copies share until one
 * side changes it. */
#pragma once

#include "storage/base/blob.h"
#include "storage/entry.h"

/* A box costs about 17 bytes more. Past this length, the copies that it spares are worth that. */
enum { STRING_INLINE_MAX = 2048 };

/* The form changes nothing but OBJECT ENCODING, whose answer in Redis depends on how a value was written. */
enum string_form {
    STRING_WHOLE,  /* Written at once: "int", "embstr" or "raw", by its bytes. */
    STRING_FLOAT,  /* A sum of floats: never "int". */
    STRING_EDITED, /* Changed in place: always "raw". */
};

/* Valid until the entry changes. */
static inline struct slice string_bytes(const struct entry *entry)
{
    if (unlikely(entry_is_boxed(entry)))
        return blob_slice(entry_box(entry));
    return (struct slice){entry->payload, entry->size};
}

/* The payload size to ask of call_replace() or entry_reset() before the next two. */
static inline size_t string_payload_size(size_t len)
{
    return len <= STRING_INLINE_MAX ? len : ENTRY_BOX_BYTES;
}

/* Returns the string's bytes, which are unset. */
static inline char *string_make(struct entry *fresh, size_t len)
{
    if (likely(len <= STRING_INLINE_MAX))
        return fresh->payload;
    struct blob *blob = blob_new_movable(len);
    entry_set_box(fresh, blob);
    return blob->data;
}

static inline void string_fill(struct entry *fresh, struct slice bytes)
{
    slice_copy(string_make(fresh, bytes.len), bytes);
}

/* Replaces the value and keeps the deadline. `bytes` must not be the value's own. */
void string_assign(struct entry *entry, struct slice bytes, enum string_form form);

/* Whether a long string can be edited at that length without being copied. */
static inline bool string_has_room(const struct entry *entry, size_t len)
{
    return entry_is_boxed(entry) && blob_has_room(entry_box(entry), len);
}

/* These return the bytes for changing in place. */

/* Makes the string exactly `len` bytes long. New bytes are unset. */
char *string_resize(struct entry *entry, size_t len);
/* Pads the string with zeros to at least `len` bytes. Repeated growth takes linear time. */
char *string_extend(struct entry *entry, size_t len);

/* Leaves the length as it is. */
static inline char *string_edit(struct entry *entry)
{
    return string_extend(entry, 0);
}

/* The form that the value should have under another key: a "raw" string stays so under a shorter one. */
enum string_form string_form_when_moved(const struct entry *entry);
