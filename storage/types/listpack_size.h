/* The sizes that things would have in a Redis listpack. They decide where Redis starts a new block of a list
 * or a stream, which clients can see. */
#pragma once

#include "storage/base/number.h"

enum { LISTPACK_FRAME_BYTES = 7 }; /* The header and the terminator. */

static inline size_t listpack_integer_size(int64_t value)
{
    if (value >= 0 && value < 128)
        return 2;
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    if (magnitude < 1 << 12)
        return 3;
    if (magnitude < 1 << 15)
        return 4;
    if (magnitude < 1 << 23)
        return 5;
    return magnitude <= INT32_MAX ? 6 : 10;
}

static inline size_t listpack_item_size(struct slice item)
{
    int64_t value;
    if (item.len > 0 && item.len < INT_TEXT_MAX && item.data[0] <= '9' && int_parse(item, &value))
        return listpack_integer_size(value);
    if (item.len < 64)
        return item.len + 2;
    size_t encoded = item.len + (item.len < 4096 ? 2 : 5);
    return encoded + varint_size(encoded);
}
