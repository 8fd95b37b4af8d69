#include "perf/driver/wire.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <string.h>
#include <unistd.h>

struct wire wire_open(int port, SSL_CTX *tls)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct wire wire = {.fd = socket(AF_INET, SOCK_STREAM, 0)};
    if (wire.fd < 0 || connect(wire.fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "connect");
    setsockopt(wire.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (tls) {
        wire.tls = SSL_new(tls);
        if (!wire.tls || SSL_set_fd(wire.tls, wire.fd) != 1 || SSL_connect(wire.tls) != 1)
            errx(1, "the TLS handshake failed");
        SSL_set_mode(wire.tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
    }
    fcntl(wire.fd, F_SETFL, O_NONBLOCK);
    return wire;
}

void wire_close(struct wire wire)
{
    SSL_free(wire.tls);
    close(wire.fd);
}

static size_t bytes_moved(struct wire wire, ssize_t result)
{
    if (result > 0)
        return result;
    if (wire.tls) {
        int error = SSL_get_error(wire.tls, result);
        if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
            return 0;
    } else if (result < 0 && errno == EAGAIN) {
        return 0;
    }
    errx(1, "the server closed a connection");
}

size_t wire_send(struct wire wire, const char *bytes, size_t length)
{
    return bytes_moved(wire, wire.tls ? SSL_write(wire.tls, bytes, length)
                                      : send(wire.fd, bytes, length, MSG_NOSIGNAL));
}

/* OpenSSL reads one record at a time, so while `room` exceeds a record nothing is hidden from epoll. */
size_t wire_receive(struct wire wire, char *bytes, size_t room)
{
    return bytes_moved(wire, wire.tls ? SSL_read(wire.tls, bytes, room) : recv(wire.fd, bytes, room, 0));
}

void wire_start_stamping(struct wire wire)
{
    if (wire.tls || setsockopt(wire.fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int)) != 0)
        errx(1, "cannot time replies on this connection");
}

size_t wire_receive_stamped(struct wire wire, char *bytes, size_t room, double *arrived_at)
{
    struct timespec stamp = {};
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof stamp)];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, room},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    size_t length = bytes_moved(wire, recvmsg(wire.fd, &message, 0));
    if (length > 0 && CMSG_FIRSTHDR(&message))
        memcpy(&stamp, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof stamp);
    *arrived_at = (double)stamp.tv_sec + (double)stamp.tv_nsec * 1e-9;
    return length;
}
