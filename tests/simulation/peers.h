/* Connections in memory. This stands in for the epoll backend, and moves bytes in pieces of random size. */
#pragma once

#include "net/connection.h"
#include "storage/base/slice.h"

enum { PEERS_MAX = 34 };

/* The client's end of a connection. Peer n has client id n + 1. */
struct peer {
    struct connection *connection; /* nullptr unless the server has it open. */
    struct buffer sent;
    size_t arrived_bytes; /* How much of `sent` the server has read. */
    struct buffer received;
    enum peer_state { PEER_OPEN, PEER_HALF_CLOSED, PEER_RESET } state;
};

extern struct peer peers[PEERS_MAX];

/* Connects the first `count` peers. If `choppy`, reads and writes are often partial. */
void peers_connect(unsigned count, bool choppy);

/* Whether a loop has an alarm set for that time or earlier. */
bool peers_alarm_rings_by(const struct loop *loop, int64_t at_us);
