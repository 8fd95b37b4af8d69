/* maxmemory: one budget for all shards.
 *
 * A home that finds the server over the limit runs a "round" before it takes more commands: batches of
 * chores, each of which evicts from one shard, whichever has the best victims. So eviction is an entry in the
 * order like any write, needs no joint, and runs on many shards at once. The round ends when there is room,
 * when nothing is left to evict, when deleted data has yet to be freed, or when its time is up; the commands
 * are then refused only in the second case. Near the limit batches are small, which bounds how far they can
 * pass it. */
#pragma once

#include "server/pipeline/home.h"

/* The bytes that count against maxmemory: all that are used, but for those of exempt.h. */
size_t eviction_counted_bytes(void);

/* Has a round considered in this turn, even if no client has a command. */
void eviction_begin_turn(const struct home *home);

/* Call before filling a batch. Returns true after adding chores that must run before any more commands. */
bool eviction_add_chores(struct batch *batch);

/* Decides whether the batch's commands are out of memory, and how much input it may take. It may add
 * chores for urgent defragmentation. */
void eviction_limit_batch(struct batch *batch);

/* Call when the batch is full: the next round frees at least what it can have added. */
void eviction_note_input(const struct batch *batch);

/* Whether the home should take another turn at once, to go on evicting. */
bool eviction_is_unfinished(const struct home *home);

/* After a change of the limit or the policy. Only while frozen. */
void eviction_reconsider(void);
