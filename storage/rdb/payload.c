#include "storage/rdb/payload.h"

#include <endian.h>

#include "storage/rdb/coding.h"
#include "storage/rdb/crc64.h"

enum { VERSION_SIZE = 2, CHECKSUM_SIZE = 8 };

void payload_seal(struct buffer *records)
{
    const char version[VERSION_SIZE] = {RDB_VERSION & 0xff, RDB_VERSION >> 8};
    buffer_append(records, (struct slice){version, VERSION_SIZE});
    rdb_write_word(records, crc64_update(0, buffer_slice(records)));
}

bool payload_open(struct slice payload, struct slice *records)
{
    if (payload.len < VERSION_SIZE + CHECKSUM_SIZE)
        return false;
    struct slice checked = {payload.data, payload.len - CHECKSUM_SIZE};
    *records = (struct slice){payload.data, checked.len - VERSION_SIZE};

    unsigned version = payload_version(payload);
    uint64_t checksum = le64toh(load_u64(checked.data + checked.len));
    return (version <= RDB_VERSION || version == RDB_VERSION_VALKEY) &&
           (checksum == 0 || checksum == crc64_update(0, checked));
}

unsigned payload_version(struct slice payload)
{
    return (unsigned)rdb_unsigned_at(payload.data + payload.len - CHECKSUM_SIZE - VERSION_SIZE, VERSION_SIZE);
}
