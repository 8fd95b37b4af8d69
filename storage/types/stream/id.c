#include "storage/types/stream/id.h"

#include <errno.h>
#include <stdlib.h>

#include "storage/base/check.h"

enum {
    ID_TEXT_LIMIT = 127,
    SAFE_DIGITS = 19, /* No number of this many digits overflows. */
};

/* Returns the end of the digits, of which it reads at most SAFE_DIGITS. */
static const char *read_digits(const char *from, const char *end, uint64_t *value)
{
    if (end - from > SAFE_DIGITS)
        end = from + SAFE_DIGITS;
    uint64_t number = 0;
    for (; from < end && (unsigned char)(*from - '0') < 10; from++)
        number = number * 10 + (uint64_t)(*from - '0');
    *value = number;
    return from;
}

static bool parse_usual(struct slice text, uint64_t default_seq, struct stream_id *id)
{
    const char *end = text.data + text.len;
    const char *dash = read_digits(text.data, end, &id->ms);
    if (dash == text.data)
        return false;
    id->seq = default_seq;
    return dash == end || (*dash == '-' && dash + 1 < end && read_digits(dash + 1, end, &id->seq) == end);
}

/* Redis takes whatever strtoull() does, such as leading spaces and signs, except a plain negative number. */
static bool parse_lenient_number(const char *text, uint64_t *value)
{
    int64_t plain;
    if (int_parse(slice_of(text), &plain) && plain < 0)
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return errno == 0 && end != text && *end == '\0';
}

static bool parse_lenient(struct slice text, uint64_t default_seq, struct stream_id *id, bool *open_seq)
{
    if (text.len > ID_TEXT_LIMIT)
        return false;
    char copy[ID_TEXT_LIMIT + 1];
    *slice_copy(copy, text) = '\0';

    char *dash = strchr(copy, '-');
    id->seq = default_seq;
    if (dash) {
        *dash = '\0';
        if (open_seq && strcmp(dash + 1, "*") == 0)
            *open_seq = true;
        else if (!parse_lenient_number(dash + 1, &id->seq))
            return false;
    }
    return parse_lenient_number(copy, &id->ms);
}

bool stream_id_parse(struct slice text, uint64_t default_seq, struct stream_id *id, bool *open_seq)
{
    if (open_seq)
        *open_seq = false;
    return likely(parse_usual(text, default_seq, id)) || parse_lenient(text, default_seq, id, open_seq);
}

struct slice stream_id_format(char to[STREAM_ID_TEXT_MAX], struct stream_id id)
{
    /* Ids that are written one after another mostly share their time, which is the long part. */
    static thread_local struct {
        uint64_t ms;
        size_t len;
        char text[INT_TEXT_MAX];
    } recent = {0, 1, "0"};

    if (id.ms != recent.ms) {
        recent.ms = id.ms;
        recent.len = uint_format(recent.text, id.ms);
    }
    memcpy(to, recent.text, sizeof recent.text);
    size_t len = recent.len;
    to[len++] = '-';
    return (struct slice){to, len + uint_format(to + len, id.seq)};
}
