/* The item of a packed block: | length (varint) | bytes |. Small collections are runs of these. */
#pragma once

#include "storage/base/number.h"

static inline size_t packed_size(struct slice item)
{
    return varint_size(item.len) + item.len;
}

/* Both return the position after the item. */
static inline char *packed_write(char *to, struct slice item)
{
    return slice_copy(varint_write(to, item.len), item);
}

static inline const char *packed_read(const char *from, struct slice *item)
{
    uint64_t len;
    item->data = varint_read(from, &len);
    item->len = len;
    return item->data + len;
}
