/* The shards' side of a snapshot; snapshot.h says how it works. The caller holds the shard concerned. */
#pragma once

#include "server/persistence/snapshot.h"
#include "storage/keyspace.h"

void snapshot_save_entry(const struct entry *entry) __attribute__((noinline));

/* Call before a stored entry changes, moves or goes. */
static inline void snapshot_before_change(const struct entry *entry)
{
    if (unlikely((entry_flags(entry) & ENTRY_MARK) != entry->keyspace->mark))
        snapshot_save_entry(entry);
}

/* While this is true, the shard's records and boxes must move only after the call above. */
bool snapshot_is_saving(unsigned shard);

/* For a keyspace that leaves its database. Returns true if the snapshot still needs it, and will free it. */
bool snapshot_adopt(struct keyspace *keyspace);

/* Does a slice of the shard's walk, if there is one. */
void snapshot_step(unsigned shard);

/* Whether a step would get on now. Any thread may ask. */
bool snapshot_wants_step(unsigned shard);
