/* The order: one log of batches that every shard follows, which is what makes many shards behave as one.
 *
 * A shard belongs to no thread. Whoever holds it runs its parts, in log order. The thread that published a
 * batch takes each of its shards that is free, runs it up to and including that batch, and lets it go; so
 * without contention nothing is handed over and nobody is woken. A shard that reaches a joint stays there, on
 * loan, and the thread that brings the last one runs the joint and carries on with all of them. Every shard
 * meets the joints in the same order, so the oldest never waits and there is no deadlock.
 *
 * Nothing here blocks, and the clock and wake-ups are handed in: one thread can play all parts in a test. */
#pragma once

#include "shard/plan.h"

struct order_hooks {
    int64_t (*now_ms)(void);

    /* Runs the listed tasks, in turn, on the calling thread, which holds the shards `held`. */
    void (*run)(struct plan *plan, const uint32_t *tasks, uint32_t count, shard_set held);

    /* May fetch what the parts of the shards `held` will need. The plan has no joints. */
    void (*prefetch)(struct plan *plan, shard_set held);

    /* For a finished batch that is `in_order`: called in log order, by one thread at a time. */
    void (*retire)(struct plan *plan);

    /* Gives a finished batch back to its home, after `retire` if that applies. */
    void (*hand_back)(struct plan *plan);

    /* Tells a home that order_advance() may now get further. */
    void (*nudge)(unsigned home);
};

struct order *order_new(const struct order_hooks *hooks);
void order_free(struct order *order);

/* Appends a built plan. A home may have one batch in the order at a time. Returns false, without appending,
 * if the plan's epoch is over: then work out its needs again. */
bool order_publish(struct order *order, struct plan *plan);

/* Runs as much as is possible now of a published batch, and of the work in front of it. Its home must call
 * this after publishing, and after every nudge until the batch is handed back. */
void order_advance(struct order *order, struct plan *plan);

/* After tasks have run on the shards `held`. A batch that may have seen changes which are not yet retired is
 * kept in order, so that it is not handed back before them. */
void order_note_run(struct order *order, struct plan *plan, shard_set held, bool changed);

/* Every batch before this position has been retired and handed back. */
uint64_t order_finished_mark(const struct order *order);

/* Starting a new epoch makes sure that every batch published later was planned later too. */
uint64_t order_epoch(const struct order *order);
void order_start_epoch(struct order *order);
