/* RDB's lengths and strings. The first byte gives the form:
 *
 *     00xxxxxx              a length of 6 bits
 *     01xxxxxx + 1 byte     a length of 14 bits, big-endian
 *     10000000 + 4 bytes    a length, big-endian
 *     10000001 + 8 bytes    a length, big-endian
 *     110000nn + 2^nn bytes a string that spells this little-endian integer, for nn below 3
 *     11000011              a string in LZF: its packed length, its plain length, and the packed bytes
 *
 * Any other string is a length and that many bytes. */
#pragma once

#include "storage/base/buffer.h"

enum rdb_opcode { RDB_OPCODE_FUNCTION = 245, RDB_OPCODE_FUNCTION_PRE_RELEASE = 246 };

void rdb_write_byte(struct buffer *to, uint8_t byte);
void rdb_write_length(struct buffer *to, uint64_t length);
/* Picks the shortest form. */
void rdb_write_string(struct buffer *to, struct slice text);

/* Readers take bytes from the front of `input`, which need not be trusted. They return false if it is cut
 * short or malformed. */
bool rdb_read_byte(struct slice *input, uint8_t *byte);
bool rdb_read_length(struct slice *input, uint64_t *length);
/* `text` points into the input or into `scratch`, whose bytes are replaced. */
bool rdb_read_string(struct slice *input, struct buffer *scratch, struct slice *text);
