#include "storage/rdb/crc64.h"

#include <endian.h>

#define JONES_POLYNOMIAL_REFLECTED 0x95ac9329ac4bc9b5ULL

/* remainders[n][b] is the checksum of the byte b followed by n zeros, so that eight bytes take one step. */
static uint64_t remainders[8][256];

__attribute__((constructor)) static void fill_remainders(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (int zeros = 0; zeros < 8; zeros++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? JONES_POLYNOMIAL_REFLECTED : 0);
            remainders[zeros][byte] = crc;
        }
    }
}

uint64_t crc64_update(uint64_t crc, struct slice bytes)
{
    size_t at = 0;
    for (; bytes.len - at >= 8; at += 8) {
        uint64_t word = crc ^ le64toh(load_u64(bytes.data + at));
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= remainders[7 - i][word >> 8 * i & 0xff];
    }
    for (; at < bytes.len; at++)
        crc = crc >> 8 ^ remainders[0][(crc ^ (uint8_t)bytes.data[at]) & 0xff];
    return crc;
}
