#include "storage/rdb/coding.h"

#include <endian.h>
#include <limits.h>
#include <lzf.h>

#include "storage/base/number.h"

enum {
    LZF_SHORTEST_INPUT = 21,
    LZF_LEAST_SAVING = 4,
    LZF_HEADER_MAX = 11,
    LZF_SHORTEST_DATA = 64, /* Below this, LZF costs several times the rest of saving a key. */
    LZF_SAMPLE_BYTES = 2048,
    LZF_SAMPLED_FROM = 16 * LZF_SAMPLE_BYTES,
};

void rdb_write_byte(struct buffer *to, uint8_t byte)
{
    *buffer_reserve(to, 1) = (char)byte;
    to->len++;
}

void rdb_write_length(struct buffer *to, uint64_t length)
{
    int more_bytes = 0;
    if (length < 1 << 6) {
        rdb_write_byte(to, (uint8_t)(RDB_FORM_LENGTH_6 | length));
    } else if (length < 1 << 14) {
        rdb_write_byte(to, (uint8_t)(RDB_FORM_LENGTH_14 | length >> 8));
        more_bytes = 1;
    } else {
        rdb_write_byte(to, length <= UINT32_MAX ? RDB_FORM_LENGTH_32 : RDB_FORM_LENGTH_64);
        more_bytes = length <= UINT32_MAX ? 4 : 8;
    }
    while (more_bytes-- > 0)
        rdb_write_byte(to, (uint8_t)(length >> 8 * more_bytes));
}

static bool write_as_integer(struct buffer *to, struct slice text)
{
    int64_t value;
    if (text.len == 0 || text.data[0] > '9' || !int_parse(text, &value) || value != (int32_t)value)
        return false;
    int size_log2 = (value != (int8_t)value) + (value != (int16_t)value);
    rdb_write_byte(to, (uint8_t)(RDB_FORM_INTEGER_8 + size_log2));
    for (int i = 0; i < 1 << size_log2; i++)
        rdb_write_byte(to, (uint8_t)((uint64_t)value >> 8 * i));
    return true;
}

static bool write_as_lzf(struct buffer *to, struct slice text)
{
    if (text.len < LZF_SHORTEST_INPUT || text.len > UINT_MAX)
        return false;
    /* The header's size depends on the result, so the bytes are packed beyond it and then moved up. */
    char *packed = buffer_reserve(to, LZF_HEADER_MAX + text.len) + LZF_HEADER_MAX;
    size_t packed_len = lzf_compress(text.data, text.len, packed, text.len - LZF_LEAST_SAVING);
    if (packed_len == 0)
        return false;
    rdb_write_byte(to, RDB_FORM_LZF);
    rdb_write_length(to, packed_len);
    rdb_write_length(to, text.len);
    memmove(to->data + to->len, packed, packed_len);
    to->len += packed_len;
    return true;
}

void rdb_write_string(struct buffer *to, struct slice text)
{
    if (write_as_integer(to, text) || write_as_lzf(to, text))
        return;
    rdb_write_length(to, text.len);
    buffer_append(to, text);
}

/* Spares long strings that are random, or compressed already, a slow pass that gains nothing. */
static bool seems_compressible(struct slice text)
{
    if (text.len < LZF_SAMPLED_FROM)
        return text.len >= LZF_SHORTEST_DATA;
    char packed[LZF_SAMPLE_BYTES];
    return lzf_compress(text.data + text.len / 2, LZF_SAMPLE_BYTES, packed, sizeof packed - LZF_LEAST_SAVING);
}

void rdb_write_data(struct buffer *to, struct slice text, bool compress)
{
    if (write_as_integer(to, text) || (compress && seems_compressible(text) && write_as_lzf(to, text)))
        return;
    rdb_write_length(to, text.len);
    buffer_append(to, text);
}

void rdb_write_word(struct buffer *to, uint64_t word)
{
    word = htole64(word);
    buffer_append(to, (struct slice){(const char *)&word, sizeof word});
}

static bool read_length_after(struct slice *input, uint8_t first, uint64_t *length)
{
    size_t more_bytes;
    *length = 0;
    if (first < RDB_FORM_LENGTH_32) {
        *length = first % RDB_FORM_LENGTH_14;
        more_bytes = first >= RDB_FORM_LENGTH_14;
    } else if (first <= RDB_FORM_LENGTH_64) {
        more_bytes = first == RDB_FORM_LENGTH_32 ? 4 : 8;
    } else {
        return false;
    }
    struct slice bytes;
    if (!rdb_read_bytes(input, more_bytes, &bytes))
        return false;
    for (size_t i = 0; i < bytes.len; i++)
        *length = *length << 8 | (uint8_t)bytes.data[i];
    return true;
}

bool rdb_read_any_length(struct slice *input, uint64_t *length)
{
    uint8_t first;
    return rdb_read_byte(input, &first) && read_length_after(input, first, length);
}

bool rdb_read_word(struct slice *input, uint64_t *word)
{
    struct slice bytes;
    if (!rdb_read_bytes(input, sizeof *word, &bytes))
        return false;
    *word = le64toh(load_u64(bytes.data));
    return true;
}

static bool read_integer(struct slice *input, size_t size, struct buffer *text)
{
    struct slice bytes;
    if (!rdb_read_bytes(input, size, &bytes))
        return false;
    text->len = int_format(buffer_reserve(text, INT_TEXT_MAX), rdb_signed_at(bytes.data, size));
    return true;
}

static bool read_lzf(struct slice *input, struct buffer *text)
{
    uint64_t packed_len, plain_len;
    struct slice packed;
    if (!rdb_read_length(input, &packed_len) || !rdb_read_length(input, &plain_len) ||
        !rdb_read_bytes(input, packed_len, &packed))
        return false;
    if (plain_len == 0 || packed_len == 0 || plain_len > UINT_MAX || packed_len > UINT_MAX ||
        plain_len > packed_len * RDB_LZF_BEST_RATIO)
        return false;
    text->len = lzf_decompress(packed.data, packed.len, buffer_reserve(text, plain_len), plain_len);
    return text->len == plain_len;
}

bool rdb_read_any_string(struct slice *input, struct buffer *scratch, struct slice *text)
{
    uint8_t first;
    if (!rdb_read_byte(input, &first))
        return false;
    if (first < RDB_FORM_INTEGER_8 || first > RDB_FORM_LZF) {
        uint64_t length;
        return read_length_after(input, first, &length) && rdb_read_bytes(input, length, text);
    }
    scratch->len = 0;
    bool valid = first <= RDB_FORM_INTEGER_32
                     ? read_integer(input, (size_t)1 << (first - RDB_FORM_INTEGER_8), scratch)
                     : read_lzf(input, scratch);
    *text = buffer_slice(scratch);
    return valid;
}
