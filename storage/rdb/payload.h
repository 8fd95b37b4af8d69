/* The envelope of DUMP and FUNCTION DUMP. Both numbers are little-endian:
 *
 *     | RDB records | version: 2 bytes | CRC-64 of all before it: 8 bytes |
 */
#pragma once

#include "storage/base/buffer.h"

/* The version that is written, and the newest that is read. */
enum { RDB_VERSION = 14 };

/* Appends the footer to a buffer that holds only the records. */
void payload_seal(struct buffer *records);

/* Finds the records. Returns false if the version is too new or the checksum is wrong. */
bool payload_open(struct slice payload, struct slice *records);
