/* Moving pending entries from one consumer to another. */
#include "server/commands/stream/common.h"

enum {
    AUTOCLAIM_DEFAULT_COUNT = 100,
    AUTOCLAIM_TRIES_PER_ENTRY = 10,
};

struct claim {
    struct call *call;
    struct stream *stream;
    struct stream_group *group;
    struct stream_consumer *consumer;
    struct stream_cursor cursor; /* For stream_find_near(). */

    int64_t min_idle_ms;
    int64_t delivered_ms;
    int64_t deliveries; /* Negative to count on from the entry's own. */
    bool just_ids;
    bool force;
    bool changed;
};

enum claim_outcome { CLAIM_SKIPPED, CLAIM_TAKEN, CLAIM_ENTRY_GONE };

static bool is_too_recent(const struct claim *claim, const struct stream_pending *pending)
{
    return pending->owner && claim->min_idle_ms > 0 &&
           claim->call->now_ms - pending->delivered_ms < claim->min_idle_ms;
}

/* Drops a pending entry that has left the stream. */
static void drop_pending(struct claim *claim, struct stream_id id)
{
    stream_pending_remove(claim->group, id);
    char text[STREAM_ID_TEXT_MAX];
    struct slice effect[] = {SLICE("XACK"), claim->call->argv[1], claim->group->name,
                             stream_id_format(text, id)};
    call_journal(claim->call, effect, COUNT_OF(effect));
    claim->changed = true;
}

/* `pending` is nullptr if the entry is not pending. Writes an item to the reply for CLAIM_TAKEN. */
static enum claim_outcome claim_one(struct claim *claim, struct stream_id id, struct stream_pending *pending)
{
    struct call *call = claim->call;
    struct stream_entry entry;
    if (!stream_find_near(claim->stream, &claim->cursor, id, &entry)) {
        if (pending)
            drop_pending(claim, id);
        return CLAIM_ENTRY_GONE;
    }
    if (pending ? is_too_recent(claim, pending) : !claim->force)
        return CLAIM_SKIPPED;

    int64_t deliveries = pending ? pending->deliveries : 1;
    if (claim->deliveries >= 0)
        deliveries = claim->deliveries;
    else if (!claim->just_ids)
        deliveries = stream_one_more_delivery(deliveries);
    if (pending)
        stream_pending_reassign(claim->group, pending, claim->consumer, claim->delivered_ms);
    else
        pending = stream_pending_assign(claim->group, id, claim->consumer, claim->delivered_ms);
    pending->deliveries = deliveries;
    claim->consumer->active_ms = call->now_ms;
    claim->changed = true;
    stream_journal_pending(call, call->argv[1], claim->group, pending);

    if (claim->just_ids)
        reply_stream_id(call->reply, id);
    else
        reply_stream_entry(call->reply, entry);
    return CLAIM_TAKEN;
}

static bool open_group(struct claim *claim)
{
    struct call *call = claim->call;
    struct entry entry;
    claim->group = stream_require_group(call, stream_write_counted(call, call->argv[1], &entry), &entry);
    if (claim->group)
        claim->stream = stream_of(&entry);
    return claim->group != nullptr;
}

static void report_changes(const struct claim *claim)
{
    if (claim->changed)
        call_changed_unwatched(claim->call, claim->call->argv[1], EVENT_STREAM, nullptr);
}

/* Reads an option of XCLAIM that has a value. */
static bool parse_valued_option(struct claim *claim, int index, struct stream_id *last_id)
{
    struct call *call = claim->call;
    struct slice word = call->argv[index];
    if (index + 1 < call->argc) {
        struct slice value = call->argv[index + 1];
        if (slice_is(word, "idle")) {
            int64_t idle_ms;
            if (!arg_integer(call, value, &idle_ms, "ERR Invalid IDLE option argument for XCLAIM"))
                return false;
            claim->delivered_ms = call->now_ms - (idle_ms > 0 ? idle_ms : 0);
            return true;
        }
        if (slice_is(word, "time"))
            return arg_integer(call, value, &claim->delivered_ms,
                               "ERR Invalid TIME option argument for XCLAIM");
        if (slice_is(word, "retrycount"))
            return arg_integer(call, value, &claim->deliveries,
                               "ERR Invalid RETRYCOUNT option argument for XCLAIM");
        if (slice_is(word, "lastid"))
            return stream_arg_id(call, value, last_id);
    }
    reply_errorf(call->reply, "ERR Unrecognized XCLAIM option '%.*s'", SLICE_ARGS(word));
    return false;
}

static bool parse_claim_options(struct claim *claim, int index, struct stream_id *last_id)
{
    struct call *call = claim->call;
    for (; index < call->argc; index++) {
        if (slice_is(call->argv[index], "force"))
            claim->force = true;
        else if (slice_is(call->argv[index], "justid"))
            claim->just_ids = true;
        else if (!parse_valued_option(claim, index++, last_id))
            return false;
    }
    /* A time that makes no sense is no error, since the client's clock may differ from the server's. */
    if (claim->delivered_ms < 0 || claim->delivered_ms > call->now_ms)
        claim->delivered_ms = call->now_ms;
    return true;
}

static void cmd_xclaim(struct call *call)
{
    enum { FIRST_ID = 5 };
    struct claim claim = {call, .delivered_ms = call->now_ms, .deliveries = -1};
    if (!open_group(&claim) || !arg_integer(call, call->argv[4], &claim.min_idle_ms,
                                            "ERR Invalid min-idle-time argument for XCLAIM"))
        return;

    /* The options start at the first argument that is not an id. */
    int ids_end = FIRST_ID;
    struct stream_id id, last_id = STREAM_ID_MIN;
    while (ids_end < call->argc && stream_id_parse(call->argv[ids_end], 0, &id, nullptr))
        ids_end++;
    if (!parse_claim_options(&claim, ids_end, &last_id))
        return;

    if (stream_id_less(claim.group->last_id, last_id)) {
        claim.group->last_id = last_id;
        claim.changed = true;
        stream_journal_progress(call, call->argv[1], claim.group);
    }
    claim.consumer = stream_visit_consumer(call, call->argv[1], claim.group, call->argv[3]);
    struct output_mark opened = reply_open(call->reply);
    size_t count = 0;
    for (int i = FIRST_ID; i < ids_end; i++) {
        stream_id_parse(call->argv[i], 0, &id, nullptr);
        count += claim_one(&claim, id, id_tree_find(&claim.group->pending, id)) == CLAIM_TAKEN;
    }
    reply_close_array(call->reply, opened, count);
    report_changes(&claim);
    /* Readers that wait for idle entries must learn of one that is newly pending or has been made older. */
    if (count > 0 && (claim.force || claim.delivered_ms < call->now_ms))
        call_wake(call, call->argv[1]);
}

static bool parse_autoclaim(struct claim *claim, struct stream_id *start, int64_t *limit)
{
    struct call *call = claim->call;
    if (!arg_integer(call, call->argv[4], &claim->min_idle_ms,
                     "ERR Invalid min-idle-time argument for XAUTOCLAIM") ||
        !stream_arg_start(call, call->argv[5], start))
        return false;
    for (int i = 6; i < call->argc; i++) {
        if (slice_is(call->argv[i], "justid")) {
            claim->just_ids = true;
        } else if (slice_is(call->argv[i], "count") && i + 1 < call->argc) {
            int64_t max = INT64_MAX / (int64_t)sizeof(struct stream_id);
            if (!arg_integer_between(call, call->argv[++i], 1, max, limit, "ERR COUNT must be > 0"))
                return false;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

/* The id at which the next XAUTOCLAIM should go on, which comes first in the reply; 0-0 after the last. */
static struct stream_id autoclaim_end(struct claim *claim, struct id_walk walk, int64_t limit)
{
    for (int64_t tries = limit * AUTOCLAIM_TRIES_PER_ENTRY; walk.item && tries > 0 && limit > 0; tries--) {
        struct stream_entry entry;
        if (!is_too_recent(claim, walk.item) ||
            !stream_find_near(claim->stream, &claim->cursor, id_walk_id(&walk), &entry))
            limit--;
        id_walk_step(&walk);
    }
    return walk.item ? id_walk_id(&walk) : STREAM_ID_MIN;
}

static void cmd_xautoclaim(struct call *call)
{
    struct claim claim = {call, .delivered_ms = call->now_ms, .deliveries = -1};
    struct stream_id id;
    int64_t limit = AUTOCLAIM_DEFAULT_COUNT;
    if (!parse_autoclaim(&claim, &id, &limit)) {
        /* Redis has looked the key up by now, which counts a hit or announces a miss. */
        call_read(call, call->argv[1], &(struct entry){});
        return;
    }
    if (!open_group(&claim))
        return;
    claim.consumer = stream_visit_consumer(call, call->argv[1], claim.group, call->argv[3]);

    struct id_walk walk = id_walk_from(&claim.group->pending, id);
    struct stream_id end = autoclaim_end(&claim, walk, limit);
    reply_array(call->reply, 3);
    reply_stream_id(call->reply, end);

    struct buffer gone = {};
    size_t taken_count = 0, gone_count = 0;
    struct output_mark opened = reply_open(call->reply);
    while (walk.item && !stream_id_equal(id_walk_id(&walk), end)) {
        id = id_walk_id(&walk);
        enum claim_outcome outcome = claim_one(&claim, id, walk.item);
        taken_count += outcome == CLAIM_TAKEN;
        if (outcome == CLAIM_ENTRY_GONE) {
            char text[STREAM_ID_TEXT_MAX];
            resp_append_bulk(&gone, stream_id_format(text, id));
            gone_count++;
            walk = id_walk_after(&claim.group->pending, id);
        } else {
            id_walk_step(&walk);
        }
    }
    reply_close_array(call->reply, opened, taken_count);
    reply_array(call->reply, gone_count);
    reply_raw(call->reply, buffer_slice(&gone));
    buffer_free(&gone);
    report_changes(&claim);
}

static const struct command stream_claim_commands[] = {
    {"xclaim", cmd_xclaim, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "5.0.0", .tips = "nondeterministic_output",
     .syntax = "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] "
               "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
     .summary = "Hands the given pending entries to a consumer, if they have been idle for long enough."},
    {"xautoclaim", cmd_xautoclaim, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "6.2.0", .tips = "nondeterministic_output",
     .syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]",
     .summary = "Scans a group's pending list and hands the idle entries to a consumer."},
};

COMMAND_FAMILY("stream", stream_claim_commands)
