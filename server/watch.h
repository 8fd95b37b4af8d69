/* WATCH. A watcher is the set of keys that one client watches for one transaction. It does not point back at
 * its client, so the client can let go of it at once and leave the clearing up to a later task. */
#pragma once

#include <stdatomic.h>

#include "server/share.h"

struct watcher {
    struct watch *first;
    size_t key_count;
    shard_set shards;
    atomic_bool broken; /* Shards may set it at the same time; EXEC reads it holding them all. */
    struct watcher *next_dropped;
};

/* Makes the watcher if `*watcher` is nullptr. */
void watch_add(struct call *call, struct watcher **watcher, struct slice key);

/* Both need the watcher's shards. */
bool watch_is_intact(struct call *call, const struct watcher *watcher);
void watch_free(struct watcher *watcher);

void watch_key_changed(struct share *share, struct slice key);

/* Breaks the watches on keys that are alive in the share's keyspace or in `incoming`. */
void watch_keyspace_replaced(struct share *share, struct keyspace *incoming, int64_t now_ms);
