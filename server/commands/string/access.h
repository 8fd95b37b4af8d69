/* What the commands on strings and bitmaps share: reading, sending and storing a value, and the limit on its
 * length. */
#pragma once

#include <sys/param.h>

#include "server/args.h"
#include "server/memory/ceiling.h"
#include "storage/types/string.h"

static inline void reply_string(struct reply *reply, const struct entry *entry)
{
    if (unlikely(entry_is_boxed(entry)))
        reply_blob(reply, entry_box(entry));
    else
        reply_bulk(reply, string_bytes(entry));
}

/* Gives the key a new value and deadline. `entry` and `found` are what call_write() just gave for it. */
static inline void string_store(struct call *call, struct slice key, bool found, struct slice value,
                                int64_t deadline_ms, struct entry *entry)
{
    call_replace(call, key, found, TYPE_STRING, string_payload_size(value.len), deadline_ms, entry);
    struct blob *blob = unlikely(value.len > STRING_INLINE_MAX) ? call_argument_blob(call, value) : nullptr;
    if (blob)
        entry_set_box(entry, blob_retain(blob));
    else
        string_fill(entry, value);
}

/* A missing key reads as empty. False after replying WRONGTYPE. */
static inline bool string_read(struct call *call, struct slice key, struct slice *value)
{
    struct entry entry;
    enum key_state state = call_read_as(call, key, TYPE_STRING, &entry);
    *value = state == KEY_FOUND ? string_bytes(&entry) : SLICE("");
    return state != KEY_WRONG_TYPE;
}

/* Replies with the key's value, or null, or WRONGTYPE. */
enum key_state string_read_and_reply(struct call *call, struct slice key, struct entry *entry);

/* Whether a string may grow to `len` bytes. False after an error reply. */
bool string_length_allowed(struct call *call, uint64_t len);

/* Readies a string for changes to its first `len` bytes, and creates it if it is missing. `state` and `entry`
 * are what call_write_as() just gave. False after an error reply. */
static inline bool string_open_for_edit(struct call *call, struct slice key, enum key_state state, size_t len,
                                        struct entry *entry)
{
    if (state == KEY_WRONG_TYPE)
        return false;
    size_t new_len = state == KEY_FOUND ? MAX(len, string_bytes(entry).len) : len;
    if (unlikely(new_len > CEILING_ROOM_MIN) && !(state == KEY_FOUND && string_has_room(entry, new_len)) &&
        !ceiling_admits(call, new_len))
        return false;
    if (state == KEY_MISSING)
        call_create(call, key, TYPE_STRING, entry);
    return true;
}

/* Journals a SET of the entry's present value and deadline. */
void string_journal(struct call *call, struct slice key, const struct entry *entry);
