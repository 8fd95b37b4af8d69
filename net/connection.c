#include "net/connection.h"

#include <sys/ioctl.h>

#include "net/long_argument.h"
#include "net/tls.h"
#include "storage/base/alloc.h"

/* So much is encrypted at a time, so that a huge reply is neither held twice nor holds up the thread. */
enum { SEALED_BYTES_MAX = 16 * TLS_RECORD_BYTES };

enum { LONG_PIECE_BYTES = 4096, EXPECTED_BYTES_MAX = 1024 * 1024 };

/* Once so much input has built up, so many reads go straight into it. */
enum { DIRECT_INPUT_BYTES = 32 * 1024, DIRECT_READS = 64 };

/* The most is so that one fast sender does not keep the others waiting. */
enum { SHORT_READ_BYTES = 2048, READ_BYTES_MAX = 1024 * 1024 };

size_t connection_bytes(const struct connection *connection)
{
    const struct blob *long_argument = connection->long_argument.blob;
    return (long_argument ? blob_len(long_argument) : 0) + connection->input.capacity +
           connection->later_input.capacity + connection->output.bytes.capacity +
           connection->output.spliced_bytes + connection->sending.bytes.capacity +
           connection->sending.spliced_bytes + connection->tls_unsent;
}

void connection_prefer_direct_reads(struct connection *connection)
{
    connection->direct_reads = connection->tls ? 0 : DIRECT_READS;
}

/* Returns the buffer for new input, with room for at least `len` more bytes. */
static struct buffer *make_room(struct connection *connection, size_t len)
{
    struct buffer *input = connection->input_pinned ? &connection->later_input : &connection->input;
    /* Input that comes in several pieces is probably as long as last time. Growing step by step would copy it
     * all once more. */
    if (unlikely(len >= LONG_PIECE_BYTES) && input->len + len < connection->last_input_bytes)
        len = connection->last_input_bytes - input->len;
    buffer_reserve(input, len);
    return input;
}

/* Of `len` new bytes, the first `set_aside` went to the long argument, and the rest to the end of `input`. */
static void count_input(struct connection *connection, struct buffer *input, size_t len, size_t set_aside)
{
    connection->long_argument.filled += set_aside;
    input->len += len - set_aside;
    connection->received_bytes += len;
    if (unlikely(input->len >= DIRECT_INPUT_BYTES))
        connection_prefer_direct_reads(connection);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

void connection_received(struct connection *connection, struct slice bytes)
{
    struct iovec room = long_argument_room(connection);
    size_t set_aside = least(room.iov_len, bytes.len);
    if (unlikely(set_aside))
        memcpy(room.iov_base, bytes.data, set_aside);
    struct slice rest = {bytes.data + set_aside, bytes.len - set_aside};
    struct buffer *input = make_room(connection, rest.len);
    slice_copy(input->data + input->len, rest);
    count_input(connection, input, bytes.len, set_aside);
}

/* At least one, because a read of nothing would look like the end of the input. */
static size_t bytes_to_read(const struct connection *connection)
{
    if (connection->long_argument.is_expected)
        return SHORT_READ_BYTES;
    int waiting = 0;
    ioctl(connection->fd, FIONREAD, &waiting);
    return least((size_t)waiting + 1, READ_BYTES_MAX);
}

ssize_t connection_read(struct connection *connection)
{
    size_t most = bytes_to_read(connection);
    struct buffer *input = make_room(connection, most);
    struct iovec rooms[] = {long_argument_room(connection), {input->data + input->len, most}};
    ssize_t len = readv(connection->fd, rooms, COUNT_OF(rooms));
    connection->direct_reads--;
    if (len <= 0)
        return len;
    size_t set_aside = least(rooms[0].iov_len, (size_t)len);
    count_input(connection, input, (size_t)len, set_aside);
    /* If a long argument does start there, it will be expected again. */
    if ((size_t)len - set_aside == SHORT_READ_BYTES)
        connection->long_argument.is_expected = false;
    return len;
}

void connection_unpin(struct connection *connection)
{
    struct buffer *input = &connection->input;
    size_t unparsed = input->len - connection->parsed_bytes;
    connection->input_pinned = false;

    if (connection->parsed_bytes >= unparsed && input->len > 0)
        connection->last_input_bytes = input->len < EXPECTED_BYTES_MAX ? input->len : EXPECTED_BYTES_MAX;
    if (unparsed == 0) {
        mem_free(input->data);
        *input = connection->later_input;
        connection->later_input = (struct buffer){};
        connection->parsed_bytes = 0;
        return;
    }
    /* Only once most of it is parsed, so that a long pipeline is not moved again and again. */
    if (connection->parsed_bytes > unparsed) {
        struct buffer rest = {};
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

void connection_count_tls(struct connection *connection)
{
    const struct tls *tls = connection->tls;
    connection->tls_unsent = tls->sealed.len + output_size(&tls->plain) - tls->plain_done.total;
}

/* Short pieces are joined first, since each write makes a record. */
static void seal_record(struct tls *tls)
{
    char joined[TLS_RECORD_BYTES];
    size_t len = 0;
    while (len < sizeof joined && tls->plain_done.total < output_size(&tls->plain)) {
        struct slice piece = output_piece_at(&tls->plain, &tls->plain_done);
        piece.len = piece.len < sizeof joined - len ? piece.len : sizeof joined - len;
        output_advance(&tls->plain, &tls->plain_done, piece.len);
        if (piece.len == sizeof joined) {
            tls_write(tls, piece);
            return;
        }
        memcpy(joined + len, piece.data, piece.len);
        len += piece.len;
    }
    tls_write(tls, (struct slice){joined, len});
}

static struct output take_output(struct connection *connection)
{
    struct output output = connection->output;
    connection->output = (struct output){};
    return output;
}

[[gnu::noinline]] static struct output take_sealed(struct connection *connection)
{
    struct tls *tls = connection->tls;
    if (output_size(&tls->plain) == 0)
        tls->plain = take_output(connection);
    while (tls->plain_done.total < output_size(&tls->plain) && tls->sealed.len < SEALED_BYTES_MAX)
        seal_record(tls);
    if (tls->plain_done.total == output_size(&tls->plain)) {
        output_free(&tls->plain);
        tls->plain_done = (struct output_position){};
    }
    struct output sealed = {.bytes = tls->sealed};
    tls->sealed = (struct buffer){};
    connection_count_tls(connection);
    return sealed;
}

int connection_gather(struct connection *connection, struct iovec *vectors, int max)
{
    if (output_size(&connection->sending) == 0)
        connection->sending = unlikely(connection->tls) ? take_sealed(connection) : take_output(connection);
    return output_gather(&connection->sending, connection->sent, vectors, max);
}

void connection_sent(struct connection *connection, size_t len)
{
    connection->sent_bytes += len;
    if (connection->sent.total + len == output_size(&connection->sending)) {
        output_free(&connection->sending);
        connection->sent = (struct output_position){};
        return;
    }
    output_advance(&connection->sending, &connection->sent, len);
}

void connection_free_buffers(struct connection *connection)
{
    buffer_free(&connection->input);
    buffer_free(&connection->later_input);
    if (connection->long_argument.blob)
        blob_release(connection->long_argument.blob);
    output_free(&connection->output);
    output_free(&connection->sending);
    if (connection->tls)
        tls_free(connection->tls);
}
