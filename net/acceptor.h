/* The listening sockets, and the loop that accepts connections from them. Used by one thread. */
#pragma once

#include <stdbool.h>

enum { LISTENERS_MAX = 64 };

/* A zeroed acceptor listens nowhere. */
struct acceptor {
    int fds[LISTENERS_MAX];
    bool uses_tls[LISTENERS_MAX];
    int count;
    char *unix_path;
};

/* `addresses` is a `bind` setting: hosts separated by spaces, with * and ::* for all of IPv4 and IPv6, and a
 * leading - for one that may be unavailable. All log the reason for a failure. */
bool acceptor_listen_tcp(struct acceptor *acceptor, const char *addresses, int port, int backlog);
bool acceptor_listen_tls(struct acceptor *acceptor, const char *addresses, int port, int backlog);
bool acceptor_listen_unix(struct acceptor *acceptor, const char *path, unsigned permissions, int backlog);

/* Hands each new socket, which does not block, to `accepted`. Returns when `stop_fd` is readable. */
void acceptor_run(struct acceptor *acceptor, int stop_fd, void (*accepted)(int fd, bool uses_tls));

void acceptor_close(struct acceptor *acceptor);

/* Has the kernel probe a silent peer. Does nothing to a Unix socket. */
void socket_keep_alive(int fd, int idle_seconds);
