/* The commands that set, read and remove the deadlines of a hash's fields. */
#include "server/commands/hash/options.h"
#include "server/commands/hash/report.h"
#include "server/stats.h"

/* What these commands answer for each field. */
enum field_answer {
    FIELD_MISSING = -2,
    FIELD_HAS_NO_DEADLINE = -1,
    FIELD_CONDITION_FAILED = 0,
    FIELD_CHANGED = 1,
    FIELD_REMOVED = 2,
};

static bool condition_holds(enum deadline_condition condition, int64_t old_ms, int64_t new_ms)
{
    switch (condition) {
    case IF_NO_DEADLINE:
        return old_ms == NO_DEADLINE;
    case IF_HAS_DEADLINE:
        return old_ms != NO_DEADLINE;
    case IF_LATER:
        return new_ms > old_ms;
    case IF_EARLIER:
        return new_ms < old_ms;
    default:
        return true;
    }
}

static enum field_answer change_deadline(const struct call *call, struct entry *hash,
                                         const struct hash_item *item, const struct field_options *options)
{
    if (options->change == CHANGE_REMOVE && item->deadline_ms == NO_DEADLINE)
        return FIELD_HAS_NO_DEADLINE;
    if (!condition_holds(options->deadline_condition, item->deadline_ms, options->deadline_ms) ||
        (options->needs_deadline && item->deadline_ms == NO_DEADLINE))
        return FIELD_CONDITION_FAILED;
    if (deadline_has_passed(call, options->deadline_ms)) {
        hash_remove(hash, item);
        counters.expired_subkeys++;
        return FIELD_REMOVED;
    }
    hash_set_deadline(hash, item, options->deadline_ms);
    return FIELD_CHANGED;
}

/* Journals "command key [option] [deadline] FIELDS numfields field ...". */
static void journal_deadline(struct call *call, const char *command, const char *option, int64_t deadline_ms,
                             struct fields fields)
{
    if (!call_is_journaling(call))
        return;
    char deadline_text[INT_TEXT_MAX], count_text[INT_TEXT_MAX];
    struct slice head[6] = {slice_of(command), call->argv[1]};
    size_t count = 2;
    if (option)
        head[count++] = slice_of(option);
    if (deadline_ms != NO_DEADLINE)
        head[count++] = (struct slice){deadline_text, int_format(deadline_text, deadline_ms)};
    head[count++] = SLICE("FIELDS");
    head[count++] = (struct slice){count_text, uint_format(count_text, fields.count)};
    fields_journal(call, head, count, fields);
}

static void report_deadlines(struct call *call, struct entry *hash, int64_t deadline_ms,
                             struct fields changed)
{
    if (deadline_has_passed(call, deadline_ms)) {
        fields_report_removal(call, changed, hash);
        return;
    }
    bool persisted = deadline_ms == NO_DEADLINE;
    journal_deadline(call, persisted ? "HPERSIST" : "HPEXPIREAT", nullptr, deadline_ms, changed);
    fields_report(call, persisted ? "hpersist" : "hexpire", changed);
}

/* Applies the options' change to each field, and replies with each one's answer or else its value. */
static void change_deadlines(struct call *call, enum key_state state, struct entry *hash,
                             const struct field_options *options, bool reply_values)
{
    struct fields fields = options->fields;
    if (fields_expire(call, state, fields, hash) == KEY_MISSING)
        hash = nullptr;
    /* Redis changes the encoding even when no field gets a deadline, except for HPERSIST. */
    bool changing = options->change != CHANGE_UNSTATED;
    if (hash && (reply_values ? changing : options->change == CHANGE_SET))
        hash_allow_deadlines(hash);

    struct changed_fields changed;
    changed_fields_init(&changed, fields.count);
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct slice field = *fields_at(fields, i, hash);
        struct hash_item item;
        bool found = hash && hash_find(hash, field, &item);
        if (reply_values && found)
            reply_long_bulk(call->reply, item.value);
        else if (reply_values)
            reply_null(call->reply);

        enum field_answer answer =
            found && changing ? change_deadline(call, hash, &item, options) : FIELD_MISSING;
        if (answer >= FIELD_CHANGED)
            changed_fields_add(&changed, field);
        if (!reply_values)
            reply_integer(call->reply, answer);
    }
    if (changed.count)
        report_deadlines(call, hash, options->deadline_ms, changed_fields_view(&changed));
    changed_fields_free(&changed);
}

static void expire_fields(struct call *call, enum deadline_unit unit)
{
    struct field_options options;
    struct entry hash;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state != KEY_WRONG_TYPE && options_parse_expire(call, unit, &options))
        change_deadlines(call, state, &hash, &options, false);
}

static void cmd_hexpire(struct call *call)
{
    expire_fields(call, DEADLINE_EX);
}

static void cmd_hpexpire(struct call *call)
{
    expire_fields(call, DEADLINE_PX);
}

static void cmd_hexpireat(struct call *call)
{
    expire_fields(call, DEADLINE_EXAT);
}

static void cmd_hpexpireat(struct call *call)
{
    expire_fields(call, DEADLINE_PXAT);
}

static void cmd_hpersist(struct call *call)
{
    struct field_options options = {.change = CHANGE_REMOVE, .deadline_ms = NO_DEADLINE};
    struct entry hash;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state != KEY_WRONG_TYPE && options_parse_fields(call, &options.fields))
        change_deadlines(call, state, &hash, &options, false);
}

static void cmd_hgetex(struct call *call)
{
    struct field_options options;
    struct entry hash;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state != KEY_WRONG_TYPE && options_parse_access(call, false, &options))
        change_deadlines(call, state, &hash, &options, true);
}

/* HSETEX. */

/* `hash` is nullptr for a missing key. */
static bool fields_are_as_required(const struct entry *hash, const struct field_options *options)
{
    if (options->field_condition == FIELDS_ANY)
        return true;
    for (size_t i = 0; i < options->fields.count; i++) {
        struct hash_item item;
        bool present = hash && hash_find(hash, *fields_at(options->fields, i, hash), &item);
        if (present != (options->field_condition == FIELDS_ALL_PRESENT))
            return false;
    }
    return true;
}

static void put_pair(const struct call *call, struct entry *hash, const struct slice *pair,
                     const struct field_options *options)
{
    if (options->change == CHANGE_UNSTATED) {
        hash_put(hash, pair[0], pair[1]);
        return;
    }

    struct hash_item item;
    if (hash_find(hash, pair[0], &item)) {
        hash_set_value(hash, &item, pair[1]);
    } else if (!deadline_has_passed(call, options->deadline_ms)) {
        hash_add(hash, pair[0], pair[1], options->deadline_ms);
        return;
    } else {
        hash_add(hash, pair[0], pair[1], NO_DEADLINE); /* Only for its effect on the encoding. */
    }
    if (options->change == CHANGE_SET && hash_find(hash, pair[0], &item))
        change_deadline(call, hash, &item, options);
}

static void report_hsetex(struct call *call, struct entry *hash, const struct field_options *options)
{
    fields_report(call, "hset", options->fields);
    if (options->change != CHANGE_SET)
        return;
    counters.changes -= options->fields.count; /* The fields are reported again, but count only once. */
    if (!deadline_has_passed(call, options->deadline_ms)) {
        journal_deadline(call, "HSETEX", "PXAT", options->deadline_ms, options->fields);
        fields_report(call, "hexpire", options->fields);
        return;
    }
    struct changed_fields removed;
    changed_fields_init_all(&removed, options->fields);
    fields_report_removal(call, changed_fields_view(&removed), hash);
    changed_fields_free(&removed);
}

static void cmd_hsetex(struct call *call)
{
    struct field_options options;
    if (!options_parse_access(call, true, &options))
        return;
    struct fields fields = options.fields;
    struct entry hash;
    enum key_state state = fields_write(call, fields, &hash);
    if (state == KEY_WRONG_TYPE)
        return;
    if (!fields_are_as_required(state == KEY_FOUND ? &hash : nullptr, &options)) {
        reply_integer(call->reply, 0);
        return;
    }

    if (state == KEY_MISSING)
        call_create(call, call->argv[1], TYPE_HASH, &hash);
    /* In choosing the encoding, Redis takes options that follow the fields for more pairs. */
    hash_expect(&hash, (size_t)(call->argv + call->argc - fields.first) / 2);
    if (options.change == CHANGE_SET)
        hash_allow_deadlines(&hash);
    for (size_t i = 0; i < fields.count; i++)
        put_pair(call, &hash, fields_at(fields, i, &hash), &options);
    report_hsetex(call, &hash, &options);
    reply_integer(call->reply, 1);
}

/* Reading deadlines. */

/* Replies with each deadline counted from `origin_ms`, in units of `unit_ms` rounded up. */
static void reply_deadlines(struct call *call, int64_t origin_ms, int64_t unit_ms)
{
    struct fields fields;
    struct entry hash;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state == KEY_WRONG_TYPE || !options_parse_fields(call, &fields))
        return;

    reply_array(call->reply, fields.count);
    struct field_reader reader;
    for (size_t i = 0; i < fields.count; i++) {
        const struct hash_item *item = fields_find(&reader, fields, i, state == KEY_FOUND ? &hash : nullptr);
        if (!item || item->deadline_ms <= call->now_ms)
            reply_integer(call->reply, FIELD_MISSING);
        else if (item->deadline_ms == NO_DEADLINE)
            reply_integer(call->reply, FIELD_HAS_NO_DEADLINE);
        else
            reply_integer(call->reply, (item->deadline_ms - origin_ms + unit_ms - 1) / unit_ms);
    }
}

static void cmd_httl(struct call *call)
{
    reply_deadlines(call, call->now_ms, 1000);
}

static void cmd_hpttl(struct call *call)
{
    reply_deadlines(call, call->now_ms, 1);
}

static void cmd_hexpiretime(struct call *call)
{
    reply_deadlines(call, 0, 1000);
}

static void cmd_hpexpiretime(struct call *call)
{
    reply_deadlines(call, 0, 1);
}

static const struct command hash_deadline_commands[] = {
    {"hexpire", cmd_hexpire, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 5, .since = "7.4.0",
     .syntax = "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire after some seconds.", .differs = DIFFERS_ON_DUE_FIELDS},
    {"hpexpire", cmd_hpexpire, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 5, .since = "7.4.0",
     .syntax = "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire after some milliseconds.", .differs = DIFFERS_ON_DUE_FIELDS},
    {"hexpireat", cmd_hexpireat, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 5, .since = "7.4.0",
     .syntax = "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire at a Unix time in seconds.", .differs = DIFFERS_ON_DUE_FIELDS},
    {"hpexpireat", cmd_hpexpireat, .arity = -6, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 5, .since = "7.4.0",
     .syntax = "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire at a Unix time in milliseconds.", .differs = DIFFERS_ON_DUE_FIELDS},
    {"hpersist", cmd_hpersist, .arity = -5, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 4, .since = "7.4.0",
     .syntax = "key FIELDS numfields field [field ...]", .summary = "Stops fields from expiring."},
    {"hgetex", cmd_hgetex, .arity = -5, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "8.0.0",
     .syntax = "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | "
               "PERSIST] FIELDS numfields field [field ...]",
     .summary = "Reads fields, and sets or removes their deadlines."},
    {"hsetex", cmd_hsetex, .arity = -6, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "8.0.0",
     .syntax = "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT "
               "unix-time-milliseconds | KEEPTTL] FIELDS numfields field value [field value ...]",
     .summary = "Sets fields together with their deadlines.", .differs = DIFFERS_ON_DUE_FIELDS},
    {"httl", cmd_httl, .arity = -5, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 4, .since = "7.4.0",
     .syntax = "key FIELDS numfields field [field ...]",
     .summary = "Gives the seconds that fields have left.", .tips = "nondeterministic_output"},
    {"hpttl", cmd_hpttl, .arity = -5, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 4, .since = "7.4.0",
     .syntax = "key FIELDS numfields field [field ...]",
     .summary = "Gives the milliseconds that fields have left.", .tips = "nondeterministic_output"},
    {"hexpiretime", cmd_hexpiretime, .arity = -5, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 4, .since = "7.4.0",
     .syntax = "key FIELDS numfields field [field ...]",
     .summary = "Gives the Unix times, in seconds, at which fields expire."},
    {"hpexpiretime", cmd_hpexpiretime, .arity = -5, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 4, .since = "7.4.0",
     .syntax = "key FIELDS numfields field [field ...]",
     .summary = "Gives the Unix times, in milliseconds, at which fields expire."},
};

COMMAND_FAMILY("hash", hash_deadline_commands)
