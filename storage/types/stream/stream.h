/* The stream: a chain of packed blocks with an index for seeking, and the counters that Redis keeps with it.
 * Its consumer groups are in group.h, trimming in trim.h, and the record of repeated XADDs in idempotency.h.
 *
 * A stream is always boxed, and may be empty. To save one, walk its blocks from `head`, or its entries with a
 * cursor. To load one, call stream_create() on a detached entry, append, and then set the counters. */
#pragma once

#include "storage/entry.h"
#include "storage/map.h"
#include "storage/types/stream/block.h"
#include "storage/types/stream/id_tree.h"
#include "storage/types/stream/idempotency.h"

struct stream {
    struct stream_block *head, *tail;
    uint64_t length;
    uint64_t entries_added;   /* Ever. */
    struct stream_id last_id; /* The highest ever added, or what XSETID said. */

    struct stream_id first_id;       /* Of the first entry, or 0-0. */
    struct stream_id max_deleted_id; /* Trimming does not count. */
    struct tally of_blocks;          /* And of their index. */
    struct tally of_groups;
    struct guard *guard;
    struct id_tree index; /* Finds blocks by their base ids. */
    struct map groups;    /* Of struct stream_group. */
    struct stream_group *recent_group;
    record_id release_cursor;
    record_id referrer_cursor; /* Where in `groups` stream_is_referenced() looks first. */

    /* When a reader that waits for pending entries to become idle should look again, or NO_DEADLINE. */
    int64_t claim_wake_ms;
    struct idempotency idempotency;
};

/* Puts a new stream into an entry whose value is empty. */
struct stream *stream_create(struct entry *entry);

static inline struct stream *stream_of(const struct entry *entry)
{
    return entry_box(entry);
}

/* `id` must be above every id in the stream, and the fields no longer than STREAM_BLOCK_BYTES_MAX. */
void stream_append(struct stream *stream, struct stream_id id, const struct stream_fields *fields);

/* `id` must not be below the last entry's. */
void stream_set_last_id(struct stream *stream, struct stream_id id);

/* Returns false if there is no such entry. */
bool stream_delete(struct stream *stream, struct stream_id id);

bool stream_contains(const struct stream *stream, struct stream_id id);

/* The stream must not be empty. */
struct stream_entry stream_last_entry(const struct stream *stream);

/* A place between two entries, valid until the stream's entries change. */
struct stream_cursor {
    struct stream_block *block; /* nullptr if there is nothing further. */
    uint32_t index;
};

/* The place before the first entry that is not below `id`, and that after the last which is not above it. */
struct stream_cursor stream_seek(const struct stream *stream, struct stream_id id);
struct stream_cursor stream_seek_past(const struct stream *stream, struct stream_id id);

static inline bool stream_next(struct stream_cursor *cursor, struct stream_entry *entry)
{
    while (cursor->block) {
        if (cursor->index == cursor->block->count) {
            *cursor = (struct stream_cursor){cursor->block->next, 0};
        } else if (!stream_block_is_deleted(cursor->block, cursor->index++)) {
            *entry = stream_block_entry(cursor->block, cursor->index - 1);
            return true;
        }
    }
    return false;
}

bool stream_previous(struct stream_cursor *cursor, struct stream_entry *entry);

/* Finds an entry and leaves the cursor after it, where the next id is then found without a search. The cursor
 * may start zeroed. */
bool stream_find_near(const struct stream *stream, struct stream_cursor *cursor, struct stream_id id,
                      struct stream_entry *entry);

static inline bool stream_find(const struct stream *stream, struct stream_id id, struct stream_entry *entry)
{
    return stream_find_near(stream, &(struct stream_cursor){}, id, entry);
}

/* For the other parts of the type. */

struct stream *stream_new(void);

/* Links a block after the last. The length is left to the caller. */
void stream_add_block(struct stream *stream, struct stream_block *block);

/* Frees a block with whatever entries are left in it. */
void stream_remove_block(struct stream *stream, struct stream_block *block);

/* As id_tree_relocate(), for the blocks and their index. */
bool stream_relocate_blocks(struct stream *stream, struct defrag *defrag, size_t *place);

/* Call after removing entries. */
void stream_update_first_id(struct stream *stream);
