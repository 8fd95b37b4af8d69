/* Finding a key that holds a HyperLogLog. */
#pragma once

#include "server/args.h"
#include "storage/types/hll.h"
#include "storage/types/string.h"

#define ERR_DAMAGED "INVALIDOBJ Corrupted HLL object detected"

/* Narrows what a search for a string gave: any other string is of the wrong type too. */
static inline enum key_state as_hll(struct call *call, enum key_state state, const struct entry *entry)
{
    if (state != KEY_FOUND || hll_is_recognised(string_bytes(entry)))
        return state;
    reply_error(call->reply, "WRONGTYPE Key is not a valid HyperLogLog string value.");
    return KEY_WRONG_TYPE;
}

static inline enum key_state read_hll(struct call *call, struct slice key, struct entry *entry)
{
    return as_hll(call, call_read_as(call, key, TYPE_STRING, entry), entry);
}

static inline enum key_state write_hll(struct call *call, struct slice key, struct entry *entry)
{
    return as_hll(call, call_write_as(call, key, TYPE_STRING, entry), entry);
}
