#include "net/output.h"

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
    struct buffer flat = {0};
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
    output_rewind(output, (struct output_mark){0});
    if (output->bytes.capacity > KEPT_BYTES_MAX)
        buffer_free(&output->bytes);
}

void output_free(struct output *output)
{
    output_rewind(output, (struct output_mark){0});
    mem_free(output->bytes.data);
    mem_free(output->splices);
    *output = (struct output){0};
}
