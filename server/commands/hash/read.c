/* The hash commands that read fields and values. */
#include "server/commands/bulks.h"
#include "server/commands/hash/fields.h"
#include "server/commands/picks.h"
#include "server/commands/scan.h"

struct hash_scan {
    struct scan scan;
    struct entry hash;
    int64_t now_ms;
};

/* KEY_MISSING stands for a missing field too. */
static inline enum key_state read_value(struct call *call, struct slice *value)
{
    struct entry hash;
    enum key_state state = fields_read(call, fields_single(call), &hash);
    if (state == KEY_FOUND && !hash_get(&hash, call->argv[2], call->now_ms, value))
        return KEY_MISSING;
    return state;
}

static void cmd_hget(struct call *call)
{
    struct slice value;
    enum key_state state = read_value(call, &value);
    if (state == KEY_FOUND)
        reply_long_bulk(call->reply, value);
    else if (state == KEY_MISSING)
        reply_null(call->reply);
}

static void cmd_hexists(struct call *call)
{
    struct slice value;
    enum key_state state = read_value(call, &value);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND);
}

static void cmd_hstrlen(struct call *call)
{
    struct slice value;
    enum key_state state = read_value(call, &value);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)value.len : 0);
}

static void cmd_hmget(struct call *call)
{
    struct fields fields = fields_from(call, 2, 1);
    struct entry hash;
    enum key_state state = fields_read(call, fields, &hash);
    if (state == KEY_WRONG_TYPE)
        return;

    reply_array(call->reply, fields.count);
    struct field_reader reader;
    for (size_t i = 0; i < fields.count; i++) {
        const struct hash_item *item = fields_find(&reader, fields, i, state == KEY_FOUND ? &hash : nullptr);
        if (item && item->deadline_ms >= call->now_ms)
            reply_long_bulk(call->reply, item->value);
        else
            reply_null(call->reply);
    }
}

/* As in Redis, this counts fields that are due until they are removed. */
static void cmd_hlen(struct call *call)
{
    struct entry hash;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)hash_count(&hash) : 0);
}

static inline void reply_whole(struct call *call, bool with_fields, bool with_values)
{
    struct entry hash;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state == KEY_WRONG_TYPE)
        return;

    struct reply *reply = call->reply;
    size_t count = state == KEY_FOUND ? hash_count(&hash) - hash_count_due(&hash, call->now_ms) : 0;
    if (with_fields && with_values)
        reply_map(reply, count);
    else
        reply_array(reply, count);

    struct bulks bulks = bulks_begin(reply, count * (with_fields + with_values));
    struct hash_item items[HASH_PREFETCH_GROUP];
    for (size_t place = 0; bulks.left > 0;) {
        size_t taken = hash_next_group(&hash, &place, items);
        for (size_t i = 0; i < taken; i++) {
            if (items[i].deadline_ms < call->now_ms)
                continue;
            if (with_fields)
                bulks_add(&bulks, items[i].field);
            if (with_values)
                bulks_add(&bulks, items[i].value);
        }
    }
    bulks_end(bulks);
}

static void cmd_hgetall(struct call *call)
{
    reply_whole(call, true, true);
}

static void cmd_hkeys(struct call *call)
{
    reply_whole(call, true, false);
}

static void cmd_hvals(struct call *call)
{
    reply_whole(call, false, true);
}

static void offer_item(struct hash_scan *scanning, const struct hash_item *item)
{
    if (item->deadline_ms >= scanning->now_ms)
        scan_offer_pair(&scanning->scan, item->field, item->value);
    else
        scan_selects(&scanning->scan, item->field); /* It counts, so that a step's work stays bounded. */
}

static void offer_record(void *context, struct record record)
{
    struct hash_scan *scanning = context;
    struct hash_item item;
    hash_item_at(&scanning->hash, record.id, &item);
    offer_item(scanning, &item);
}

static void cmd_hscan(struct call *call)
{
    struct hash_scan scanning = {.now_ms = call->now_ms};
    struct scan *scan = &scanning.scan;
    if (!scan_begin_value(scan, call, TYPE_HASH, &scanning.hash))
        return;

    const struct table *table = hash_table_of(&scanning.hash);
    if (table) {
        scan_table(scan, table, offer_record, &scanning);
    } else {
        for (struct hash_item item = {}; hash_next(&scanning.hash, &item);)
            offer_item(&scanning, &item);
        scan->cursor = 0;
    }
    scan_end(scan);
}

static void write_field(struct reply *reply, const struct entry *hash, size_t place, bool with_value)
{
    struct hash_item item;
    hash_item_at(hash, place, &item);
    reply_bulk(reply, item.field);
    if (with_value)
        reply_bulk(reply, item.value);
}

/* For where fields that are due cannot be removed. Returns false, with no copy, if none is alive. */
static bool copy_living_fields(const struct call *call, const struct entry *hash, struct entry *copy)
{
    size_t count = hash_count(hash) - hash_count_due(hash, call->now_ms);
    if (count == 0)
        return false;
    entry_init_detached(copy, TYPE_HASH);
    hash_expect(copy, count);
    for (struct hash_item item = {}; hash_next(hash, &item);) {
        if (item.deadline_ms >= call->now_ms)
            hash_add(copy, item.field, item.value, NO_DEADLINE);
    }
    return true;
}

static void cmd_hrandfield(struct call *call)
{
    bool counted = call->argc > 2;
    struct picks picks;
    if (counted && !picks_parse(call, "withvalues", &picks))
        return;

    struct entry hash;
    enum key_state state =
        fields_expire_all(call, call_read_as(call, call->argv[1], TYPE_HASH, &hash), &hash);
    struct entry copy, *living = &hash;
    if (state == KEY_FOUND && unlikely(hash_next_deadline(&hash) < call->now_ms)) {
        living = &copy;
        state = copy_living_fields(call, &hash, &copy) ? KEY_FOUND : KEY_MISSING;
    }
    if (state == KEY_FOUND) {
        struct sample_source source = hash_sample_source(living);
        if (counted)
            picks_reply(call, picks, &source, write_field);
        else
            write_field(call->reply, living, sample_one(&source), false);
        if (living == &copy)
            entry_discard(&copy);
    } else if (state == KEY_MISSING && counted) {
        reply_array(call->reply, 0);
    } else if (state == KEY_MISSING) {
        reply_null(call->reply);
    }
}

static const struct command hash_read_commands[] = {
    {"hget", cmd_hget, .arity = 3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 2, .since = "2.0.0", .syntax = "key field",
     .summary = "Reads one field of a hash."},
    {"hexists", cmd_hexists, .arity = 3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RO)}, .member = 2, .since = "2.0.0", .syntax = "key field",
     .summary = "Tells whether a hash has a field."},
    {"hstrlen", cmd_hstrlen, .arity = 3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RO)}, .member = 2, .since = "3.2.0", .syntax = "key field",
     .summary = "Measures a field's value in bytes."},
    {"hmget", cmd_hmget, .arity = -3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .member = 2, .since = "2.0.0", .syntax = "key field [field ...]",
     .summary = "Reads several fields of a hash."},
    {"hlen", cmd_hlen, .arity = 2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RO)}, .since = "2.0.0", .syntax = "key", .summary = "Counts a hash's fields."},
    {"hgetall", cmd_hgetall, .arity = 2, .flags = CMD_READONLY, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.0.0", .syntax = "key",
     .summary = "Lists a hash's fields with their values.", .tips = "nondeterministic_output_order"},
    {"hkeys", cmd_hkeys, .arity = 2, .flags = CMD_READONLY, .acl = ACL_HASH, .keys = {KEY_AT(1, KEY_READ)},
     .since = "2.0.0", .syntax = "key", .summary = "Lists a hash's fields.",
     .tips = "nondeterministic_output_order"},
    {"hvals", cmd_hvals, .arity = 2, .flags = CMD_READONLY, .acl = ACL_HASH, .keys = {KEY_AT(1, KEY_READ)},
     .since = "2.0.0", .syntax = "key", .summary = "Lists a hash's values.",
     .tips = "nondeterministic_output_order"},
    {"hscan", cmd_hscan, .arity = -3, .flags = CMD_READONLY, .acl = ACL_HASH, .keys = {KEY_AT(1, KEY_READ)},
     .since = "2.8.0", .syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
     .summary = "Lists a hash's fields and values, some at a time.", .tips = "nondeterministic_output"},
    {"hrandfield", cmd_hrandfield, .arity = -2, .flags = CMD_READONLY, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "6.2.0", .syntax = "key [count [WITHVALUES]]",
     .summary = "Picks fields of a hash at random; a negative count allows repeats.",
     .tips = "nondeterministic_output", .differs = DIFFERS_ON_HUGE_COUNT},
};

COMMAND_FAMILY("hash", hash_read_commands)
