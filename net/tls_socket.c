#include "net/tls_socket.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "net/tls_context.h"
#include "storage/base/alloc.h"
#include "storage/base/check.h"
#include "storage/base/log.h"

struct tls_socket {
    SSL *session;
};

struct tls_socket *tls_socket_new(int fd)
{
    struct tls_socket *socket = mem_alloc(sizeof *socket);
    socket->session = tls_context_session(TLS_CONNECTING);
    CHECK(SSL_set_fd(socket->session, fd) == 1);
    SSL_set_mode(socket->session, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* RESP and RDB show by themselves where they were cut off. */
    SSL_set_options(socket->session, SSL_OP_IGNORE_UNEXPECTED_EOF);
    return socket;
}

void tls_socket_free(struct tls_socket *socket)
{
    SSL_free(socket->session);
    mem_free(socket);
}

/* Sets errno for a call that has just failed. It is EPIPE if the peer has closed. */
static ssize_t report_failure(const struct tls_socket *socket)
{
    int system_error = errno;
    switch (SSL_get_error(socket->session, 0)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        errno = EAGAIN;
        break;
    case SSL_ERROR_ZERO_RETURN:
        errno = EPIPE;
        break;
    case SSL_ERROR_SYSCALL:
        errno = system_error ? system_error : EPIPE;
        break;
    default:
        log_write(LOG_WARNING, "TLS failed on an outgoing connection: %s", tls_take_error());
        errno = EPROTO;
    }
    return -1;
}

ssize_t tls_socket_receive(struct tls_socket *socket, void *bytes, size_t capacity)
{
    size_t len;
    ERR_clear_error();
    if (SSL_read_ex(socket->session, bytes, capacity, &len))
        return (ssize_t)len;
    report_failure(socket);
    return errno == EPIPE ? 0 : -1;
}

ssize_t tls_socket_send(struct tls_socket *socket, const void *bytes, size_t len)
{
    size_t sent;
    ERR_clear_error();
    return SSL_write_ex(socket->session, bytes, len, &sent) ? (ssize_t)sent : report_failure(socket);
}

short tls_socket_events(const struct tls_socket *socket)
{
    return SSL_want_write(socket->session) ? POLLOUT : POLLIN;
}
