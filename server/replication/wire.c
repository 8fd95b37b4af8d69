#include "server/replication/wire.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/reply.h"
#include "net/tls_socket.h"
#include "storage/base/clock.h"

enum { RECHECK_MS = 250 };

bool wire_fail(struct wire *wire, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!wire->problem[0])
        vsnprintf(wire->problem, sizeof wire->problem, format, args);
    va_end(args);
    return false;
}

static bool goes_on(struct wire *wire)
{
    return !*wire->cancelled || wire_fail(wire, "it is no longer wanted");
}

static bool is_in_time(struct wire *wire, int64_t since_us)
{
    return (clock_steady_us() - since_us) / 1000000 < *wire->timeout_seconds ||
           wire_fail(wire, "no progress for repl-timeout");
}

/* Returns whether the socket is ready. */
static bool await_socket(struct wire *wire, short events, int wait_ms)
{
    struct pollfd watched[] = {{.fd = wire->fd, .events = events}, {.fd = wire->wake_fd, .events = POLLIN}};
    if (poll(watched, COUNT_OF(watched), wait_ms) <= 0)
        return false;
    eventfd_t count;
    if (watched[1].revents)
        eventfd_read(wire->wake_fd, &count);
    return watched[0].revents != 0;
}

static bool await_ready(struct wire *wire, short events)
{
    int64_t since_us = clock_steady_us();
    while (goes_on(wire) && is_in_time(wire, since_us)) {
        if (await_socket(wire, events, RECHECK_MS))
            return true;
    }
    return false;
}

static bool bind_source(int fd, int family, const char *source)
{
    struct addrinfo *found, hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(source, nullptr, &hints, &found) != 0) {
        errno = EADDRNOTAVAIL;
        return false;
    }
    bool bound = bind(fd, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    return bound;
}

static bool connect_to(struct wire *wire, const struct addrinfo *address, const char *source)
{
    wire->problem[0] = '\0';
    wire->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (wire->fd < 0 || (source[0] && !bind_source(wire->fd, address->ai_family, source)) ||
        (connect(wire->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        return wire_fail(wire, "%s", strerror(errno));
    if (!await_ready(wire, POLLOUT))
        return false;
    int error = 0;
    getsockopt(wire->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    setsockopt(wire->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return !error || wire_fail(wire, "%s", strerror(error));
}

bool wire_connect(struct wire *wire, const char *host, int port, const char *source, bool with_tls)
{
    wire->fd = -1;
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(host, service, &hints, &found);
    if (error)
        return wire_fail(wire, "%s", gai_strerror(error));

    bool connected = false;
    for (const struct addrinfo *address = found; address && !connected; address = address->ai_next) {
        wire_close(wire);
        connected = connect_to(wire, address, source);
    }
    freeaddrinfo(found);
    if (connected && with_tls)
        wire->tls = tls_socket_new(wire->fd);
    return connected;
}

void wire_close(struct wire *wire)
{
    if (wire->tls)
        tls_socket_free(wire->tls);
    wire->tls = nullptr;
    if (wire->fd >= 0)
        close(wire->fd);
    wire->fd = -1;
    buffer_free(&wire->unread);
}

static short events_for(const struct wire *wire, short plain_events)
{
    if (wire->tls)
        return tls_socket_events(wire->tls);
    return plain_events;
}

bool wire_write(struct wire *wire, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t sent = wire->tls ? tls_socket_send(wire->tls, bytes.data + done, bytes.len - done)
                                 : send(wire->fd, bytes.data + done, bytes.len - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN)
            return wire_fail(wire, "%s", strerror(errno));
        else if (!await_ready(wire, events_for(wire, POLLOUT)))
            return false;
    }
    return true;
}

bool wire_send(struct wire *wire, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    struct buffer command = {};
    resp_append_header(&command, '*', count);
    for (size_t i = 0; i < count; i++)
        resp_append_bulk(&command, slice_of(words[i]));
    bool sent = wire_write(wire, buffer_slice(&command));
    buffer_free(&command);
    return sent;
}

static size_t take_unread(struct wire *wire, char *to, size_t len)
{
    struct buffer *unread = &wire->unread;
    len = len < unread->len ? len : unread->len;
    memcpy(to, unread->data, len);
    unread->len -= len;
    memmove(unread->data, unread->data + len, unread->len);
    return len;
}

void wire_unread(struct wire *wire, struct slice bytes)
{
    struct buffer joined = {};
    buffer_append(&joined, bytes);
    buffer_append(&joined, buffer_slice(&wire->unread));
    buffer_free(&wire->unread);
    wire->unread = joined;
}

ssize_t wire_poll(struct wire *wire, char *to, size_t len, int wait_ms)
{
    if (!goes_on(wire))
        return -1;
    if (wire->unread.len)
        return (ssize_t)take_unread(wire, to, len);
    if (wire->is_drained && !await_socket(wire, events_for(wire, POLLIN), wait_ms))
        return is_in_time(wire, wire->last_input_us) ? 0 : -1;

    ssize_t received = wire->tls ? tls_socket_receive(wire->tls, to, len) : recv(wire->fd, to, len, 0);
    wire->is_drained = received < 0 || (!wire->tls && (size_t)received < len);
    if (received > 0) {
        wire->last_input_us = clock_steady_us();
        return received;
    }
    if (received < 0 && errno == EAGAIN)
        return 0;
    wire_fail(wire, "%s", received ? strerror(errno) : "the primary closed the connection");
    return -1;
}

ssize_t wire_read(struct wire *wire, char *to, size_t len)
{
    wire->last_input_us = clock_steady_us();
    ssize_t received = 0;
    while (received == 0)
        received = wire_poll(wire, to, len, RECHECK_MS);
    return received;
}

/* A byte at a time: there are only a few lines, and what follows them is not a line. */
bool wire_read_line(struct wire *wire, char line[WIRE_LINE_MAX])
{
    for (size_t len = 0; len < WIRE_LINE_MAX;) {
        if (wire_read(wire, &line[len], 1) < 0)
            return false;
        if (line[len] == '\n' && len > 0) {
            line[len] = '\0';
            return true;
        }
        len += line[len] != '\r' && line[len] != '\n';
    }
    return wire_fail(wire, "the primary sent a line that is too long");
}
