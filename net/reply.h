/* Writes replies in RESP2 or RESP3. Callers use the RESP3 types, and RESP2 gets Redis's stand-ins. */
#pragma once

#include "net/output.h"
#include "storage/base/number.h"

struct reply {
    struct output output;
    uint8_t protocol;         /* 2 or 3. */
    uint32_t error_count;     /* Grows with each error written. */
    size_t last_error_offset; /* Of the '-' of the latest error. */
};

enum { REPLY_HEADER_MAX = 1 + INT_TEXT_MAX + 2 };

/* Writes "<kind><number>\r\n" and returns its end. */
[[gnu::always_inline]] static inline char *resp_write_header(char *to, char kind, uint64_t number)
{
    *to++ = kind;
    if (number < 10) {
        *to++ = (char)('0' + number);
    } else if (number < 100) {
        *to++ = (char)('0' + number / 10);
        *to++ = (char)('0' + number % 10);
    } else {
        to += uint_format(to, number);
    }
    to[0] = '\r';
    to[1] = '\n';
    return to + 2;
}

static inline void resp_append_header(struct buffer *buffer, char kind, uint64_t number)
{
    char *end = resp_write_header(buffer_reserve(buffer, REPLY_HEADER_MAX), kind, number);
    buffer->len = (size_t)(end - buffer->data);
}

/* The most bytes that resp_write_bulk() writes. */
static inline size_t resp_bulk_room(struct slice bytes)
{
    return REPLY_HEADER_MAX + bytes.len + 2;
}

[[gnu::always_inline]] static inline char *resp_write_bulk(char *to, struct slice bytes)
{
    to = slice_copy(resp_write_header(to, '$', bytes.len), bytes);
    to[0] = '\r';
    to[1] = '\n';
    return to + 2;
}

[[gnu::always_inline]] static inline void resp_append_bulk(struct buffer *buffer, struct slice bytes)
{
    char *end = resp_write_bulk(buffer_reserve(buffer, resp_bulk_room(bytes)), bytes);
    buffer->len = (size_t)(end - buffer->data);
}

void resp_append_blob(struct output *output, struct blob *blob);

/* Bytes that are RESP already. */
static inline void reply_raw(struct reply *reply, struct slice bytes)
{
    buffer_append(&reply->output.bytes, bytes);
}

static inline void reply_ok(struct reply *reply)
{
    reply_raw(reply, SLICE("+OK\r\n"));
}

[[gnu::always_inline]] static inline void reply_bulk(struct reply *reply, struct slice bytes)
{
    resp_append_bulk(&reply->output.bytes, bytes);
}

static inline void reply_array(struct reply *reply, size_t count)
{
    resp_append_header(&reply->output.bytes, '*', count);
}

void reply_status(struct reply *reply, const char *text);
void reply_integer(struct reply *reply, int64_t value);
void reply_text(struct reply *reply, const char *text);      /* As a bulk string. */
void reply_bulk_integer(struct reply *reply, int64_t value); /* As a bulk string. */
void reply_blob(struct reply *reply, struct blob *blob);     /* As a bulk string, shared if large. */
void reply_double(struct reply *reply, double value);        /* RESP2: a bulk string. */
void reply_double_text(struct reply *reply, struct slice text);
void reply_bool(struct reply *reply, bool value);                                  /* RESP2: 1 or 0. */
void reply_big_number(struct reply *reply, struct slice digits);                   /* RESP2: a bulk string. */
void reply_verbatim(struct reply *reply, const char format[3], struct slice text); /* RESP2: a bulk string. */
void reply_null(struct reply *reply);              /* RESP2: the null string. */
void reply_null_array(struct reply *reply);        /* RESP2: the null array. */
void reply_map(struct reply *reply, size_t pairs); /* RESP2: a flat array. */
void reply_set(struct reply *reply, size_t count);
void reply_push(struct reply *reply, size_t count);

void reply_as_new_blob(struct reply *reply, struct slice bytes);

/* As reply_bulk(), for bytes that may be long: those are copied once, rather than with each buffer. */
[[gnu::always_inline]] static inline void reply_long_bulk(struct reply *reply, struct slice bytes)
{
    if (unlikely(bytes.len >= OUTPUT_NEW_BLOB_MIN))
        reply_as_new_blob(reply, bytes);
    else
        reply_bulk(reply, bytes);
}

/* The text starts with the error's code, as in "ERR syntax error". Line breaks in it become spaces. */
void reply_error(struct reply *reply, const char *text);
[[gnu::format(printf, 2, 3)]]
void reply_errorf(struct reply *reply, const char *format, ...);

/* The HELP reply of a container command: a heading, `lines` up to a nullptr, and the lines for HELP itself.
 */
void reply_help(struct reply *reply, const char *command, const char *const *lines);

/* For an aggregate whose length is known only afterwards: open it, write the items, and close it. */
struct output_mark reply_open(struct reply *reply);
void reply_close_array(struct reply *reply, struct output_mark opened, size_t count);
void reply_close_map(struct reply *reply, struct output_mark opened, size_t pairs);
void reply_close_set(struct reply *reply, struct output_mark opened, size_t count);
