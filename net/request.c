#include "net/request.h"

#include <limits.h>
#include <stdio.h>

#include "storage/base/check.h"
#include "storage/base/number.h"

enum {
    LINE_MAX_BYTES = 64 * 1024,
    UNAUTHENTICATED_ARGUMENTS_MAX = 10,
    UNAUTHENTICATED_BULK_MAX = 16 * 1024,
};

static enum request_status invalid(struct request *request, const char *error)
{
    snprintf(request->error, sizeof request->error, "%s", error);
    return REQUEST_INVALID;
}

static enum request_status parse_inline(char *input, size_t len, struct arguments *arguments,
                                        struct request *request)
{
    char *newline = memchr(input, '\n', len);
    if (!newline)
        return len > LINE_MAX_BYTES ? invalid(request, "too big inline request") : REQUEST_INCOMPLETE;
    size_t line_len = (size_t)(newline - input);
    request->size = line_len + 1;
    if (line_len > 0 && input[line_len - 1] == '\r')
        line_len--;
    if (!request_split_line(input, line_len, arguments))
        return invalid(request, "unbalanced quotes in request");
    return REQUEST_COMPLETE;
}

/* Arrays of bulk strings. */

enum line_status { LINE_READ, LINE_INCOMPLETE, LINE_TOO_LONG, LINE_NOT_A_NUMBER };

[[gnu::noinline]] static enum line_status read_any_length(const char **position, const char *end,
                                                          int64_t *length)
{
    const char *line = *position;
    const char *line_end = memchr(line, '\r', (size_t)(end - line));
    if (!line_end)
        return end - line > LINE_MAX_BYTES ? LINE_TOO_LONG : LINE_INCOMPLETE;
    if (end - line_end < 2)
        return LINE_INCOMPLETE;
    *position = line_end + 2;
    bool valid =
        line_end > line && int_parse((struct slice){line + 1, (size_t)(line_end - line - 1)}, length);
    return valid ? LINE_READ : LINE_NOT_A_NUMBER;
}

/* Reads a line such as "$12\r\n", whatever its first byte, and moves past it. */
[[gnu::always_inline]] static inline enum line_status read_length(const char **position, const char *end,
                                                                  int64_t *length)
{
    const char *line = *position;
    if (likely(end - line >= 5 && line[0] != '\r')) {
        unsigned first = (unsigned)(uint8_t)line[1] - '0';
        unsigned second = (unsigned)(uint8_t)line[2] - '0';
        if (first <= 9 && line[2] == '\r') {
            *length = first;
            *position = line + 4;
            return LINE_READ;
        }
        if (first - 1 <= 8 && second <= 9 && line[3] == '\r') {
            *length = first * 10 + second;
            *position = line + 5;
            return LINE_READ;
        }
    }
    /* Through copies, so that the caller's variables can stay in registers. */
    int64_t any_length = 0;
    enum line_status status = read_any_length(&line, end, &any_length);
    *position = line;
    *length = any_length;
    return status;
}

static inline enum request_status read_count(const char **position, const char *end,
                                             const struct request_limits *limits, int64_t *count,
                                             struct request *request)
{
    enum line_status status = read_length(position, end, count);
    if (unlikely(status == LINE_INCOMPLETE))
        return REQUEST_INCOMPLETE;
    if (unlikely(status == LINE_TOO_LONG))
        return invalid(request, "too big mbulk count string");
    if (unlikely(status == LINE_NOT_A_NUMBER || *count > INT_MAX))
        return invalid(request, "invalid multibulk length");
    if (unlikely(limits->unauthenticated && *count > UNAUTHENTICATED_ARGUMENTS_MAX))
        return invalid(request, "unauthenticated multibulk length");
    return REQUEST_COMPLETE;
}

/* What stays the same while one request is parsed. */
struct source {
    const char *start;
    const char *end;
    const struct request_limits *limits;
    struct request_progress *progress;
};

/* Moves `*position` only past a whole argument. */
[[gnu::always_inline]] static inline enum request_status
read_bulk(const char **position, struct source source, struct slice *bulk, struct request *request)
{
    const char *end = source.end;
    const struct request_limits *limits = source.limits;
    const char *data = *position;
    int64_t len;
    enum line_status status = read_length(&data, end, &len);
    if (unlikely(status == LINE_INCOMPLETE))
        return REQUEST_INCOMPLETE;
    if (unlikely(status == LINE_TOO_LONG))
        return invalid(request, "too big bulk count string");
    if (unlikely(**position != '$')) {
        snprintf(request->error, sizeof request->error, "expected '$', got '%c'", **position);
        return REQUEST_INVALID;
    }
    if (unlikely(status == LINE_NOT_A_NUMBER || (uint64_t)len > limits->bulk_bytes))
        return invalid(request, "invalid bulk length");
    if (unlikely(limits->unauthenticated && len > UNAUTHENTICATED_BULK_MAX))
        return invalid(request, "unauthenticated bulk length");

    *bulk = (struct slice){data, (size_t)len};
    const struct request_gap *gap = &source.progress->gap;
    if (unlikely(len >= REQUEST_LONG_BYTES) && data == source.start + gap->offset) {
        bulk->data = gap->bytes;
        len = 0;
    }
    if (unlikely(end - data < len + 2)) {
        request->awaited = *bulk;
        return REQUEST_INCOMPLETE;
    }
    *position = data + len + 2;
    return REQUEST_COMPLETE;
}

/* Carries on checking a request that was incomplete, without collecting its arguments. */
[[gnu::noinline]] static enum request_status resume_check(struct source source, struct request *request)
{
    struct request_progress *progress = source.progress;
    const char *position = source.start + progress->checked_bytes;
    for (; progress->arguments_left > 0; progress->arguments_left--) {
        struct slice bulk;
        enum request_status status = read_bulk(&position, source, &bulk, request);
        if (status != REQUEST_COMPLETE)
            return status;
        progress->checked_bytes = (size_t)(position - source.start);
    }
    return REQUEST_COMPLETE;
}

static inline enum request_status parse_array(struct source source, struct arguments *arguments,
                                              struct request *request)
{
    const char *position = source.start;
    int64_t count;
    enum request_status status = read_count(&position, source.end, source.limits, &count, request);
    if (unlikely(status != REQUEST_COMPLETE))
        return status;

    for (; count > 0; count--) {
        struct slice bulk = {};
        status = read_bulk(&position, source, &bulk, request);
        if (unlikely(status != REQUEST_COMPLETE)) {
            source.progress->checked_bytes = (size_t)(position - source.start);
            source.progress->arguments_left = (uint32_t)count;
            return status;
        }
        arguments_add(arguments, bulk);
    }
    request->size = (size_t)(position - source.start);
    return REQUEST_COMPLETE;
}

enum request_status request_parse(char *input, size_t len, const struct request_limits *limits,
                                  struct request_progress *progress, struct arguments *arguments,
                                  struct request *request)
{
    request->awaited.len = 0;
    if (unlikely(len == 0))
        return REQUEST_INCOMPLETE;
    const struct source source = {input, input + len, limits, progress};
    if (unlikely(progress->arguments_left > 0)) {
        enum request_status status = resume_check(source, request);
        if (status != REQUEST_COMPLETE)
            return status;
    }
    size_t count_before = arguments->count;
    enum request_status status = likely(input[0] == '*') ? parse_array(source, arguments, request)
                                                         : parse_inline(input, len, arguments, request);
    if (unlikely(status != REQUEST_COMPLETE))
        arguments->count = count_before;
    return status;
}
