/* A stream's consumer groups: how far each has read, its consumers, and the entries that it has delivered
 * and that are still pending. A pending entry is in up to three trees:
 *
 *     group->pending      by id, with all that is known of the delivery
 *     consumer->pending   by id, unless it has been released (XNACK) and has no owner
 *     group->by_age       in the order in which XREADGROUP CLAIM takes them; built when first needed */
#pragma once

#include "storage/types/stream/stream.h"

/* For a count of entries read, or a lag, that deletions have made unknowable. */
enum { STREAM_UNKNOWN = -1 };

struct stream_consumer {
    record_id name_id; /* In the group's map, whose records move in defragmentation but keep their ids. */
    int64_t seen_ms;   /* When it last tried to read or claim. */
    int64_t active_ms; /* When it last got something, or -1. */
    struct id_tree pending; /* Of struct stream_id. */
};

struct stream_pending {
    struct stream_id id;
    struct stream_consumer *owner; /* nullptr once released. */
    int64_t delivered_ms;          /* Zero once released. */
    int64_t deliveries;
    uint64_t turn; /* Orders the deliveries of one millisecond, and the releases. */
};

struct stream_group {
    struct slice name;        /* Its own copy, which follows it in memory. */
    struct stream_id last_id; /* The last delivered. */
    int64_t entries_read;
    struct id_tree pending; /* Of struct stream_pending. */
    struct id_tree by_age;
    uint64_t turns;
    size_t released_count;
    struct map consumers; /* Of struct stream_consumer. */
    struct stream_consumer *recent_consumer;
    record_id release_cursor;
    bool has_by_age;
    struct tally tally;     /* Of all that the group holds. */
    size_t consumers_bytes; /* The share of that map. */
};

/* Groups and consumers. A find gives nullptr for an unknown name; an add needs one. */

struct stream_group *stream_group_find(struct stream *stream, struct slice name);
struct stream_group *stream_group_add(struct stream *stream, struct slice name, struct stream_id last_id,
                                      int64_t entries_read);
void stream_group_remove(struct stream *stream, struct stream_group *group);

struct stream_consumer *stream_consumer_find(struct stream_group *group, struct slice name);
struct stream_consumer *stream_consumer_add(struct stream_group *group, struct slice name, int64_t now_ms);
/* Its pending entries go with it. */
void stream_consumer_remove(struct stream_group *group, struct stream_consumer *consumer);

/* Empty for nullptr, the owner of released entries. */
static inline struct slice stream_consumer_name(const struct stream_group *group,
                                                const struct stream_consumer *consumer)
{
    const struct table *names = &group->consumers.table;
    return consumer ? table_key(names, table_get(names, consumer->name_id)) : SLICE("");
}

/* Progress. */

/* Notes that the group has been given the entry `id`, the next after its last. */
void stream_group_advance(const struct stream *stream, struct stream_group *group, struct stream_id id);

/* How many entries the group has yet to read. Returns false if that is unknown. */
bool stream_group_lag(const struct stream *stream, const struct stream_group *group, int64_t *lag);

/* Pending entries. A pointer to one is valid until its group gains or loses another. */

/* Makes the entry pending with this owner, whether or not it was pending before. A nullptr owner releases it,
 * with a time of zero. The count of deliveries is the caller's to set; a new entry has none. */
struct stream_pending *stream_pending_assign(struct stream_group *group, struct stream_id id,
                                             struct stream_consumer *owner, int64_t delivered_ms);

/* The same for an entry that is pending already. Walks of group->pending stay valid, and so do those of its
 * owner's tree if that stays the same. */
void stream_pending_reassign(struct stream_group *group, struct stream_pending *pending,
                             struct stream_consumer *owner, int64_t delivered_ms);

/* Finds an entry that is pending, without a search if it follows the one before. `walk` starts zeroed. */
struct stream_pending *stream_pending_near(const struct stream_group *group, struct id_walk *walk,
                                           struct stream_id id);

/* Returns false if the entry was not pending. */
bool stream_pending_remove(struct stream_group *group, struct stream_id id);

/* Walks the pending entries: the released ones in the order of release, then the rest, longest idle first.
 * Start with `place` at STREAM_ID_MIN. Returns nullptr at the end. The group may change between calls. */
struct stream_pending *stream_pending_next_by_age(struct stream_group *group, struct stream_id *place);

/* All groups at once. */

/* The highest id that every group has read. */
struct stream_id stream_read_by_all(const struct stream *stream);

/* Whether some group has yet to read or acknowledge the entry. */
bool stream_is_referenced(struct stream *stream, struct stream_id id);

/* Takes the entry out of every pending list. Returns false if it was in none. */
bool stream_delete_references(struct stream *stream, struct stream_id id);

/* For the stream's value_ops. */

void stream_group_copy(struct stream *to, const struct stream_group *group);
bool stream_group_release(void *box, unsigned form, size_t *budget);
