#include "net/connection.h"

#include "storage/base/alloc.h"

size_t connection_bytes(const struct connection *connection)
{
    return connection->input.capacity + connection->later_input.capacity + connection->output.bytes.capacity +
           connection->output.spliced_bytes + connection->sending.bytes.capacity +
           connection->sending.spliced_bytes;
}

void connection_received(struct connection *connection, struct slice bytes)
{
    buffer_append(connection->input_pinned ? &connection->later_input : &connection->input, bytes);
    connection->received_bytes += bytes.len;
}

void connection_unpin(struct connection *connection)
{
    struct buffer *input = &connection->input;
    size_t unparsed = input->len - connection->parsed_bytes;
    connection->input_pinned = false;

    if (unparsed == 0) {
        mem_free(input->data);
        *input = connection->later_input;
        connection->later_input = (struct buffer){0};
        connection->parsed_bytes = 0;
        return;
    }
    /* Only once most of it is parsed, so that a long pipeline is not moved again and again. */
    if (connection->parsed_bytes > unparsed) {
        struct buffer rest = {0};
        buffer_append(&rest, (struct slice){input->data + connection->parsed_bytes, unparsed});
        mem_free(input->data);
        *input = rest;
        connection->parsed_bytes = 0;
    }
    if (connection->later_input.data) {
        buffer_append(input, buffer_slice(&connection->later_input));
        buffer_free(&connection->later_input);
    }
}

/* The run of bytes, or rest of a blob, that starts at `position`. */
static struct slice piece_at(const struct output *output, const struct send_position *position)
{
    size_t end = output->bytes.len;
    if (position->splice < output->splice_count) {
        const struct splice *splice = &output->splices[position->splice];
        if (splice->offset == position->offset)
            return (struct slice){splice->blob->data + position->blob_offset,
                                  splice->blob->len - position->blob_offset};
        end = splice->offset;
    }
    return (struct slice){output->bytes.data + position->offset, end - position->offset};
}

/* `len` is at most that of the piece at `position`. */
static void advance(const struct output *output, struct send_position *position, size_t len)
{
    position->total += len;
    if (position->splice == output->splice_count ||
        output->splices[position->splice].offset > position->offset) {
        position->offset += len;
        return;
    }
    position->blob_offset += len;
    if (position->blob_offset == output->splices[position->splice].blob->len) {
        position->splice++;
        position->blob_offset = 0;
    }
}

int connection_gather(struct connection *connection, struct iovec *vectors, int max)
{
    if (output_size(&connection->sending) == 0) {
        connection->sending = connection->output;
        connection->output = (struct output){0};
    }
    const struct output *sending = &connection->sending;
    struct send_position position = connection->sent;
    int count = 0;
    while (count < max && position.total < output_size(sending)) {
        struct slice piece = piece_at(sending, &position);
        vectors[count++] = (struct iovec){(void *)piece.data, piece.len};
        advance(sending, &position, piece.len);
    }
    return count;
}

void connection_sent(struct connection *connection, size_t len)
{
    connection->sent_bytes += len;
    if (connection->sent.total + len == output_size(&connection->sending)) {
        output_free(&connection->sending);
        connection->sent = (struct send_position){0};
        return;
    }
    while (len > 0) {
        size_t piece_len = piece_at(&connection->sending, &connection->sent).len;
        size_t step = piece_len < len ? piece_len : len;
        advance(&connection->sending, &connection->sent, step);
        len -= step;
    }
}

void connection_free_buffers(struct connection *connection)
{
    buffer_free(&connection->input);
    buffer_free(&connection->later_input);
    output_free(&connection->output);
    output_free(&connection->sending);
}
