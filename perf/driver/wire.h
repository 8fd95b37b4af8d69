/* One connection to a loopback port, plain or TLS, that never blocks once open. Exits on any failure. */
#pragma once

#include <openssl/types.h>
#include <stddef.h>

struct wire {
    int fd;
    SSL *tls;
};

/* `tls` is nullptr for a plain connection. The server's certificate is not checked. */
struct wire wire_open(int port, SSL_CTX *tls);
void wire_close(struct wire wire);

/* Both return the bytes moved, which may be none. */
size_t wire_send(struct wire wire, const char *bytes, size_t length);
size_t wire_receive(struct wire wire, char *bytes, size_t room);

/* For a plain connection. After the first, the second also says when the kernel got the last of the bytes, in
 * seconds of CLOCK_REALTIME. The kernel takes a moment to start stamping, and until then `arrived_at` is 0.
 */
void wire_start_stamping(struct wire wire);
size_t wire_receive_stamped(struct wire wire, char *bytes, size_t room, double *arrived_at);
