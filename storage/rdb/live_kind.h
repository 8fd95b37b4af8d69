/* What live.c needs of each kind of collection. */
#pragma once

#include "storage/guard.h"
#include "storage/rdb/live.h"

struct rdb_live {
    struct guard guard; /* First, so that save_part() can find the rest. */
    const struct live_kind *kind;
    void *box;
    enum value_type type;
    unsigned form;
    bool compress;
    rdb_receiver *receiver;
    rdb_orphan_hook *on_orphan;
    void *context;
    size_t unsaved_parts;
};

struct live_kind {
    size_t size; /* Of its own struct, which begins with a struct rdb_live and starts zeroed. */

    /* Appends to the entry's head what comes before the parts, and counts them. */
    void (*start)(struct rdb_live *live, const struct entry *entry, struct buffer *head);

    /* Does nothing for a part that is new, or saved already. */
    void (*save_part)(struct guard *guard, void *part);

    /* Does a bounded amount of work, while there are unsaved parts. Returns its cost, in bytes written. */
    size_t (*save_next)(struct rdb_live *live);

    /* Optional. */
    void (*end)(struct rdb_live *live);
};

extern const struct live_kind live_table_kind, live_list_kind, live_stream_kind;

/* What passing over a part that needs no saving counts as. */
enum { LIVE_PASSING_BYTES = 8 };
