/* The shards' side of a snapshot; snapshot.h says how it works. The caller holds the shard concerned. */
#pragma once

#include "server/persistence/snapshot.h"
#include "storage/keyspace.h"

[[gnu::noinline]] void snapshot_save_entry(const struct entry *entry);

/* Call before a stored entry changes or goes. */
static inline void snapshot_before_change(const struct entry *entry)
{
    if (unlikely((entry_flags(entry) & ENTRY_MARK) != entry->keyspace->mark))
        snapshot_save_entry(entry);
}

/* Defragmentation may move unsaved records and boxes, except while this is true: a large value is then half
 * saved. Steps end that, however slow the sink is. */
bool snapshot_pins_records(unsigned shard);

/* For a keyspace that leaves its database. Returns true if the snapshot still needs it, and will free it. */
bool snapshot_adopt(struct keyspace *keyspace);

/* Does a slice of the shard's walk, if there is one. */
void snapshot_step(unsigned shard);

/* Whether a step would get on now. Any thread may ask. */
bool snapshot_wants_step(unsigned shard);

/* Whether data that has been deleted or flushed is in memory only because it has yet to be saved. Any thread
 * may ask. While that is so, the second does a slice of saving it, however slow the sink is. */
bool snapshot_holds_deleted(unsigned shard);
void snapshot_step_deleted(unsigned shard);
