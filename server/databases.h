/* The numbered databases, each spread over all shards. For handlers that work on a whole database, and so
 * are CMD_SOLO. */
#pragma once

#include "server/call.h"
#include "storage/keyspace.h"

/* Set once, before any thread starts. */
extern unsigned shard_count;
extern int database_count;

void databases_setup(unsigned shards, int databases);

/* The caller must hold the shard. Change its entries only through call.h. */
struct keyspace *database_share(unsigned shard, int db);

/* Keys on all shards, expired ones included until they are removed. */
size_t database_size(int db);

/* Empties one database, or all if `db` is negative, and reports that as call_changed() would. */
void database_flush(struct call *call, int db, bool in_background);

/* Puts keyspaces[shard * database_count + db] in the place of each share, and frees the old keys in the
 * background. Watchers, waiters and tracking clients are told, unless `call` is nullptr because nobody is
 * being served yet. Nothing is journaled. */
void databases_replace(struct call *call, struct keyspace *const *keyspaces);

/* Exchanges two databases, and reports that as call_changed() would. */
void database_swap(struct call *call, int first, int second);
