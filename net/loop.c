#include "net/loop.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "net/address.h"
#include "net/loop_backend.h"
#include "net/tls.h"
#include "storage/base/alloc.h"
#include "storage/base/log.h"

static void free_shell(struct loop *loop)
{
    int saved_errno = errno;
    close(loop->wake_fd);
    close(loop->alarm_fd);
    mem_free(loop);
    errno = saved_errno;
}

struct loop *loop_new(enum loop_backend backend, const struct loop_events *events)
{
    const struct loop_operations *operations =
        backend == LOOP_IO_URING ? &uring_operations : &epoll_operations;
    struct loop *loop = mem_zalloc_lines(operations->size);
    *loop = (struct loop){
        .operations = operations,
        .events = events,
        .to_flush_end = &loop->to_flush,
        .wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
        .alarm_us = INT64_MAX,
    };
    if (loop->wake_fd >= 0 && loop->alarm_fd >= 0 && operations->open(loop))
        return loop;
    free_shell(loop);
    return nullptr;
}

void loop_free(struct loop *loop)
{
    loop->operations->close(loop);
    free_shell(loop);
}

void loop_add(struct loop *loop, struct connection *connection)
{
    connection->loop = loop;
    connection->is_unix = address_is_unix(connection->fd);
    loop->operations->start_receiving(connection);
}

void loop_queue_output(struct connection *connection)
{
    if (connection->flush_queued)
        return;
    struct loop *loop = connection->loop;
    connection->flush_queued = true;
    connection->next_to_flush = nullptr;
    *loop->to_flush_end = connection;
    loop->to_flush_end = &connection->next_to_flush;
}

/* The alert that ends the session, or says why it failed, is sent only if the socket takes it at once. */
static void send_last_alert(struct connection *connection)
{
    struct tls *tls = connection->tls;
    if (connection_unsent(connection) == 0)
        tls_close(tls);
    if (output_size(&connection->sending) == 0 && tls->sealed.len > 0)
        send(connection->fd, tls->sealed.data, tls->sealed.len, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Releasing happens in loop_flush(), when no gathered event can still name the connection. */
void loop_close(struct connection *connection)
{
    if (connection->tls)
        send_last_alert(connection);
    connection->closing = true;
    loop_queue_output(connection);
}

void loop_flush(struct loop *loop)
{
    while (loop->to_flush) {
        struct connection *connection = loop->to_flush;
        loop->to_flush = connection->next_to_flush;
        if (!loop->to_flush)
            loop->to_flush_end = &loop->to_flush;
        connection->flush_queued = false;

        if (unlikely(connection->closing)) {
            if (loop->operations->forget(connection)) {
                close(connection->fd);
                connection_free_buffers(connection);
                loop->events->released(connection);
            }
        } else if (!connection->send_pending && !connection->broken && connection_unsent(connection) > 0) {
            loop->operations->send(connection);
        }
    }
}

void loop_submit(struct loop *loop)
{
    loop->operations->submit(loop);
}

void loop_trim(struct loop *loop)
{
    if (loop->operations->trim)
        loop->operations->trim(loop);
}

void loop_limit_buffers(struct loop *loop, size_t bytes)
{
    if (loop->operations->limit_buffers)
        loop->operations->limit_buffers(loop, bytes);
}

void loop_wait(struct loop *loop, bool block)
{
    loop->operations->wait(loop, block);
}

bool loop_poll(struct loop *loop)
{
    return loop->operations->poll(loop);
}

unsigned loop_dispatch(struct loop *loop)
{
    return loop->operations->dispatch(loop);
}

/* A timer that is set now and then is cheaper than a timeout on every wait. */
void loop_set_alarm(struct loop *loop, int64_t at_us)
{
    if (at_us >= loop->alarm_us)
        return;
    loop->alarm_us = at_us;
    struct itimerspec alarm = {.it_value = {at_us / 1000000, at_us % 1000000 * 1000 + 1}};
    CHECK(timerfd_settime(loop->alarm_fd, TFD_TIMER_ABSTIME, &alarm, nullptr) == 0);
}

void loop_wake(struct loop *loop)
{
    eventfd_write(loop->wake_fd, 1);
}

/* Both descriptors are watched for edges, so neither needs to be read. */
void loop_on_signal(struct loop *loop, int fd)
{
    if (fd == loop->alarm_fd)
        loop->alarm_us = INT64_MAX;
}

static void take_input(struct connection *connection, struct slice bytes)
{
    connection_received(connection, bytes);
    connection->loop->events->readable(connection, bytes.len);
}

[[gnu::noinline]] static void take_sealed_input(struct connection *connection, struct slice bytes)
{
    struct tls *tls = connection->tls;
    if (connection->input_ended)
        return;
    tls_feed(tls, bytes);
    for (size_t len = 1; len > 0;) {
        char plain[TLS_RECORD_BYTES];
        bool was_established = tls->established;
        len = tls_read(tls, plain);
        if (tls->established && !was_established)
            connection->loop->events->secured(connection);
        if (len > 0)
            take_input(connection, (struct slice){plain, len});
    }
    connection_count_tls(connection);
    if (tls->sealed.len > 0)
        loop_queue_output(connection);
    if (tls->failure)
        log_write(LOG_VERBOSE, "TLS failed on a client's connection: %s", tls->failure);
    if (tls->failure || tls_peer_has_closed(tls))
        loop_on_end(connection, tls->failure != nullptr);
}

void loop_on_input(struct connection *connection, struct slice bytes)
{
    if (unlikely(connection->closing))
        return;
    if (unlikely(connection->tls))
        take_sealed_input(connection, bytes);
    else
        take_input(connection, bytes);
}

ssize_t loop_read_directly(struct connection *connection)
{
    ssize_t len = connection_read(connection);
    if (len > 0)
        connection->loop->events->readable(connection, (size_t)len);
    return len;
}

void loop_on_end(struct connection *connection, bool broken)
{
    if (connection->closing)
        return;
    connection->input_ended = true;
    connection->broken |= broken;
    connection->loop->events->readable(connection, 0);
}

void loop_on_sent(struct connection *connection, size_t len)
{
    connection_sent(connection, len);
    if (likely(!connection->closing))
        connection->loop->events->written(connection, len);
}
