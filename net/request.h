/* Parses requests: RESP arrays of bulk strings, and inline commands. It never waits and allocates nothing
 * for a length that is merely declared. */
#pragma once

#include "storage/base/alloc.h"
#include "storage/base/slice.h"

/* How much of an incomplete request has been checked, so that a large one is not read again and again.
 * Zero at the start of a connection. */
struct request_progress {
    size_t checked_bytes;
    uint32_t arguments_left;
    /* An argument whose bytes are elsewhere, and not in the input: see long_argument.h. */
    struct request_gap {
        size_t offset; /* Zero if there is none. */
        const char *bytes;
    } gap;
};

struct request_limits {
    size_t bulk_bytes;
    bool unauthenticated; /* Then only a few short arguments are accepted. */
};

struct arguments {
    struct slice *items;
    size_t count;
    size_t capacity;
};

[[gnu::always_inline]] static inline void arguments_add(struct arguments *arguments, struct slice argument)
{
    ARRAY_RESERVE(arguments->items, arguments->capacity, arguments->count + 1);
    arguments->items[arguments->count++] = argument;
}

enum request_status { REQUEST_COMPLETE, REQUEST_INCOMPLETE, REQUEST_INVALID };

enum { REQUEST_ERROR_MAX = 64, REQUEST_LONG_BYTES = 64 * 1024 };

struct request {
    size_t size; /* If complete: the bytes that it took. */
    /* Empty, unless it is incomplete and ends inside an argument: then that, with its declared length. */
    struct slice awaited;
    char error[REQUEST_ERROR_MAX]; /* If invalid: what follows "Protocol error: ". */
};

/* Parses the request at the start of `input`. If it is complete, appends its arguments, which may be none.
 * They point into `input`, where an inline command is unquoted in place. */
enum request_status request_parse(char *input, size_t len, const struct request_limits *limits,
                                  struct request_progress *progress, struct arguments *arguments,
                                  struct request *request);

/* Appends the words of a line, unquoting them in place as Redis does for inline commands and config files.
 * Returns false, with some words appended, if a quote is unbalanced. */
bool request_split_line(char *line, size_t len, struct arguments *arguments);
