/* Closes the clients with the largest buffers: when all buffers together pass maxmemory-clients, or when they
 * carry the server past memory-ceiling. */
#pragma once

#include "server/client.h"
#include "server/pipeline/batch.h"

/* Brings the total up to date with the client's buffers. The caller holds the lock of the client's home. */
void client_eviction_recount(struct client *client);

static inline void client_eviction_note(struct client *client)
{
    if (unlikely(config.maxmemory_clients))
        client_eviction_recount(client);
}

/* If either is passed, adds a frozen chore that closes clients, and returns true. */
bool client_eviction_add_chore(struct batch *batch);

/* The setting's functions. */
const char *client_eviction_parse(struct slice text);
void client_eviction_format(struct buffer *text);
const char *client_eviction_apply(void);
