/* The checksum of RDB files and DUMP payloads: CRC-64/Jones, reflected, starting from zero. */
#pragma once

#include "storage/base/slice.h"

/* Continues `crc`, which is zero for the first bytes. */
uint64_t crc64_update(uint64_t crc, struct slice bytes);

/* The checksum of two runs of bytes together, from the checksum of each alone. */
uint64_t crc64_combine(uint64_t first_crc, uint64_t second_crc, uint64_t second_len);
