/* WAIT, and WAITAOF with both its local and its replica half.
 *
 * Such a client has a waiter with no keys. Its home judges it as soon as its batch is back, when the journal
 * has its writes, and again whenever a replica or the append-only file has moved on. */
#pragma once

#include "server/client.h"

/* For the home, with its lock held and no batch in the order. */
void wait_begin(struct client *client);
void waits_serve(struct home *home);

/* After a replica has confirmed more. Any thread may call it. */
void waits_recheck(void);
