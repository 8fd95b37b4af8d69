/* Bytes on their way to a socket or a file. Large blobs are referenced in place rather than copied:
 *
 *     bytes    | $16384\r\n | \r\n:1\r\n |
 *     splices               ^ blob
 *
 * A zeroed output is empty. One thread at a time may use it. */
#pragma once

#include <sys/uio.h>

#include "storage/base/blob.h"
#include "storage/base/buffer.h"

enum {
    OUTPUT_SPLICE_MIN = 1024,  /* Below this size, copying a blob is cheaper than sharing it. */
    OUTPUT_NEW_BLOB_MIN = 4096 /* From this size, making a blob is cheaper than copying with each buffer. */
};

struct splice {
    size_t offset; /* The blob goes before this byte. */
    struct blob *blob;
};

struct output {
    struct buffer bytes;
    struct splice *splices;
    uint32_t splice_count;
    uint32_t splice_capacity;
    size_t spliced_bytes;
};

/* A position between two writes. */
struct output_mark {
    size_t offset;
    uint32_t splice;
};

/* How far it has been read. Zeroed, it is the start. */
struct output_position {
    size_t offset;
    uint32_t splice;
    size_t blob_offset;
    size_t total;
};

/* Takes its own reference if it does not copy. */
void output_append_blob(struct output *output, struct blob *blob);

/* Appends what was written to `from` between two marks. */
void output_append_range(struct output *output, const struct output *from, struct output_mark start,
                         struct output_mark end);

/* Puts bytes before what was written after `mark`. */
void output_insert(struct output *output, struct output_mark mark, struct slice bytes);

/* Drops what was written after `mark`. */
void output_rewind(struct output *output, struct output_mark mark);

/* Copies spliced blobs in, so that `bytes` holds everything. */
void output_flatten(struct output *output);

/* Empties the output, keeping its memory unless that is large. */
void output_clear(struct output *output);
void output_free(struct output *output);

/* The run of bytes, or rest of a blob, that starts at `position`. */
struct slice output_piece_at(const struct output *output, const struct output_position *position);

/* Lists the pieces from `position` on in at most `max` vectors, and returns how many. */
int output_gather(const struct output *output, struct output_position position, struct iovec *vectors,
                  int max);
void output_advance(const struct output *output, struct output_position *position, size_t len);

/* Borrows the bytes, so it may only be read. */
static inline struct output output_of(struct slice bytes)
{
    return (struct output){.bytes = {(char *)bytes.data, bytes.len}};
}

static inline struct output_mark output_mark(const struct output *output)
{
    return (struct output_mark){output->bytes.len, output->splice_count};
}

static inline size_t output_size(const struct output *output)
{
    return output->bytes.len + output->spliced_bytes;
}
