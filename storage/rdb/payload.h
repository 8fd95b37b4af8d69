/* The envelope of DUMP and FUNCTION DUMP. Both numbers are little-endian:
 *
 *     | RDB records | version: 2 bytes | CRC-64 of all before it: 8 bytes |
 */
#pragma once

#include "storage/base/buffer.h"
#include "storage/rdb/format.h"

/* Appends the footer to a buffer that holds only the records. */
void payload_seal(struct buffer *records);

/* Finds the records. Returns false if the version is unknown or the checksum is wrong. As in
 * Redis, a checksum of zero is not checked. */
bool payload_open(struct slice payload, struct slice *records);

/* Of a payload that could be opened. */
unsigned payload_version(struct slice payload);
