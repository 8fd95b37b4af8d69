/* A socket with its unparsed input and unsent output. Only the thread of its loop may change it. */
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include "net/output.h"

struct connection {
    int fd;
    bool is_unix;
    struct loop *loop;

    /* While `input_pinned`, parsed arguments point into `input`, and what arrives goes to `later_input`. */
    struct buffer input;
    struct buffer later_input;
    size_t parsed_bytes;
    size_t last_input_bytes; /* How long `input` had grown when it was last used up. */
    /* While this is not zero, use loop_read_directly(). It costs system calls, and saves copying long input.
     */
    unsigned direct_reads;
    /* See long_argument.h. */
    struct long_argument {
        struct blob *blob;
        size_t filled;
        size_t longest_request;
        bool
            is_expected; /* So a read that may start a request is kept short, to leave the argument unread. */
    } long_argument;
    bool input_pinned;
    bool input_ended; /* The peer will send no more. */
    bool broken;      /* Nothing more can be sent or received. */
    bool closing;

    /* `sending` stays as it is until the kernel has taken all of it; meanwhile `output` collects more. */
    struct output output;
    struct output sending;
    struct output_position sent;
    bool flush_queued;
    bool send_pending; /* The backend will report when the socket has taken more. */
    struct connection *next_to_flush;

    /* nullptr on a plain connection. With TLS, `sending` holds records, and the session holds `tls_unsent`
     * bytes that are on their way from `output` to there. Write nothing to `output` before the handshake has
     * ended.
     */
    struct tls *tls;
    size_t tls_unsent;

    /* The backend's own. */
    bool receiving;
    enum { RECEIVE_SHARED, RECEIVE_CANCELLED, RECEIVE_DIRECTLY } receive_mode;
    struct vectored_send *vectored;

    uint64_t received_bytes;
    uint64_t sent_bytes;
};

/* The bytes still to be parsed. */
static inline size_t connection_unparsed(const struct connection *connection)
{
    return connection->input.len - connection->parsed_bytes + connection->later_input.len +
           connection->long_argument.filled;
}

static inline size_t connection_unsent(const struct connection *connection)
{
    return output_size(&connection->output) + connection->tls_unsent + output_size(&connection->sending) -
           connection->sent.total;
}

/* Heap bytes held by its buffers. */
size_t connection_bytes(const struct connection *connection);

/* Drops the parsed input, once nothing points into it. An idle connection then holds no input buffer. */
void connection_unpin(struct connection *connection);

/* For backends. */
void connection_received(struct connection *connection, struct slice bytes);
/* Receives from a readable socket, straight into the connection's buffers. Returns as recv() does. */
ssize_t connection_read(struct connection *connection);
void connection_prefer_direct_reads(struct connection *connection);
/* Lists what to send next in at most `max` vectors, and returns how many: zero when all has been sent. */
int connection_gather(struct connection *connection, struct iovec *vectors, int max);
void connection_sent(struct connection *connection, size_t len);
/* Call when the TLS session has more or less to send. */
void connection_count_tls(struct connection *connection);
void connection_free_buffers(struct connection *connection);
