#include "storage/rdb/payload.h"

#include <endian.h>

#include "storage/rdb/crc64.h"

enum { VERSION_SIZE = 2, CHECKSUM_SIZE = 8 };

void payload_seal(struct buffer *records)
{
    const char version[VERSION_SIZE] = {RDB_VERSION & 0xff, RDB_VERSION >> 8};
    buffer_append(records, (struct slice){version, VERSION_SIZE});
    uint64_t checksum = htole64(crc64_update(0, buffer_slice(records)));
    buffer_append(records, (struct slice){(const char *)&checksum, CHECKSUM_SIZE});
}

bool payload_open(struct slice payload, struct slice *records)
{
    if (payload.len < VERSION_SIZE + CHECKSUM_SIZE)
        return false;
    struct slice checked = {payload.data, payload.len - CHECKSUM_SIZE};
    *records = (struct slice){payload.data, checked.len - VERSION_SIZE};

    const uint8_t *version = (const uint8_t *)records->data + records->len;
    return (version[0] | version[1] << 8) <= RDB_VERSION &&
           crc64_update(0, checked) == le64toh(load_u64(checked.data + checked.len));
}
