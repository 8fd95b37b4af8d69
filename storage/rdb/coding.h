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
#include "storage/rdb/format.h"

enum rdb_form {
    RDB_FORM_LENGTH_6 = 0x00,
    RDB_FORM_LENGTH_14 = 0x40,
    RDB_FORM_LENGTH_32 = 0x80,
    RDB_FORM_LENGTH_64 = 0x81,
    RDB_FORM_INTEGER_8 = 0xc0,
    RDB_FORM_INTEGER_32 = 0xc2,
    RDB_FORM_LZF = 0xc3,
};

/* A reference of three bytes stands for at most 264. */
enum { RDB_LZF_BEST_RATIO = 88 };

void rdb_write_byte(struct buffer *to, uint8_t byte);
void rdb_write_length(struct buffer *to, uint64_t length);
/* Picks the shortest form. */
void rdb_write_string(struct buffer *to, struct slice text);
/* For keys and values: even if `compress` is set, it tries LZF only where that should repay the time. */
void rdb_write_data(struct buffer *to, struct slice text, bool compress);
/* Eight bytes, little-endian: a time, or the bits of a score. */
void rdb_write_word(struct buffer *to, uint64_t word);

/* Readers take bytes from the front of `input`, which need not be trusted. They return false if it is cut
 * short or malformed. */
static inline bool rdb_read_bytes(struct slice *input, uint64_t len, struct slice *bytes)
{
    if (len > input->len)
        return false;
    *bytes = (struct slice){input->data, len};
    *input = (struct slice){input->data + len, input->len - len};
    return true;
}

static inline bool rdb_read_byte(struct slice *input, uint8_t *byte)
{
    struct slice taken;
    if (!rdb_read_bytes(input, 1, &taken))
        return false;
    *byte = (uint8_t)taken.data[0];
    return true;
}

bool rdb_read_word(struct slice *input, uint64_t *word);

/* What the two below do for all but the shortest form. */
bool rdb_read_any_length(struct slice *input, uint64_t *length);
bool rdb_read_any_string(struct slice *input, struct buffer *scratch, struct slice *text);

static inline bool rdb_take_short_length(struct slice *input, uint64_t *length)
{
    if (input->len == 0 || (uint8_t)input->data[0] >= RDB_FORM_LENGTH_14)
        return false;
    *length = (uint8_t)*input->data++;
    input->len--;
    return true;
}

static inline bool rdb_read_length(struct slice *input, uint64_t *length)
{
    return likely(rdb_take_short_length(input, length)) || rdb_read_any_length(input, length);
}

/* `text` points into the input or into `scratch`, whose bytes are replaced. */
static inline bool rdb_read_string(struct slice *input, struct buffer *scratch, struct slice *text)
{
    uint64_t length;
    return likely(rdb_take_short_length(input, &length)) ? rdb_read_bytes(input, length, text)
                                                         : rdb_read_any_string(input, scratch, text);
}

/* A little-endian number of 1 to 8 bytes. */
static inline uint64_t rdb_unsigned_at(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    return value;
}

static inline int64_t rdb_signed_at(const char *bytes, size_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((rdb_unsigned_at(bytes, size) ^ sign) - sign);
}
