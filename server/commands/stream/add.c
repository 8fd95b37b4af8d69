/* Adding entries at a stream's end, and trimming its start. */
#include "server/commands/stream/add_journal.h"

static bool choose_id(struct call *call, const struct add_options *options, struct stream_id last,
                      struct stream_id *id)
{
    if (unlikely(stream_id_equal(last, STREAM_ID_MAX))) {
        reply_error(call->reply,
                    "ERR The stream has exhausted the last possible ID, unable to add more items");
        return false;
    }
    *id = options->id;
    if (options->id_choice == ID_AUTOMATIC) {
        *id = (struct stream_id){(uint64_t)call->now_ms, 0};
        if (id->ms <= last.ms) {
            *id = last;
            stream_id_increment(id);
        }
    } else if (options->id_choice == ID_AUTOMATIC_SEQ && id->ms == last.ms) {
        id->seq = last.seq + 1;
    }
    if (likely(stream_id_less(last, *id)))
        return true;
    reply_error(call->reply,
                "ERR The ID specified in XADD is equal or smaller than the target stream top item");
    return false;
}

/* Replies with the id that the producer's token got before, if it is remembered. */
static bool answer_repetition(struct call *call, struct stream *stream, const struct add_options *options)
{
    struct stream_id id;
    /* An id is given only in a replayed log, and shows that the token had been forgotten by then. */
    if (options->id_choice != ID_AUTOMATIC ||
        !idempotency_find(&stream->idempotency, *options->producer, *options->token, &id))
        return false;
    stream->idempotency.duplicate_count++;
    reply_stream_id(call->reply, id);
    return true;
}

static struct stream *open_for_adding(struct call *call, const struct add_options *options,
                                      struct entry *entry)
{
    enum key_state state = call_write_as(call, call->argv[1], TYPE_STREAM, entry);
    if (state != KEY_MISSING)
        return state == KEY_FOUND ? stream_of(entry) : nullptr;
    if (options->must_exist) {
        reply_null(call->reply);
        return nullptr;
    }
    call_create(call, call->argv[1], TYPE_STREAM, entry);
    return stream_create(entry);
}

static bool read_fields(struct call *call, const struct add_options *options, struct stream_fields *fields)
{
    int item_count = call->argc - options->id_index - 1;
    if (item_count < 2 || item_count % 2 != 0) {
        reply_wrong_arity(call->reply, call->command);
        return false;
    }
    if (options->id_choice == ID_GIVEN && stream_id_equal(options->id, STREAM_ID_MIN)) {
        reply_error(call->reply, "ERR The ID specified in XADD must be greater than 0-0");
        return false;
    }
    *fields = stream_fields_of(call->argv + options->id_index + 1, (size_t)item_count);
    if (fields->bytes > STREAM_BLOCK_BYTES_MAX) {
        reply_error(call->reply, "ERR Elements are too large to be stored");
        return false;
    }
    return true;
}

static void cmd_xadd(struct call *call)
{
    struct add_options options;
    struct stream_fields fields;
    if (!add_options_parse(call, &options) || !read_fields(call, &options, &fields))
        return;
    struct entry entry;
    struct stream *stream = open_for_adding(call, &options, &entry);
    if (!stream)
        return;

    char digest_bytes[IDEMPOTENCY_DIGEST_BYTES];
    struct slice digest;
    if (options.producer && !options.token) {
        digest = idempotency_digest(digest_bytes, &fields);
        options.token = &digest;
    }
    if (options.producer && answer_repetition(call, stream, &options))
        return;

    struct stream_id id;
    if (!choose_id(call, &options, stream->last_id, &id))
        return;
    stream_append(stream, id, &fields);
    reply_stream_id(call->reply, id);
    if (options.producer &&
        idempotency_put(&stream->idempotency, *options.producer, *options.token, id, call->now_ms))
        entry_note_deadline(&entry);

    struct stream_trimmed trimmed = {};
    if (options.trim.by != STREAM_TRIM_NOTHING)
        trimmed = stream_trim(stream, &options.trim);
    if (call_is_journaling(call))
        stream_journal_addition(call, stream, &fields, &options, trimmed);
    call_changed(call, call->argv[1], EVENT_STREAM, "xadd");
    if (trimmed.count > 0)
        call_changed_many(call, call->argv[1], EVENT_STREAM, "xtrim", 0);
}

static void cmd_xtrim(struct call *call)
{
    struct add_options options;
    if (!add_options_parse_trim(call, &options))
        return;
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_STREAM, &entry);
    if (state == KEY_WRONG_TYPE)
        return;

    struct stream_trimmed trimmed = {};
    if (state == KEY_FOUND)
        trimmed = stream_trim(stream_of(&entry), &options.trim);
    if (trimmed.count > 0) {
        if (call_is_journaling(call))
            stream_journal_trim(call, stream_of(&entry), &options.trim, trimmed);
        call_changed_many(call, call->argv[1], EVENT_STREAM, "xtrim", trimmed.count);
    }
    reply_integer(call->reply, (int64_t)trimmed.count);
}

static const struct command stream_add_commands[] = {
    {"xadd", cmd_xadd, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "5.0.0", .tips = "nondeterministic_output",
     .syntax = "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP pid iid] "
               "[<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]",
     .summary = "Adds an entry at the end of a stream, and optionally trims the stream.",
     .differs = "IDMPAUTO hashes entries differently, so a repeat of an entry that Redis stored before the "
                "data was moved here is not recognised."},
    {"xtrim", cmd_xtrim, .arity = -4, .flags = CMD_WRITE, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .since = "5.0.0", .tips = "nondeterministic_output",
     .syntax = "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
     .summary = "Removes a stream's oldest entries."},
};

COMMAND_FAMILY("stream", stream_add_commands)
