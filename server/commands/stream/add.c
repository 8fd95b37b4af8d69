/* Adding entries, trimming, and setting a stream's last id. */
#include "server/commands/stream/add_options.h"
#include "storage/base/alloc.h"

enum { TRIM_WORDS_MAX = 4, JOURNAL_STACK_ARGS = 32 };

/* Writes the arguments of an exact trim with the outcome that `trim` just had, and returns their count.
 * They hold whatever the boundaries of the blocks are where the journal is replayed. */
static int describe_trim(struct slice words[TRIM_WORDS_MAX], char text[STREAM_ID_TEXT_MAX],
                         const struct stream *stream, const struct stream_trim *trim,
                         struct stream_id last_removed)
{
    int count = 0;
    bool spares = trim->references == STREAM_ONLY_ACKNOWLEDGED;
    if (trim->references != STREAM_KEEP_REFERENCES)
        words[count++] = spares ? SLICE("ACKED") : SLICE("DELREF");

    /* Where entries were spared, a length does not say which went. Past the highest id, all did that could.
     */
    bool by_id = spares && stream_id_increment(&last_removed);
    words[count++] = by_id ? SLICE("MINID") : SLICE("MAXLEN");
    words[count++] = SLICE("=");
    words[count++] = by_id ? stream_id_format(text, last_removed)
                           : (struct slice){text, uint_format(text, spares ? 0 : stream->length)};
    return count;
}

static void journal_trim(struct call *call, const struct stream *stream, const struct stream_trim *trim,
                         struct stream_trimmed trimmed)
{
    char text[STREAM_ID_TEXT_MAX];
    struct slice effect[2 + TRIM_WORDS_MAX] = {SLICE("XTRIM"), call->argv[1]};
    call_journal(call, effect, 2 + describe_trim(effect + 2, text, stream, trim, trimmed.last_id));
}

/* Journals the stream's last entry, with the trim that followed if that removed anything. */
static void journal_entry(struct call *call, const struct stream *stream, const struct stream_fields *fields,
                          const struct stream_trim *trim, struct stream_trimmed trimmed)
{
    size_t item_count = fields->count * 2, capacity = 3 + TRIM_WORDS_MAX + item_count;
    struct slice on_stack[JOURNAL_STACK_ARGS];
    struct slice *effect = capacity <= JOURNAL_STACK_ARGS ? on_stack : mem_alloc(capacity * sizeof *effect);

    char threshold[STREAM_ID_TEXT_MAX], id[STREAM_ID_TEXT_MAX];
    int count = 0;
    effect[count++] = SLICE("XADD");
    effect[count++] = call->argv[1];
    if (trimmed.count > 0)
        count += describe_trim(effect + count, threshold, stream, trim, trimmed.last_id);
    effect[count++] = stream_id_format(id, stream->last_id);
    memcpy(effect + count, fields->items, item_count * sizeof *effect);
    call_journal(call, effect, count + (int)item_count);
    if (effect != on_stack)
        mem_free(effect);
}

static void journal_addition(struct call *call, const struct stream *stream,
                             const struct stream_fields *fields, const struct add_options *options,
                             struct stream_trimmed trimmed)
{
    if (!options->producer) {
        journal_entry(call, stream, fields, &options->trim, trimmed);
        return;
    }
    /* A client may not give both an id and a token, and may record a token only while its entry exists. */
    journal_entry(call, stream, fields, &options->trim, (struct stream_trimmed){0});
    char id[STREAM_ID_TEXT_MAX];
    struct slice record[] = {SLICE("XIDMPRECORD"), call->argv[1], *options->producer, *options->token,
                             stream_id_format(id, stream->last_id)};
    call_journal(call, record, COUNT_OF(record));
    if (trimmed.count > 0)
        journal_trim(call, stream, &options->trim, trimmed);
}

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
    const struct idempotent_token *token =
        idempotency_find(&stream->idempotency, *options->producer, *options->token);
    /* An id is given only in a replayed log, and shows that the token had been forgotten by then. */
    if (!token || options->id_choice != ID_AUTOMATIC)
        return false;
    stream->idempotency.duplicate_count++;
    reply_stream_id(call->reply, token->id);
    return true;
}

static struct stream *open_for_adding(struct call *call, const struct add_options *options,
                                      struct entry *entry)
{
    enum key_state state = call_write_as(call, call->argv[1], TYPE_STREAM, entry);
    if (state != KEY_MISSING)
        return state == KEY_FOUND ? stream_of(entry) : NULL;
    if (options->must_exist) {
        reply_null(call->reply);
        return NULL;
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

    struct stream_trimmed trimmed = {0};
    if (options.trim.by != STREAM_TRIM_NOTHING)
        trimmed = stream_trim(stream, &options.trim);
    if (call_is_journaling(call))
        journal_addition(call, stream, &fields, &options, trimmed);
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

    struct stream_trimmed trimmed = {0};
    if (state == KEY_FOUND)
        trimmed = stream_trim(stream_of(&entry), &options.trim);
    if (trimmed.count > 0) {
        journal_trim(call, stream_of(&entry), &options.trim, trimmed);
        call_changed_many(call, call->argv[1], EVENT_STREAM, "xtrim", trimmed.count);
    }
    reply_integer(call->reply, (int64_t)trimmed.count);
}

struct setid_request {
    struct stream_id last_id;
    struct stream_id max_deleted_id; /* 0-0 leaves it as it is. */
    int64_t entries_added;           /* So does -1. */
};

static bool parse_setid(struct call *call, struct setid_request *request)
{
    *request = (struct setid_request){.entries_added = -1};
    if (!stream_arg_id(call, call->argv[2], &request->last_id))
        return false;
    for (int i = 3; i < call->argc; i += 2) {
        const char *error = NULL;
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(call->argv[i], "entriesadded")) {
            if (!arg_integer(call, call->argv[i + 1], &request->entries_added, NULL))
                return false;
            if (request->entries_added < 0)
                error = "ERR entries_added must be positive";
        } else if (has_value && slice_is(call->argv[i], "maxdeletedid")) {
            if (!stream_arg_id(call, call->argv[i + 1], &request->max_deleted_id))
                return false;
            if (stream_id_less(request->last_id, request->max_deleted_id))
                error = "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id";
        } else {
            error = ERR_SYNTAX;
        }
        if (error) {
            reply_error(call->reply, error);
            return false;
        }
    }
    return true;
}

/* The error for a request that contradicts the stream's content, or NULL. */
static const char *setid_conflict(const struct stream *stream, const struct setid_request *request)
{
    if (stream_id_less(request->last_id, stream->max_deleted_id))
        return "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id";
    if (stream->length > 0 && stream_id_less(request->last_id, stream_last_entry(stream).id))
        return "ERR The ID specified in XSETID is smaller than the target stream top item";
    if (request->entries_added >= 0 && (uint64_t)request->entries_added < stream->length)
        return "ERR The entries_added specified in XSETID is smaller than the target stream length";
    return NULL;
}

static void cmd_xsetid(struct call *call)
{
    struct setid_request request;
    struct entry entry;
    if (!parse_setid(call, &request) ||
        !stream_require_key(call, call_write_as(call, call->argv[1], TYPE_STREAM, &entry)))
        return;
    struct stream *stream = stream_of(&entry);
    const char *conflict = setid_conflict(stream, &request);
    if (conflict) {
        reply_error(call->reply, conflict);
        return;
    }

    stream_set_last_id(stream, request.last_id);
    if (request.entries_added >= 0)
        stream->entries_added = (uint64_t)request.entries_added;
    if (!stream_id_equal(request.max_deleted_id, STREAM_ID_MIN))
        stream->max_deleted_id = request.max_deleted_id;
    call_changed_unwatched(call, call->argv[1], EVENT_STREAM, "xsetid");
    reply_ok(call->reply);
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
    {"xsetid", cmd_xsetid, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "5.0.0",
     .syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
     .summary = "Sets a stream's last id and its counters."},
};

COMMAND_FAMILY("stream", stream_add_commands)
