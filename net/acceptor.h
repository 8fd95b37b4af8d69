/* The listening sockets, and the loop that accepts connections from them. Used by one thread. */
#pragma once

#include <stdbool.h>

enum { LISTENERS_MAX = 40 };

/* A zeroed acceptor listens nowhere. */
struct acceptor {
    int fds[LISTENERS_MAX];
    int count;
    char *unix_path;
};

/* `addresses` is a `bind` setting: hosts separated by spaces, with * and ::* for all of IPv4 and IPv6, and a
 * leading - for one that may be unavailable. Both log the reason for a failure. */
bool acceptor_listen_tcp(struct acceptor *acceptor, const char *addresses, int port, int backlog);
bool acceptor_listen_unix(struct acceptor *acceptor, const char *path, unsigned permissions, int backlog);

/* Hands each new socket, which does not block, to `accepted`. Returns when `stop_fd` is readable. */
void acceptor_run(struct acceptor *acceptor, int stop_fd, void (*accepted)(int fd));

void acceptor_close(struct acceptor *acceptor);

/* Has the kernel probe a silent peer. Does nothing to a Unix socket. */
void socket_keep_alive(int fd, int idle_seconds);
