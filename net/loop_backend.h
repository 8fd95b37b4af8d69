/* What loop.c and its backends share. */
#pragma once

#include "net/loop.h"

enum { SEND_VECTORS_MAX = 256 };

/* A backend's own struct starts with this one. */
struct loop {
    const struct loop_operations *operations;
    const struct loop_events *events;
    struct connection *to_flush;
    struct connection **to_flush_end;
    int wake_fd;
    int alarm_fd;
    int64_t alarm_us; /* INT64_MAX when it is not set. */
};

struct loop_operations {
    size_t size;
    /* Also starts watching `wake_fd` and `alarm_fd`. Returns false with errno set. */
    bool (*open)(struct loop *loop);
    void (*close)(struct loop *loop);
    void (*start_receiving)(struct connection *connection);
    /* Called when there is output and no send is pending. */
    void (*send)(struct connection *connection);
    /* Lets go of a closing connection. Returns false if it must be asked again, after a later event. */
    bool (*forget)(struct connection *connection);
    void (*submit)(struct loop *loop);
    void (*wait)(struct loop *loop, bool block);
    bool (*poll)(struct loop *loop);
    unsigned (*dispatch)(struct loop *loop);
    void (*limit_buffers)(struct loop *loop, size_t bytes); /* Optional. */
    void (*trim)(struct loop *loop);                        /* Optional. */
};

extern const struct loop_operations uring_operations;
extern const struct loop_operations epoll_operations;

/* For backends to report what happened. */
void loop_on_signal(struct loop *loop, int fd); /* `wake_fd` or `alarm_fd` is readable. */
void loop_on_input(struct connection *connection, struct slice bytes);
void loop_on_end(struct connection *connection, bool broken);
void loop_on_sent(struct connection *connection, size_t len);

/* Reads from a readable socket into the connection's own buffer, and reports the input. Returns as recv(). */
ssize_t loop_read_directly(struct connection *connection);
