/* RDB's lengths, strings and payload footer. */
#include "storage/rdb/coding.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/payload.h"

#include <criterion/criterion.h>

Test(rdb_coding, checksum_has_the_published_check_value_however_the_input_is_cut)
{
    const char *digits = "123456789";
    for (size_t cut = 0; cut <= 9; cut++) {
        uint64_t crc = crc64_update(0, (struct slice){digits, cut});
        cr_assert_eq(crc64_update(crc, (struct slice){digits + cut, 9 - cut}), 0xe9c6d914c4b8d9caULL);
    }
}

Test(rdb_coding, lengths_take_the_shortest_form_and_read_back)
{
    static const struct {
        uint64_t length;
        size_t size;
    } cases[] = {{0, 1}, {63, 1}, {64, 2}, {16383, 2}, {16384, 5}, {UINT32_MAX, 5}, {1ULL << 32, 9}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer coded = {};
        rdb_write_length(&coded, cases[i].length);
        cr_assert_eq(coded.len, cases[i].size);
        struct slice input = buffer_slice(&coded);
        uint64_t length;
        cr_assert(rdb_read_length(&input, &length) && length == cases[i].length && input.len == 0);
        buffer_free(&coded);
    }
}

Test(rdb_coding, strings_read_back_and_every_shorter_input_is_refused)
{
    static const struct {
        const char *text;
        uint8_t first_byte;
    } cases[] = {
        {"", 0x00},
        {"007", 0x03},
        {"-128", 0xc0},
        {"128", 0xc1},
        {"-32769", 0xc2},
        {"2147483648", 0x0a},
        {"abcdefghijklmnopqrstuvwxyz", 0x1a},
        {"ababababababababababababababababababab", 0xc3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer coded = {}, scratch = {};
        struct slice text;
        rdb_write_string(&coded, slice_of(cases[i].text));
        cr_assert_eq((uint8_t)coded.data[0], cases[i].first_byte, "%s", cases[i].text);
        for (size_t len = 0; len < coded.len; len++)
            cr_assert_not(rdb_read_string(&(struct slice){coded.data, len}, &scratch, &text));
        cr_assert(rdb_read_string(&(struct slice){coded.data, coded.len}, &scratch, &text));
        cr_assert(slice_equal(text, slice_of(cases[i].text)));
        buffer_free(&coded);
        buffer_free(&scratch);
    }
}

Test(rdb_coding, a_claimed_length_reserves_nothing)
{
    struct buffer scratch = {};
    struct slice input = SLICE("\xc3\x02\x80\x7f\xff\xff\xff\x00z"), text;
    cr_assert_not(rdb_read_string(&input, &scratch, &text));
    cr_assert_eq(scratch.capacity, 0);
}

Test(rdb_coding, a_payload_with_any_byte_changed_is_refused)
{
    struct buffer payload = {};
    struct slice records;
    buffer_append(&payload, SLICE("records"));
    payload_seal(&payload);
    cr_assert(payload_open(buffer_slice(&payload), &records) && slice_equal(records, SLICE("records")));
    for (size_t i = 0; i < payload.len; i++) {
        payload.data[i] ^= 1;
        cr_assert_not(payload_open(buffer_slice(&payload), &records));
        payload.data[i] ^= 1;
    }
    buffer_free(&payload);
}
