/* Counts RESP2 or RESP3 replies in a stream of bytes without keeping them. */
#pragma once

#include <stddef.h>

struct reply_scanner {
    size_t values_missing; /* from the reply under way */
    size_t bytes_to_skip;  /* of the bulk string under way, with its CRLF */
    bool judged;           /* the reply under way has shown whether it is a miss */
    size_t misses;         /* replies whose first value is null, an empty collection or an integer below 1 */
};

/* Adds the replies that end in `bytes` to `*count`, and returns how many bytes it used. The rest are the
 * start of a line and must be passed again. Exits on an error reply, even a nested one. */
size_t replies_scan(struct reply_scanner *scanner, const char *bytes, size_t length, size_t *count);
