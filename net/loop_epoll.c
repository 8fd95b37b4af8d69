/* The epoll backend: one read for each readable socket a turn, and writes as soon as they are flushed. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/loop_backend.h"

enum { EVENTS_MAX = 256, READ_BYTES = 64 * 1024 };

struct epoll_loop {
    struct loop loop;
    int fd;
    int event_count;
    struct epoll_event events[EVENTS_MAX];
    char input[READ_BYTES];
};

static bool watch_signal(struct epoll_loop *epoll, int *fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = fd};
    return epoll_ctl(epoll->fd, EPOLL_CTL_ADD, *fd, &event) == 0;
}

static bool open_epoll(struct loop *loop)
{
    struct epoll_loop *epoll = (struct epoll_loop *)loop;
    epoll->fd = epoll_create1(EPOLL_CLOEXEC);
    return epoll->fd >= 0 && watch_signal(epoll, &loop->wake_fd) && watch_signal(epoll, &loop->alarm_fd);
}

static void close_epoll(struct loop *loop)
{
    close(((struct epoll_loop *)loop)->fd);
}

/* A socket that wants neither is taken out, because epoll reports a hang-up whether asked to or not. */
static void set_interest(struct connection *connection, bool receiving, bool send_pending)
{
    if (receiving == connection->receiving && send_pending == connection->send_pending)
        return;
    bool was_watched = connection->receiving || connection->send_pending;
    connection->receiving = receiving;
    connection->send_pending = send_pending;

    struct epoll_event event = {.events = (receiving ? EPOLLIN : 0) | (send_pending ? EPOLLOUT : 0),
                                .data.ptr = connection};
    int change = was_watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    int epoll_fd = ((struct epoll_loop *)connection->loop)->fd;
    if (epoll_ctl(epoll_fd, event.events ? change : EPOLL_CTL_DEL, connection->fd, &event) != 0)
        loop_on_end(connection, true);
}

static void end_connection(struct connection *connection, bool broken)
{
    set_interest(connection, false, connection->send_pending && !broken);
    loop_on_end(connection, broken);
}

static void start_receiving(struct connection *connection)
{
    set_interest(connection, true, false);
}

static void send_output(struct connection *connection)
{
    struct iovec vectors[SEND_VECTORS_MAX];
    int count = connection_gather(connection, vectors, SEND_VECTORS_MAX);
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = (size_t)count};
    ssize_t sent = count == 1 ? send(connection->fd, vectors[0].iov_base, vectors[0].iov_len, MSG_NOSIGNAL)
                              : sendmsg(connection->fd, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        end_connection(connection, true);
        return;
    }
    if (sent > 0)
        loop_on_sent(connection, (size_t)sent);
    set_interest(connection, connection->receiving, connection_unsent(connection) > 0);
}

static bool forget(struct connection *connection)
{
    set_interest(connection, false, false);
    return true;
}

static void submit(struct loop *)
{
}

static void wait_for_events(struct loop *loop, bool block)
{
    struct epoll_loop *epoll = (struct epoll_loop *)loop;
    epoll->event_count = epoll_wait(epoll->fd, epoll->events, EVENTS_MAX, block ? -1 : 0);
}

static bool poll_for_events(struct loop *loop)
{
    wait_for_events(loop, false);
    return ((struct epoll_loop *)loop)->event_count > 0;
}

static ssize_t read_through_shared_buffer(struct epoll_loop *epoll, struct connection *connection)
{
    ssize_t len = recv(connection->fd, epoll->input, sizeof epoll->input, 0);
    if (len > 0)
        loop_on_input(connection, (struct slice){epoll->input, (size_t)len});
    return len;
}

static void receive(struct epoll_loop *epoll, struct connection *connection)
{
    bool is_direct = connection->direct_reads && !connection->closing;
    ssize_t len = is_direct ? loop_read_directly(connection) : read_through_shared_buffer(epoll, connection);
    if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
        end_connection(connection, len < 0);
}

static unsigned dispatch(struct loop *loop)
{
    struct epoll_loop *epoll = (struct epoll_loop *)loop;
    unsigned inputs = 0;
    for (int i = 0; i < epoll->event_count; i++) {
        const struct epoll_event *event = &epoll->events[i];
        if (event->data.ptr == &loop->wake_fd || event->data.ptr == &loop->alarm_fd) {
            loop_on_signal(loop, *(int *)event->data.ptr);
            continue;
        }
        struct connection *connection = event->data.ptr;
        if (connection->receiving && event->events & ~EPOLLOUT) {
            receive(epoll, connection);
            inputs++;
        }
        if (connection->send_pending && event->events & ~EPOLLIN)
            send_output(connection);
    }
    epoll->event_count = 0;
    return inputs;
}

const struct loop_operations epoll_operations = {
    .size = sizeof(struct epoll_loop),
    .open = open_epoll,
    .close = close_epoll,
    .start_receiving = start_receiving,
    .send = send_output,
    .forget = forget,
    .submit = submit,
    .wait = wait_for_events,
    .poll = poll_for_events,
    .dispatch = dispatch,
};
