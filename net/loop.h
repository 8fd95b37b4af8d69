/* A thread's event loop, on io_uring or epoll. Only loop_wake() may be called from another thread.
 *
 * A turn is loop_wait(), loop_dispatch(), the caller's own work, and loop_flush(). Waiting touches no
 * connection, so the caller need not hold whatever guards them. */
#pragma once

#include "net/connection.h"

enum loop_backend { LOOP_IO_URING, LOOP_EPOLL };

struct loop_events {
    /* More input has come, or the input has ended, or the connection has broken. */
    void (*readable)(struct connection *connection, size_t len);
    /* The kernel has taken `len` more bytes of output. */
    void (*written)(struct connection *connection, size_t len);
    /* After loop_close(): the loop is done with the connection, and has freed its buffers. */
    void (*released)(struct connection *connection);
    /* The TLS handshake has succeeded. No input has been reported before. */
    void (*secured)(struct connection *connection);
};

/* Call it on the thread that will use the loop. Returns nullptr, with errno set, if the kernel refuses. */
struct loop *loop_new(enum loop_backend backend, const struct loop_events *events);

/* All connections must have been released. */
void loop_free(struct loop *loop);

/* Takes over the connection's `fd`, which must not block. */
void loop_add(struct loop *loop, struct connection *connection);

/* Drops any output that is left, and closes the socket. */
void loop_close(struct connection *connection);

/* Has the connection's output sent by the next loop_flush(). */
void loop_queue_output(struct connection *connection);

/* Starts sending what is queued. It may leave only with the next loop_wait() or loop_submit(). */
void loop_flush(struct loop *loop);
void loop_submit(struct loop *loop);

/* Call a few times a second: a loop that has gone quiet gives back the memory of its receive buffers. */
void loop_trim(struct loop *loop);

/* Uses about this much of receive buffers, or the least that works. Much input then takes more turns. */
void loop_limit_buffers(struct loop *loop, size_t bytes);

/* Gathers events. If `block`, waits for one, for the alarm or for loop_wake(). */
void loop_wait(struct loop *loop, bool block);

/* For calling in a tight loop: gathers events at the least cost, and returns whether there are any. */
bool loop_poll(struct loop *loop);

/* Handles the gathered events. Returns how many of them brought input. */
unsigned loop_dispatch(struct loop *loop);

/* Makes sure that waiting ends by this time on the steady clock. It may end earlier. */
void loop_set_alarm(struct loop *loop, int64_t at_us);

void loop_wake(struct loop *loop);
