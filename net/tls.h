/* One TLS session, as a filter between bytes in memory. It knows no sockets, so both backends share it:
 *
 *     socket -> tls_feed()        tls_read()  -> connection's input
 *     socket <- `sealed`          tls_write() <- connection's output
 *
 * To accept TLS on a connection of a loop, set its `tls` before loop_add(). For an outgoing connection see
 * tls_socket.h. One thread at a time may use a session. */
#pragma once

#include "net/connection.h"
#include "net/tls_context.h"

/* The most plain bytes in one record. */
enum { TLS_RECORD_BYTES = 16384 };

struct tls {
    struct ssl_st *session;
    struct slice fed;
    struct buffer sealed; /* For the peer. Reading may add to it too. */
    bool established;
    const char *failure; /* nullptr unless the session has failed. */

    /* The connection's output while it is being encrypted, a part at a time. */
    struct output plain;
    struct output_position plain_done;
};

struct tls *tls_new(void);
void tls_free(struct tls *tls);

/* `bytes` must last until tls_read() has returned zero. */
static inline void tls_feed(struct tls *tls, struct slice bytes)
{
    tls->fed = bytes;
}

/* Advances the handshake, and decrypts. Returns zero when all that was fed is used up, or nothing more will
 * come: then `failure` is set, or tls_peer_has_closed(). */
size_t tls_read(struct tls *tls, char plain[TLS_RECORD_BYTES]);
bool tls_peer_has_closed(const struct tls *tls);

/* Only once the session is established. After a failure the bytes are dropped. */
void tls_write(struct tls *tls, struct slice plain);

/* Seals the alert that tells the peer that nothing was cut off. */
void tls_close(struct tls *tls);

/* Appends the common name in the peer's verified certificate. Returns false if there is none. */
bool tls_peer_name(const struct tls *tls, struct buffer *name);
