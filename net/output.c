#include "net/output.h"

#include <sys/param.h>

#include "storage/base/alloc.h"

enum { KEPT_BYTES_MAX = 256 * 1024 };

void output_append_blob(struct output *output, struct blob *blob)
{
    if (blob_len(blob) < OUTPUT_SPLICE_MIN) {
        buffer_append(&output->bytes, blob_slice(blob));
        return;
    }
    ARRAY_RESERVE(output->splices, output->splice_capacity, output->splice_count + 1);
    output->splices[output->splice_count++] = (struct splice){output->bytes.len, blob_retain(blob)};
    output->spliced_bytes += blob_len(blob);
}

static void append_bytes(struct buffer *to, const struct output *from, size_t start, size_t end)
{
    if (end > start)
        buffer_append(to, (struct slice){from->bytes.data + start, end - start});
}

void output_append_range(struct output *output, const struct output *from, struct output_mark start,
                         struct output_mark end)
{
    size_t offset = start.offset;
    for (uint32_t i = start.splice; i < end.splice; i++) {
        append_bytes(&output->bytes, from, offset, from->splices[i].offset);
        output_append_blob(output, from->splices[i].blob);
        offset = from->splices[i].offset;
    }
    append_bytes(&output->bytes, from, offset, end.offset);
}

void output_insert(struct output *output, struct output_mark mark, struct slice bytes)
{
    struct buffer *own = &output->bytes;
    buffer_reserve(own, bytes.len);
    memmove(own->data + mark.offset + bytes.len, own->data + mark.offset, own->len - mark.offset);
    slice_copy(own->data + mark.offset, bytes);
    own->len += bytes.len;
    for (uint32_t i = mark.splice; i < output->splice_count; i++)
        output->splices[i].offset += bytes.len;
}

void output_rewind(struct output *output, struct output_mark mark)
{
    while (output->splice_count > mark.splice) {
        struct blob *blob = output->splices[--output->splice_count].blob;
        output->spliced_bytes -= blob_len(blob);
        blob_release(blob);
    }
    output->bytes.len = mark.offset;
}

void output_flatten(struct output *output)
{
    if (output->splice_count == 0)
        return;
    struct buffer flat = {};
    buffer_reserve(&flat, output_size(output));
    size_t offset = 0;
    for (uint32_t i = 0; i < output->splice_count; i++) {
        append_bytes(&flat, output, offset, output->splices[i].offset);
        buffer_append(&flat, blob_slice(output->splices[i].blob));
        offset = output->splices[i].offset;
    }
    append_bytes(&flat, output, offset, output->bytes.len);
    output_free(output);
    output->bytes = flat;
}

void output_clear(struct output *output)
{
    output_rewind(output, (struct output_mark){});
    if (output->bytes.capacity > KEPT_BYTES_MAX)
        buffer_free(&output->bytes);
}

void output_free(struct output *output)
{
    output_rewind(output, (struct output_mark){});
    mem_free(output->bytes.data);
    mem_free(output->splices);
    *output = (struct output){};
}

static bool is_in_blob(const struct output *output, const struct output_position *position)
{
    return position->splice < output->splice_count &&
           output->splices[position->splice].offset == position->offset;
}

struct slice output_piece_at(const struct output *output, const struct output_position *position)
{
    if (is_in_blob(output, position)) {
        const struct blob *blob = output->splices[position->splice].blob;
        return (struct slice){blob->data + position->blob_offset, blob_len(blob) - position->blob_offset};
    }
    bool is_last = position->splice == output->splice_count;
    size_t end = is_last ? output->bytes.len : output->splices[position->splice].offset;
    return (struct slice){output->bytes.data + position->offset, end - position->offset};
}

/* `len` is at most that of the piece at `position`. */
static void advance_in_piece(const struct output *output, struct output_position *position, size_t len)
{
    position->total += len;
    if (!is_in_blob(output, position)) {
        position->offset += len;
        return;
    }
    position->blob_offset += len;
    if (position->blob_offset == blob_len(output->splices[position->splice].blob)) {
        position->splice++;
        position->blob_offset = 0;
    }
}

int output_gather(const struct output *output, struct output_position position, struct iovec *vectors,
                  int max)
{
    int count = 0;
    while (count < max && position.total < output_size(output)) {
        struct slice piece = output_piece_at(output, &position);
        vectors[count++] = (struct iovec){(void *)piece.data, piece.len};
        advance_in_piece(output, &position, piece.len);
    }
    return count;
}

void output_advance(const struct output *output, struct output_position *position, size_t len)
{
    while (len > 0) {
        size_t step = MIN(output_piece_at(output, position).len, len);
        advance_in_piece(output, position, step);
        len -= step;
    }
}
