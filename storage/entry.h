/* A key with its value, stored as one record of the keyspace's table:
 *
 *     | flags:1 | access:3 | key length (varint) | key | deadline:8, if it expires | payload |
 *
 *     flags, from the lowest bit: type:3  form:2  boxed:1  expires:1  snapshot mark:1
 *
 * The payload belongs to the value's type. A small value lives in it, unaligned; a large one is "boxed",
 * and the payload is a pointer. The form is the type's own note of how the payload is to be read. For every
 * type, an empty payload in form 0 is the empty value.
 *
 * A struct entry is a handle on the record. It stays valid while other keys change, but not once the same
 * key is changed through another handle. Changing the payload's size or the deadline may move the record.
 * A "detached" entry is in no keyspace and has no key: commands build results in one, then store it. */
#pragma once

#include "storage/base/address.h"
#include "storage/base/number.h"
#include "storage/pool.h"

enum value_type {
    TYPE_STRING,
    TYPE_LIST,
    TYPE_SET,
    TYPE_ZSET,
    TYPE_HASH,
    TYPE_STREAM,
    TYPE_BLOOM,
    TYPE_COUNT
};

enum {
    ENTRY_TYPE_MASK = 7,
    ENTRY_FORM_SHIFT = 3,
    ENTRY_FORM_MASK = 3 << ENTRY_FORM_SHIFT,
    ENTRY_BOXED = 1 << 5,
    ENTRY_EXPIRES = 1 << 6,
    ENTRY_MARK = 1 << 7,
    ENTRY_HEADER_BYTES = 4,
    ENTRY_ACCESS_BITS = 24,
    ENTRY_BOX_BYTES = sizeof(struct short_address),
};

/* Later than every real deadline. */
constexpr int64_t NO_DEADLINE = INT64_MAX;

struct entry {
    char *payload;
    size_t size; /* Of the payload. */
    struct record record;
    struct keyspace *keyspace; /* nullptr when detached. */
    uint64_t hash;
};

/* Starts a detached entry with an empty value. Either store it or discard it. */
void entry_init_detached(struct entry *entry, enum value_type type);
void entry_discard(struct entry *detached);

/* Starts a detached entry with a deep copy of the value and deadline of `from`. */
void entry_init_copy(struct entry *detached, const struct entry *from);

/* Keeps the bytes that fit; new ones are unset. Returns the payload. */
char *entry_resize(struct entry *entry, size_t size);

/* Replaces `removed` bytes at `offset` of the payload with `added` unset ones, and returns those. */
char *entry_splice(struct entry *entry, size_t offset, size_t removed, size_t added);

/* Makes the payload a pointer to `box`, which the type's value_ops will free. An old box is not freed. */
void entry_set_box(struct entry *entry, void *box);

/* Offers the box's own block for relocation, and returns the box. */
void *entry_relocate_box(struct entry *entry, struct defrag *defrag);

/* Frees the value and starts one of `type` in form 0, with `size` unset bytes of payload, expiring at
 * `deadline_ms`. The record moves at most once. */
char *entry_reset(struct entry *entry, enum value_type type, size_t size, int64_t deadline_ms);

/* NO_DEADLINE makes the key last. */
void entry_set_deadline(struct entry *entry, int64_t deadline_ms);

/* Call when value_ops.next_deadline may have become earlier, so that background expiry comes by in time. */
void entry_note_deadline(const struct entry *entry);

/* The earliest deadline of the key or inside its value. */
int64_t entry_next_deadline(const struct entry *entry);

/* Frees the box, if there is one, and leaves the payload meaningless. */
void entry_release_box(struct entry *entry);

/* Bytes that the key and value occupy. */
size_t entry_bytes(const struct entry *entry);

static inline uint8_t entry_flags(const struct entry *entry)
{
    return (uint8_t)entry->record.data[0];
}

static inline enum value_type entry_type(const struct entry *entry)
{
    return (enum value_type)(entry_flags(entry) & ENTRY_TYPE_MASK);
}

static inline unsigned entry_form(const struct entry *entry)
{
    return (entry_flags(entry) & ENTRY_FORM_MASK) >> ENTRY_FORM_SHIFT;
}

static inline void entry_set_form(struct entry *entry, unsigned form)
{
    entry->record.data[0] = (char)((entry_flags(entry) & ~ENTRY_FORM_MASK) | form << ENTRY_FORM_SHIFT);
}

static inline bool entry_is_boxed(const struct entry *entry)
{
    return entry_flags(entry) & ENTRY_BOXED;
}

static inline void *entry_box(const struct entry *entry)
{
    return address_read(entry->payload);
}

/* In Unix milliseconds, or NO_DEADLINE. The key is alive up to and including that millisecond. */
static inline int64_t entry_deadline(const struct entry *entry)
{
    return entry_flags(entry) & ENTRY_EXPIRES ? (int64_t)load_u64(entry->payload - sizeof(int64_t))
                                              : NO_DEADLINE;
}

/* The 24 bits in which eviction keeps a time or a frequency. */
static inline uint32_t entry_access(const struct entry *entry)
{
    return load_u32(entry->record.data) >> 8;
}

static inline void entry_set_access(struct entry *entry, uint32_t access)
{
    uint32_t header = access << 8 | entry_flags(entry);
    memcpy(entry->record.data, &header, sizeof header);
}

static inline struct slice entry_key(const struct entry *entry)
{
    uint64_t len;
    const char *key = varint_read(entry->record.data + ENTRY_HEADER_BYTES, &len);
    return (struct slice){key, len};
}

/* Points the handle at a record whose flags and key are in place. */
[[gnu::always_inline]] static inline void entry_open(struct entry *entry, struct record record)
{
    entry->record = record;
    struct slice key = entry_key(entry);
    size_t offset = (size_t)(key.data - record.data) + key.len;
    if (entry_flags(entry) & ENTRY_EXPIRES)
        offset += sizeof(int64_t);
    entry->payload = record.data + offset;
    entry->size = record.size - offset;
}
