/* Listening sockets: those of one port on each of its addresses, or one Unix socket. They do not block. */
#pragma once

enum { LISTENERS_MAX = 32 };

/* A zeroed set listens nowhere. */
struct listeners {
    int fds[LISTENERS_MAX];
    int count;
    char *unix_path;
};

/* `addresses` is a `bind` setting: hosts separated by spaces, with * and ::* for all of IPv4 and IPv6, and a
 * leading - for one that may be unavailable. Both log the reason for a failure; close the set even then. */
bool listeners_open_tcp(struct listeners *listeners, const char *addresses, int port, int backlog);
bool listeners_open_unix(struct listeners *listeners, const char *path, unsigned permissions, int backlog);

void listeners_close(struct listeners *listeners);

/* Has the kernel probe the silent peer of an accepted socket. Does nothing to a Unix socket. */
void socket_keep_alive(int fd, int idle_seconds);
