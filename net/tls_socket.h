/* TLS on an outgoing socket that one thread reads and writes itself, outside any loop, as a replica does when
 * `config.tls.replication` is set. The calls stand in for recv() and send(), and the first of them does the
 * handshake. The socket may block, have timeouts, or not block.
 *
 * Both return -1 with errno set. After EAGAIN, poll for tls_socket_events() and repeat the call with the same
 * bytes. Poll only after EAGAIN, since decrypted bytes may be waiting. EPROTO means that TLS failed, and the
 * reason has been logged. */
#pragma once

#include <sys/types.h>

struct tls_socket;

/* `fd` is connected, and stays the caller's to close. */
struct tls_socket *tls_socket_new(int fd);
void tls_socket_free(struct tls_socket *socket);

/* Returns zero when the peer has closed. */
ssize_t tls_socket_receive(struct tls_socket *socket, void *bytes, size_t capacity);
ssize_t tls_socket_send(struct tls_socket *socket, const void *bytes, size_t len);

/* POLLIN or POLLOUT. */
short tls_socket_events(const struct tls_socket *socket);
