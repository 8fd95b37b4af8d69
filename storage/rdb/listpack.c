#include "storage/rdb/listpack.h"

#include "storage/base/number.h"
#include "storage/rdb/coding.h"

enum { HEAD_MAX = 9, TRAILER_MAX = 5, FIRST_CAPACITY = 1024 };

static char *put_number(char *to, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *to++ = (char)(value >> 8 * i);
    return to;
}

static char *start_item(struct listpack *pack, size_t len)
{
    if (pack->count++ == 0) {
        buffer_reserve(&pack->bytes, FIRST_CAPACITY);
        pack->bytes.len = LISTPACK_HEADER_BYTES;
    }
    return buffer_reserve(&pack->bytes, HEAD_MAX + len + TRAILER_MAX);
}

static void end_item(struct listpack *pack, char *end)
{
    size_t size = (size_t)(end - pack->bytes.data) - pack->bytes.len;
    size_t len = varint_size(size);
    for (size_t i = 0; i < len; i++)
        end[i] = (char)((size >> 7 * (len - 1 - i) & 0x7f) | (i ? 0x80 : 0));
    pack->bytes.len += size + len;
}

void listpack_add_integer(struct listpack *pack, int64_t value)
{
    char *to = start_item(pack, 0);
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    if (value >= 0 && value < 128) {
        *to++ = (char)value;
    } else if (magnitude < 1 << 12) {
        *to++ = (char)(LISTPACK_INTEGER_13 | ((uint64_t)value >> 8 & 0x1f));
        *to++ = (char)value;
    } else if (magnitude <= INT32_MAX) {
        unsigned extra = (magnitude >= 1 << 15) + (magnitude >= 1 << 23);
        *to++ = (char)(LISTPACK_INTEGER_16 + extra);
        to = put_number(to, (uint64_t)value, 2 + extra);
    } else {
        *to++ = (char)LISTPACK_INTEGER_64;
        to = put_number(to, (uint64_t)value, 8);
    }
    end_item(pack, to);
}

void listpack_add(struct listpack *pack, struct slice item)
{
    int64_t value;
    if (item.len > 0 && item.data[0] <= '9' && int_parse(item, &value)) {
        listpack_add_integer(pack, value);
        return;
    }
    char *to = start_item(pack, item.len);
    if (item.len < 1 << 6) {
        *to++ = (char)(LISTPACK_STRING_6 | item.len);
    } else if (item.len < 1 << 12) {
        *to++ = (char)(LISTPACK_STRING_12 | item.len >> 8);
        *to++ = (char)item.len;
    } else {
        *to++ = (char)LISTPACK_STRING_32;
        to = put_number(to, item.len, 4);
    }
    end_item(pack, slice_copy(to, item));
}

void listpack_finish(struct listpack *pack, struct buffer *to, bool compress)
{
    rdb_write_byte(&pack->bytes, LISTPACK_END);
    char *count = put_number(pack->bytes.data, pack->bytes.len, 4);
    put_number(count, pack->count < UINT16_MAX ? pack->count : UINT16_MAX, 2);
    rdb_write_data(to, buffer_slice(&pack->bytes), compress);
    buffer_free(&pack->bytes);
}
