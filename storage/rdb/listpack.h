/* Writes Redis's listpacks, which streams and small sets are stored as. Numbers are little-endian:
 *
 *     | total bytes:4 | count:2 | items | 0xff |          item: | head | bytes | size of those, backwards |
 *
 *     0xxxxxxx            an integer of 7 bits         10xxxxxx            a string of up to 63 bytes
 *     110xxxxx + 1 byte   an integer of 13 bits        1110xxxx + 1 byte   a string of up to 4095
 *     0xf1 to 0xf4        an integer of 2, 3, 4 or 8   0xf0 + 4 bytes      any string */
#pragma once

#include "storage/base/buffer.h"

enum {
    LISTPACK_HEADER_BYTES = 6,
    LISTPACK_STRING_6 = 0x80,
    LISTPACK_INTEGER_13 = 0xc0,
    LISTPACK_STRING_12 = 0xe0,
    LISTPACK_STRING_32 = 0xf0,
    LISTPACK_INTEGER_16 = 0xf1,
    LISTPACK_INTEGER_64 = 0xf4,
    LISTPACK_END = 0xff,
};

/* Starts zeroed. */
struct listpack {
    struct buffer bytes;
    size_t count;
};

void listpack_add(struct listpack *pack, struct slice item);
void listpack_add_integer(struct listpack *pack, int64_t value);

/* Appends the listpack, which must have an item, as an RDB string, and frees it. */
void listpack_finish(struct listpack *pack, struct buffer *to, bool compress);
