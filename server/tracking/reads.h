/* The default mode of tracking: each shard notes the ids of the clients that have read each of its keys, in
 * any database, until the key changes. The ids of clients that have left stay until then too. */
#pragma once

#include "server/call.h"

void reads_invalidate(struct call *call, struct slice key);

/* Both need every shard. */
void reads_clear(void);
void reads_count(size_t *keys, size_t *items);
