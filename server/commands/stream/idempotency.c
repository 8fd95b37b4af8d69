/* The settings and records with which a stream recognises repeated XADDs. */
#include "server/commands/stream/common.h"

struct limit_option {
    const char *word; /* In lower case. */
    const char *name;
    const char *unit;
    int max;
};

enum { LIMIT_DURATION, LIMIT_SIZE, LIMIT_COUNT };

static const struct limit_option limit_options[LIMIT_COUNT] = {
    [LIMIT_DURATION] = {"idmp-duration", "IDMP-DURATION", "seconds", IDEMPOTENCY_DURATION_MAX_S},
    [LIMIT_SIZE] = {"idmp-maxsize", "IDMP-MAXSIZE", "entries", IDEMPOTENCY_SIZE_MAX},
};

/* Reads the option at `index` into `values`, in which zero means not given. */
static bool parse_limit(struct call *call, int index, int64_t values[LIMIT_COUNT])
{
    int which = 0;
    while (which < LIMIT_COUNT && !slice_is(call->argv[index], limit_options[which].word))
        which++;
    if (which == LIMIT_COUNT || index + 1 == call->argc) {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    const struct limit_option *option = &limit_options[which];
    if (values[which] != 0) {
        reply_errorf(call->reply, "ERR %s specified multiple times", option->name);
        return false;
    }
    if (!arg_integer(call, call->argv[index + 1], &values[which], nullptr))
        return false;
    if (values[which] >= 1 && values[which] <= option->max)
        return true;
    reply_errorf(call->reply, "ERR %s must be between 1 and %d %s", option->name, option->max, option->unit);
    return false;
}

static void cmd_xcfgset(struct call *call)
{
    struct entry entry;
    if (!stream_require_key(call, call_write_as(call, call->argv[1], TYPE_STREAM, &entry)))
        return;
    if (call->argc == 2) {
        reply_error(call->reply, "ERR At least one parameter must be specified");
        return;
    }
    int64_t values[LIMIT_COUNT] = {};
    for (int i = 2; i < call->argc; i += 2) {
        if (!parse_limit(call, i, values))
            return;
    }

    struct idempotency *memory = &stream_of(&entry)->idempotency;
    int64_t duration_s = values[LIMIT_DURATION] ? values[LIMIT_DURATION] : memory->duration_s;
    int64_t max_size = values[LIMIT_SIZE] ? values[LIMIT_SIZE] : memory->max_size;
    if (duration_s != memory->duration_s || max_size != memory->max_size) {
        size_t budget = SIZE_MAX;
        idempotency_release(memory, &budget);
        memory->duration_s = duration_s;
        memory->max_size = max_size;
        call_changed_unwatched(call, call->argv[1], EVENT_STREAM, nullptr);
    }
    reply_ok(call->reply);
}

static void cmd_xidmprecord(struct call *call)
{
    struct slice key = call->argv[1], producer = call->argv[2], token = call->argv[3];
    struct stream_id id;
    if (!stream_arg_id(call, call->argv[4], &id))
        return;
    if (producer.len == 0 || token.len == 0) {
        reply_errorf(call->reply, "ERR %s ID must be non-empty",
                     producer.len == 0 ? "producer" : "idempotent");
        return;
    }
    struct entry entry;
    if (!stream_require_key(call, call_write_as(call, key, TYPE_STREAM, &entry)))
        return;

    struct stream *stream = stream_of(&entry);
    if (!stream_contains(stream, id)) {
        reply_error(call->reply, "ERR No such message in stream");
        return;
    }
    struct stream_id known_id;
    bool is_known = idempotency_find(&stream->idempotency, producer, token, &known_id);
    if (!is_known || !stream_id_equal(known_id, id)) {
        /* Forgetting is not journaled, so a replayed log may use a token again before its time is up here. */
        if (is_known && !(call->flags & CALL_REPLAYED)) {
            reply_error(call->reply, "ERR IID already exists for this producer with a different stream ID");
            return;
        }
        if (idempotency_put(&stream->idempotency, producer, token, id, call->now_ms))
            entry_note_deadline(&entry);
        call_changed_unwatched(call, key, EVENT_STREAM, nullptr);
    }
    reply_ok(call->reply);
}

static const struct command stream_idempotency_commands[] = {
    {"xcfgset", cmd_xcfgset, .arity = -2, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "8.6.0",
     .syntax = "key [IDMP-DURATION duration] [IDMP-MAXSIZE maxsize]",
     .summary = "Sets for how long a stream remembers idempotent ids, and how many of each producer."},
    {"xidmprecord", cmd_xidmprecord, .arity = 5, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST,
     .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "8.6.2",
     .syntax = "key pid iid stream-id",
     .summary = "Records the idempotent id of an existing entry; meant for replaying logs."},
};

COMMAND_FAMILY("stream", stream_idempotency_commands)
