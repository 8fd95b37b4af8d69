/* One connection to a loopback port, plain or TLS, that never blocks once open. Exits on any failure. */
#pragma once

#include <openssl/types.h>
#include <stddef.h>

struct wire {
    int fd;
    SSL *tls;
};

/* `tls` is NULL for a plain connection. The server's certificate is not checked. */
struct wire wire_open(int port, SSL_CTX *tls);
void wire_close(struct wire wire);

/* Both return the bytes moved, which may be none. */
size_t wire_send(struct wire wire, const char *bytes, size_t length);
size_t wire_receive(struct wire wire, char *bytes, size_t room);
