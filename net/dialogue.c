#include "net/dialogue.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "storage/base/alloc.h"
#include "storage/base/number.h"

static bool wait_for(const struct dialogue *dialogue, short events)
{
    int ready;
    do
        ready = poll(&(struct pollfd){dialogue->fd, events}, 1, dialogue->timeout_ms);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

static enum dialogue_start connect_to(struct dialogue *dialogue, const struct addrinfo *address)
{
    dialogue->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dialogue->fd < 0)
        return DIALOGUE_UNREACHABLE;
    setsockopt(dialogue->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    int error = connect(dialogue->fd, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS && wait_for(dialogue, POLLOUT))
        getsockopt(dialogue->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error == 0)
        return DIALOGUE_OPEN;
    close(dialogue->fd);
    return error == ECONNREFUSED ? DIALOGUE_REFUSED : DIALOGUE_UNREACHABLE;
}

enum dialogue_start dialogue_open(struct dialogue *dialogue, struct slice host, struct slice port,
                                  int64_t timeout_ms)
{
    *dialogue = (struct dialogue){.timeout_ms = timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX};
    /* The resolver would wrap a larger port around, and end a name at a zero: another address than was given.
     */
    int64_t number;
    if (!int_parse(port, &number) || number < 1 || number > UINT16_MAX)
        return DIALOGUE_REFUSED;
    if (host.len == 0 || memchr(host.data, '\0', host.len))
        return DIALOGUE_UNREACHABLE;

    char service[INT_TEXT_MAX + 1] = {};
    int_format(service, number);
    char *name = mem_strndup(host.data, host.len);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int error = getaddrinfo(name, service, &hints, &addresses);
    mem_free(name);
    if (error)
        return DIALOGUE_UNREACHABLE;

    enum dialogue_start start = DIALOGUE_UNREACHABLE;
    for (const struct addrinfo *each = addresses; each && start != DIALOGUE_OPEN; each = each->ai_next)
        start = connect_to(dialogue, each);
    freeaddrinfo(addresses);
    return start;
}

void dialogue_close(struct dialogue *dialogue)
{
    /* With every answer in, a reset loses nothing, and many quick dialogues cannot use up the local ports. */
    if (!dialogue->broken)
        setsockopt(dialogue->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    close(dialogue->fd);
}

/* Whether a send or a receive that has just failed is worth another try. */
static bool may_retry(const struct dialogue *dialogue, ssize_t result, short events)
{
    return result < 0 && (errno == EINTR || (errno == EAGAIN && wait_for(dialogue, events)));
}

bool dialogue_send(struct dialogue *dialogue, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len && !dialogue->broken;) {
        ssize_t sent = send(dialogue->fd, bytes.data + done, bytes.len - done, MSG_NOSIGNAL);
        if (sent > 0)
            done += (size_t)sent;
        else
            dialogue->broken = !may_retry(dialogue, sent, POLLOUT);
    }
    return !dialogue->broken;
}

bool dialogue_read_line(struct dialogue *dialogue, struct slice *line)
{
    while (!dialogue->broken) {
        const char *start = dialogue->received + dialogue->start;
        size_t unread = dialogue->end - dialogue->start;
        const char *newline = memchr(start, '\n', unread);
        if (newline) {
            dialogue->start += (size_t)(newline - start) + 1;
            *line =
                (struct slice){start, (size_t)(newline - start) - (newline > start && newline[-1] == '\r')};
            return true;
        }
        memmove(dialogue->received, start, unread);
        dialogue->start = 0;
        dialogue->end = unread;
        size_t room = sizeof dialogue->received - unread;
        ssize_t got = room ? recv(dialogue->fd, dialogue->received + unread, room, 0) : 0;
        if (got > 0)
            dialogue->end += (size_t)got;
        else
            dialogue->broken = !may_retry(dialogue, got, POLLIN);
    }
    return false;
}
