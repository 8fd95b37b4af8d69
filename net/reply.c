#include "net/reply.h"

#include "storage/base/real.h"

/* reply_open() leaves room for a one-digit length. */
#define OPEN_HEADER SLICE("*0\r\n")

static bool is_resp3(const struct reply *reply)
{
    return reply->protocol == 3;
}

static void append_line(struct reply *reply, char kind, struct slice text)
{
    struct buffer *bytes = &reply->output.bytes;
    char *end = buffer_reserve(bytes, text.len + 3);
    *end++ = kind;
    memcpy(slice_copy(end, text), "\r\n", 2);
    bytes->len += text.len + 3;
}

void reply_status(struct reply *reply, const char *text)
{
    append_line(reply, '+', slice_of(text));
}

void reply_integer(struct reply *reply, int64_t value)
{
    if (value >= 0) {
        resp_append_header(&reply->output.bytes, ':', (uint64_t)value);
        return;
    }
    char text[INT_TEXT_MAX];
    append_line(reply, ':', (struct slice){text, int_format(text, value)});
}

void reply_text(struct reply *reply, const char *text)
{
    reply_bulk(reply, slice_of(text));
}

void reply_bulk_integer(struct reply *reply, int64_t value)
{
    char text[INT_TEXT_MAX];
    reply_bulk(reply, (struct slice){text, int_format(text, value)});
}

void resp_append_blob(struct output *output, struct blob *blob)
{
    resp_append_header(&output->bytes, '$', blob_len(blob));
    output_append_blob(output, blob);
    buffer_append(&output->bytes, SLICE("\r\n"));
}

void reply_blob(struct reply *reply, struct blob *blob)
{
    resp_append_blob(&reply->output, blob);
}

void reply_as_new_blob(struct reply *reply, struct slice bytes)
{
    struct blob *blob = blob_from(bytes);
    reply_blob(reply, blob);
    blob_release(blob);
}

void reply_double_text(struct reply *reply, struct slice text)
{
    if (is_resp3(reply))
        append_line(reply, ',', text);
    else
        reply_bulk(reply, text);
}

void reply_double(struct reply *reply, double value)
{
    char text[DOUBLE_TEXT_MAX];
    reply_double_text(reply, (struct slice){text, double_format(text, value)});
}

void reply_bool(struct reply *reply, bool value)
{
    if (is_resp3(reply))
        reply_raw(reply, value ? SLICE("#t\r\n") : SLICE("#f\r\n"));
    else
        reply_integer(reply, value);
}

void reply_big_number(struct reply *reply, struct slice digits)
{
    if (is_resp3(reply))
        append_line(reply, '(', digits);
    else
        reply_bulk(reply, digits);
}

void reply_verbatim(struct reply *reply, const char format[3], struct slice text)
{
    if (!is_resp3(reply)) {
        reply_bulk(reply, text);
        return;
    }
    resp_append_header(&reply->output.bytes, '=', text.len + 4);
    reply_raw(reply, (struct slice){format, 3});
    append_line(reply, ':', text);
}

void reply_null(struct reply *reply)
{
    reply_raw(reply, is_resp3(reply) ? SLICE("_\r\n") : SLICE("$-1\r\n"));
}

void reply_null_array(struct reply *reply)
{
    reply_raw(reply, is_resp3(reply) ? SLICE("_\r\n") : SLICE("*-1\r\n"));
}

void reply_map(struct reply *reply, size_t pairs)
{
    if (is_resp3(reply))
        resp_append_header(&reply->output.bytes, '%', pairs);
    else
        reply_array(reply, pairs * 2);
}

void reply_set(struct reply *reply, size_t count)
{
    resp_append_header(&reply->output.bytes, is_resp3(reply) ? '~' : '*', count);
}

void reply_push(struct reply *reply, size_t count)
{
    resp_append_header(&reply->output.bytes, is_resp3(reply) ? '>' : '*', count);
}

void reply_errorf(struct reply *reply, const char *format, ...)
{
    struct buffer *bytes = &reply->output.bytes;
    reply->error_count++;
    reply->last_error_offset = bytes->len;
    reply_raw(reply, SLICE("-"));

    va_list args;
    va_start(args, format);
    buffer_vprintf(bytes, format, args);
    va_end(args);

    /* The text may quote a user's, which must not be able to end the line. */
    while (bytes->data[bytes->len - 1] == '\r' || bytes->data[bytes->len - 1] == '\n')
        bytes->len--;
    for (size_t i = reply->last_error_offset; i < bytes->len; i++) {
        if (bytes->data[i] == '\r' || bytes->data[i] == '\n')
            bytes->data[i] = ' ';
    }
    reply_raw(reply, SLICE("\r\n"));
}

void reply_error(struct reply *reply, const char *text)
{
    reply_errorf(reply, "%s", text);
}

void reply_help(struct reply *reply, const char *command, const char *const *lines)
{
    size_t count = 0;
    while (lines[count])
        count++;
    reply_array(reply, count + 3);
    buffer_printf(&reply->output.bytes, "+%s <subcommand> [<arg> [value] [opt] ...]. Subcommands are:\r\n",
                  command);
    for (size_t i = 0; i < count; i++)
        reply_status(reply, lines[i]);
    reply_status(reply, "HELP");
    reply_status(reply, "    Print this help.");
}

struct output_mark reply_open(struct reply *reply)
{
    struct output_mark opened = output_mark(&reply->output);
    reply_raw(reply, OPEN_HEADER);
    return opened;
}

static void close_aggregate(struct reply *reply, struct output_mark opened, char kind, size_t count)
{
    struct output *output = &reply->output;
    char header[REPLY_HEADER_MAX];
    size_t header_len = (size_t)(resp_write_header(header, kind, count) - header);
    size_t shift = header_len - OPEN_HEADER.len;
    if (shift > 0) {
        buffer_reserve(&output->bytes, shift);
        char *start = output->bytes.data + opened.offset;
        memmove(start + shift, start, output->bytes.len - opened.offset);
        output->bytes.len += shift;
        for (uint32_t i = opened.splice; i < output->splice_count; i++)
            output->splices[i].offset += shift;
        if (reply->last_error_offset > opened.offset)
            reply->last_error_offset += shift;
    }
    slice_copy(output->bytes.data + opened.offset, (struct slice){header, header_len});
}

void reply_close_array(struct reply *reply, struct output_mark opened, size_t count)
{
    close_aggregate(reply, opened, '*', count);
}

void reply_close_map(struct reply *reply, struct output_mark opened, size_t pairs)
{
    close_aggregate(reply, opened, is_resp3(reply) ? '%' : '*', is_resp3(reply) ? pairs : pairs * 2);
}

void reply_close_set(struct reply *reply, struct output_mark opened, size_t count)
{
    close_aggregate(reply, opened, is_resp3(reply) ? '~' : '*', count);
}
