/* The socket to the primary, for the link's thread. Every step gives up after `timeout_seconds` without
 * progress, or as soon as the wire is cancelled. After a failure `problem` says why. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "storage/base/buffer.h"

struct wire {
    /* Set by the user. Whoever cancels, or has other news, writes to the eventfd afterwards. */
    int wake_fd;
    const atomic_bool *cancelled;
    const _Atomic int64_t *timeout_seconds;

    int fd;
    struct tls_socket *tls; /* Or nullptr. */
    bool is_drained;        /* The last read left nothing behind, so the next one polls first. */
    struct buffer unread;   /* Received ahead. It comes before what is in the socket. */
    int64_t last_input_us;
    char problem[256];
};

/* `source` is a local address to bind to, or empty. Call wire_close() whatever this returns. */
bool wire_connect(struct wire *wire, const char *host, int port, const char *source, bool with_tls);
void wire_close(struct wire *wire);

/* Records the problem, and returns false. */
[[gnu::format(printf, 2, 3)]]
bool wire_fail(struct wire *wire, const char *format, ...);

bool wire_write(struct wire *wire, struct slice bytes);

/* Sends a command. The list ends with nullptr. */
bool wire_send(struct wire *wire, const char *const *words);

/* Returns how many bytes it read, or -1. The first returns 0 if it was woken, or if there are none within
 * `wait_ms`; the second waits for some. */
ssize_t wire_poll(struct wire *wire, char *to, size_t len, int wait_ms);
ssize_t wire_read(struct wire *wire, char *to, size_t len);

/* Puts bytes back, to be read first. */
void wire_unread(struct wire *wire, struct slice bytes);

enum { WIRE_LINE_MAX = 512 };

/* Reads the next line that is not empty, without its end. */
bool wire_read_line(struct wire *wire, char line[WIRE_LINE_MAX]);
