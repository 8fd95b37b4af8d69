/* DUMP and RESTORE. */
#include "server/commands/keys/dump.h"

#include "server/args.h"
#include "server/commands/deadline.h"
#include "server/commands/keys/displaced.h"
#include "server/config.h"
#include "server/memory/access.h"
#include "storage/base/alloc.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/payload.h"
#include "storage/rdb/read.h"
#include "storage/rdb/write.h"

void dump_payload(struct buffer *payload, const struct entry *entry)
{
    payload->len = 0;
    rdb_write_value(payload, entry, config.rdbcompression);
    payload_seal(payload);
}

static void cmd_dump(struct call *call)
{
    struct entry entry;
    if (!call_read(call, call->argv[1], &entry)) {
        reply_null(call->reply);
        return;
    }
    struct buffer payload = {};
    dump_payload(&payload, &entry);
    reply_long_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
}

struct restore_options {
    bool replace, absolute;
    int64_t idle_s, frequency; /* Or -1. */
};

static bool parse_amount(struct call *call, struct slice text, int64_t max, int64_t *value, const char *error)
{
    return arg_integer(call, text, value, nullptr) && arg_integer_between(call, text, 0, max, value, error);
}

static bool parse_options(struct call *call, struct restore_options *options)
{
    *options = (struct restore_options){.idle_s = -1, .frequency = -1};
    for (int i = 4; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (slice_is(word, "replace")) {
            options->replace = true;
        } else if (slice_is(word, "absttl")) {
            options->absolute = true;
        } else if (slice_is(word, "idletime") && has_value && options->frequency < 0) {
            if (!parse_amount(call, call->argv[++i], INT64_MAX, &options->idle_s,
                              "ERR Invalid IDLETIME value, must be >= 0"))
                return false;
        } else if (slice_is(word, "freq") && has_value && options->idle_s < 0) {
            if (!parse_amount(call, call->argv[++i], UINT8_MAX, &options->frequency,
                              "ERR Invalid FREQ value, must be >= 0 and <= 255"))
                return false;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

/* False after an error reply. */
static bool decode_payload(struct call *call, struct slice payload, struct entry *value)
{
    struct rdb_reader reader = {};
    if (!payload_open(payload, &reader.input)) {
        reply_error(call->reply, "ERR DUMP payload version or checksum are wrong");
        return false;
    }
    uint8_t type;
    bool valid =
        rdb_read_byte(&reader.input, &type) &&
        rdb_read_value(&reader, rdb_type_of(type, payload_version(payload)), value) == RDB_VALUE_READ;
    rdb_reader_free(&reader);
    if (!valid)
        reply_error(call->reply, "ERR Bad data format");
    return valid;
}

static int64_t deadline_of(const struct call *call, int64_t ttl_ms, bool absolute)
{
    int64_t deadline_ms;
    if (ttl_ms == 0)
        return NO_DEADLINE;
    /* In Redis, a sum that overflows is a time in the past. */
    return deadline_from(absolute ? DEADLINE_PXAT : DEADLINE_PX, ttl_ms, call->now_ms, &deadline_ms)
               ? deadline_ms
               : 0;
}

static void journal_with_deadline(struct call *call, int64_t deadline_ms)
{
    char text[INT_TEXT_MAX];
    size_t argc = (size_t)call->argc;
    struct slice *argv = memcpy(mem_alloc((argc + 1) * sizeof *argv), call->argv, argc * sizeof *argv);
    argv[2] = (struct slice){text, int_format(text, deadline_ms)};
    argv[argc] = SLICE("ABSTTL");
    call_journal(call, argv, call->argc + 1);
    mem_free(argv);
}

static void cmd_restore(struct call *call)
{
    struct slice key = call->argv[1];
    struct restore_options options;
    if (!parse_options(call, &options))
        return;
    struct entry old, value;
    bool found = call_write(call, key, &old);
    if (found && !options.replace) {
        reply_error(call->reply, "BUSYKEY Target key name already exists.");
        return;
    }
    int64_t ttl_ms;
    if (!parse_amount(call, call->argv[2], INT64_MAX, &ttl_ms, "ERR Invalid TTL value, must be >= 0") ||
        !decode_payload(call, call->argv[3], &value))
        return;
    reply_ok(call->reply);

    int64_t deadline_ms = deadline_of(call, ttl_ms, options.absolute);
    if (deadline_has_passed(call, deadline_ms)) {
        entry_discard(&value);
        if (found)
            deadline_apply(call, key, &old, deadline_ms);
        return;
    }

    struct displaced displaced = displace(call, found ? &old : nullptr, &value);
    entry_set_deadline(&value, deadline_ms);
    call_store(call, key, &value);
    access_restore(&value, options.idle_s, options.frequency, call->now_ms);
    if (ttl_ms && !options.absolute && call_is_journaling(call))
        journal_with_deadline(call, deadline_ms);
    call_changed(call, key, EVENT_GENERIC, "restore");
    announce_displaced(call, key, displaced);
}

/* LZF can turn 3 bytes of payload into 264. */
static uint64_t restore_growth(const struct slice *argv, [[maybe_unused]] int argc)
{
    return 88 * (uint64_t)argv[3].len;
}

#define RESTORES                                                                                \
    .arity = -4, .acl = ACL_KEYSPACE | ACL_DANGEROUS, .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE)}, \
    .most_growth = restore_growth,                                                              \
    .syntax = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

static const struct command dump_rows[] = {
    {"dump", cmd_dump, .arity = 2, .flags = CMD_READONLY, .acl = ACL_KEYSPACE, .keys = {KEY_AT(1, KEY_READ)},
     .tips = "nondeterministic_output", .since = "2.6.0", .syntax = "key",
     .summary = "Returns a key's value in the form that RESTORE takes.",
     .differs = "Redis 8.8 restores the payload, but its bytes may differ from Redis's own."},
    {"restore", cmd_restore, RESTORES, .flags = CMD_WRITE | CMD_DENYOOM, .since = "2.6.0",
     .summary = "Creates a key from a payload of DUMP.",
     .differs = "Payloads are always validated in full. Those of Valkey 9 are accepted too; those of arrays "
                "and of modules' types are not."},
};

static const struct command cluster_rows[] = {
    {"restore-asking", cmd_restore, RESTORES, .flags = CMD_WRITE | CMD_DENYOOM | CMD_ASKING, .since = "3.0.0",
     .summary = "RESTORE, as the nodes of a cluster send it when they migrate keys."},
};

COMMAND_FAMILY("generic", dump_rows)
COMMAND_FAMILY("server", cluster_rows)
