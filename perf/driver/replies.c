#include "perf/driver/replies.h"

#include <err.h>

/* A null's -1 reads as 0. */
static size_t read_length(const char *digits)
{
    size_t length = 0;
    for (; *digits >= '0' && *digits <= '9'; digits++)
        length = length * 10 + (*digits - '0');
    return length;
}

static void scan_line(struct reply_scanner *scanner, const char *line, int length)
{
    if (scanner->values_missing > 0)
        scanner->values_missing--;
    else
        scanner->judged = false;

    bool miss = false;
    switch (line[0]) {
    case '*':
    case '~':
    case '>':
    case '%': {
        size_t values = read_length(line + 1) * (line[0] == '%' ? 2 : 1);
        scanner->values_missing += values;
        if (values > 0)
            return;
        miss = true;
        break;
    }
    case '$':
    case '=':
        miss = line[1] == '-';
        scanner->bytes_to_skip = miss ? 0 : read_length(line + 1) + 2;
        break;
    case ':':
        miss = line[1] == '-' || line[1] == '0';
        break;
    case '_':
        miss = true;
        break;
    case '+':
    case ',':
    case '#':
        break;
    default:
        errx(1, "the server replied: %.*s", length, line);
    }
    scanner->misses += miss && !scanner->judged;
    scanner->judged = true;
}

size_t replies_scan(struct reply_scanner *scanner, const char *bytes, size_t length, size_t *count)
{
    size_t at = 0;
    while (at < length) {
        if (scanner->bytes_to_skip > 0) {
            size_t skipped = scanner->bytes_to_skip < length - at ? scanner->bytes_to_skip : length - at;
            scanner->bytes_to_skip -= skipped;
            at += skipped;
        } else {
            /* Lines are a few bytes long, too short for memchr to pay. */
            size_t end = at;
            while (end < length && bytes[end] != '\n')
                end++;
            if (end == length)
                break;
            scan_line(scanner, bytes + at, end - at);
            at = end + 1;
        }
        *count += scanner->values_missing == 0 && scanner->bytes_to_skip == 0;
    }
    return at;
}
