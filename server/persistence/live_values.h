/* The large collections that a snapshot is saving while commands go on changing them; storage/rdb/live.h says
 * how. Each belongs to the shard of its key. The caller holds the shards concerned. */
#pragma once

#include "storage/keyspace.h"

/* Fixes the entry's present state for the snapshot, under the database `db`. */
void live_values_add(unsigned shard, int db, const struct entry *entry, bool compress);

/* Any thread may ask these. An orphan is a value that has lost its key. */
bool live_values_remain(unsigned shard);
bool live_values_have_orphans(unsigned shard);
bool live_values_hold_keyspaces(unsigned shard); /* See live_values_adopt(). */

/* Saves a slice of an orphan, or else of the oldest. Some must remain. */
void live_values_step(unsigned shard);

/* Call after a value that may have had another key is stored. */
void live_values_follow(const struct entry *entry);

/* For a keyspace that leaves its database, with all shards held. Returns true if it has such a value, and
 * will be freed when that is saved. */
bool live_values_adopt(struct keyspace *keyspace);
