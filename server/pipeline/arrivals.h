/* How a new connection gets a home, and is let in or turned away. */
#pragma once

#include "server/client.h"
#include "server/pipeline/home.h"

/* On the acceptor's thread: gives the socket to the home with the fewest clients. */
void homes_accept(int fd, bool uses_tls);

/* The same in two steps, on any thread, for an internal client. */
struct client *homes_new_client(int fd);
void homes_hand_over(struct client *client);

/* These two need the home's lock. The second is for the end of a TLS handshake. */
void home_welcome_arrivals(struct home *home);
void home_welcome_secured(struct client *client);
