/* The loop that accepts the process's connections. One thread runs it, and any thread may change where it
 * listens meanwhile. */
#pragma once

#include "net/listeners.h"

enum entrance { ENTRANCE_TCP, ENTRANCE_TLS, ENTRANCE_UNIX, ENTRANCE_COUNT };

/* Takes the sockets over, and closes those that the entrance had. Their ports are free once it returns. */
void acceptor_replace(enum entrance entrance, struct listeners listeners);

/* Hands each new socket, which does not block, to `accepted`. Returns when `stop_fd` is readable. */
void acceptor_run(int stop_fd, void (*accepted)(int fd, bool uses_tls));
