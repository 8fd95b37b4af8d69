#include "net/long_argument.h"

enum { CREDIT_FACTOR = 16 };

size_t long_argument_begin(struct connection *connection, struct request_progress *progress,
                           const struct request *request)
{
    struct long_argument *argument = &connection->long_argument;
    const struct slice awaited = request->awaited;
    if (argument->blob || awaited.len < REQUEST_LONG_BYTES)
        return 0;
    struct buffer *input = &connection->input;
    size_t start = (size_t)(awaited.data - input->data);
    size_t arrived = input->len - start;
    /* A length that is merely declared gets room only in proportion to what this client has sent. */
    bool is_credible = awaited.len <= argument->longest_request || awaited.len / CREDIT_FACTOR <= arrived;
    if (!is_credible || arrived > awaited.len / 2 || connection->later_input.len > 0)
        return 0;

    argument->blob = blob_new_movable(awaited.len);
    argument->filled = arrived;
    argument->is_expected = true;
    memcpy(argument->blob->data, awaited.data, arrived);
    input->len = start;
    progress->gap = (struct request_gap){start - connection->parsed_bytes, argument->blob->data};
    connection_prefer_direct_reads(connection);
    return awaited.len;
}

struct blob *long_argument_end(struct connection *connection, struct request_progress *progress,
                               const struct request *request)
{
    struct long_argument *argument = &connection->long_argument;
    struct blob *blob = argument->blob;
    size_t size = request->size + argument->filled;
    size_t longest = size > argument->longest_request ? size : argument->longest_request;
    *argument = (struct long_argument){.longest_request = longest, .is_expected = true};
    progress->gap = (struct request_gap){};
    return blob;
}
