/* What the stream commands share: reading ids, finding groups, writing entries, and journaling deliveries.
 * A function that returns false or nullptr has put Redis's error in the reply, unless it says otherwise. */
#pragma once

#include "server/args.h"
#include "storage/types/stream/group.h"
#include "storage/types/stream/trim.h"

#define ERR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

/* Ids. */

/* "<ms>-<seq>" or "<ms>". */
bool stream_arg_id(struct call *call, struct slice text, struct stream_id *id);

/* Also "-" and "+". */
bool stream_arg_id_or_end(struct call *call, struct slice text, struct stream_id *id);

/* The ends of a range, which "(" makes exclusive. Both give inclusive ids. */
bool stream_arg_start(struct call *call, struct slice text, struct stream_id *id);
bool stream_arg_end(struct call *call, struct slice text, struct stream_id *id);

/* A run of id arguments, all of which are checked before the first is used. */
struct id_list {
    const struct slice *texts;
    size_t count;
    struct stream_id first; /* Kept from the check, since most lists have just one. */
};

bool id_list_check(struct call *call, struct id_list *list);
struct stream_id id_list_at(const struct id_list *list, size_t index);

/* Reads KEEPREF, DELREF or ACKED. Writes no error. */
bool stream_parse_references(struct slice text, enum stream_references *references);

/* Keys, groups and consumers. */

/* As call_write_as(), but counts a hit or a miss: Redis takes most work on groups for reading. */
enum key_state stream_write_counted(struct call *call, struct slice key, struct entry *entry);

/* Whether a lookup with this outcome found the stream. */
bool stream_require_key(struct call *call, enum key_state state);

/* The group named by argv[2], given the outcome of looking up the key in argv[1]. */
struct stream_group *stream_require_group(struct call *call, enum key_state state, const struct entry *entry);

/* For XGROUP and XINFO, whose key and group are argv[2] and argv[3]. */
struct stream_group *stream_require_subcommand_group(struct call *call, struct stream *stream);

/* Creates a consumer and reports that. */
struct stream_consumer *stream_create_consumer(struct call *call, struct slice key,
                                               struct stream_group *group, struct slice name);

/* Finds or creates the consumer, and notes that it was seen. */
struct stream_consumer *stream_visit_consumer(struct call *call, struct slice key, struct stream_group *group,
                                              struct slice name);

/* Replies. */

void reply_stream_id(struct reply *reply, struct stream_id id);

/* The id and the fields, as two items. */
void reply_stream_entry_items(struct reply *reply, struct stream_entry entry);

static inline void reply_stream_entry(struct reply *reply, struct stream_entry entry)
{
    reply_array(reply, 2);
    reply_stream_entry_items(reply, entry);
}

/* An array of up to `limit` entries from `start` up to `end`. */
void reply_stream_range(struct reply *reply, const struct stream *stream, struct stream_id start,
                        struct stream_id end, uint64_t limit);

/* Deliveries. */

/* Never negative, although the clock may have been set back. */
static inline int64_t stream_ms_since(const struct call *call, int64_t then_ms)
{
    return call->now_ms > then_ms ? call->now_ms - then_ms : 0;
}

/* The count after one more delivery. It stops at the value with which XNACK FATAL marks an entry. */
static inline int64_t stream_one_more_delivery(int64_t deliveries)
{
    return deliveries < INT64_MAX ? deliveries + 1 : deliveries;
}

/* Journals the state of an owned pending entry, as an XCLAIM. */
void stream_journal_pending(struct call *call, struct slice key, const struct stream_group *group,
                            const struct stream_pending *pending);

/* Journals how far the group has read, as an XGROUP SETID. */
void stream_journal_progress(struct call *call, struct slice key, const struct stream_group *group);
