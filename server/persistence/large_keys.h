/* Keeps writers away from a large value that cannot change while a snapshot saves it in slices: a string, a
 * Bloom filter, or a stream with very many pending entries.
 *
 * A write that reaches such a value has to finish saving it on the spot, and the whole shard waits. So its
 * key is "held": a home postpones the clients that want to write to it. A home cannot look at values, so each
 * shard remembers the large keys that it has lately seen written, and a snapshot holds those from its start.
 *
 * Functions that take a shard or an entry need that shard held. */
#pragma once

#include <stdatomic.h>

#include "server/call.h"

enum { LARGE_KEYS_MAX = 8, LARGE_KEY_SAMPLING = 64 };

extern thread_local unsigned large_key_writes;
extern atomic_uint large_keys_held;

[[gnu::noinline]] void large_keys_consider(int db, const struct entry *entry);

/* For each entry that is about to be written. */
static inline void large_keys_sample(const struct call *call, const struct entry *entry)
{
    if (entry_is_boxed(entry) && unlikely(++large_key_writes % LARGE_KEY_SAMPLING == 0))
        large_keys_consider(call->db, entry);
}

/* Finds the entry of one of the shard's LARGE_KEYS_MAX remembered keys, if it is there and still large. */
bool large_keys_find(unsigned shard, unsigned index, struct entry *entry);

/* A shard has LARGE_KEYS_MAX places for held keys. Holding 0 frees the place. */
void large_keys_hold(unsigned shard, unsigned place, uint64_t hash);

/* On any thread: whether the command names a held key. Ask only if `large_keys_held` is not zero. */
bool large_keys_stop(const struct command *command, const struct slice *argv, int argc);
