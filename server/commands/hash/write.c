/* The hash commands that set, increment and remove fields. */
#include "server/args.h"
#include "server/commands/hash/options.h"
#include "server/commands/hash/report.h"
#include "storage/base/real.h"

#include <math.h>
#include <stdckdint.h>

/* Creates the hash if it is missing. Returns false after replying WRONGTYPE. */
static inline bool write_or_create(struct call *call, struct fields fields, struct entry *hash)
{
    if (!call_write_or_create(call, call->argv[1], TYPE_HASH, hash))
        return false;
    if (fields_expire(call, KEY_FOUND, fields, hash) == KEY_MISSING)
        call_create(call, call->argv[1], TYPE_HASH, hash);
    return true;
}

/* Returns how many fields were new. */
static size_t put_each(struct entry *hash, struct fields fields)
{
    hash_expect(hash, fields.count);
    size_t added = 0;
    for (size_t i = 0; i < fields.count; i++) {
        const struct slice *pair = fields_at(fields, i, hash);
        added += hash_put(hash, pair[0], pair[1]);
    }
    return added;
}

/* Returns how many fields were new, or -1 after an error reply. */
static int64_t put_pairs(struct call *call)
{
    if (call->argc % 2) {
        reply_wrong_arity(call->reply, call->command);
        return -1;
    }
    struct fields fields = fields_from(call, 2, 2);
    struct entry hash;
    if (!write_or_create(call, fields, &hash))
        return -1;

    size_t added = hash_load(&hash, fields.first, fields.count) ? fields.count : put_each(&hash, fields);
    fields_report(call, "hset", fields);
    return (int64_t)added;
}

static void cmd_hset(struct call *call)
{
    int64_t added = put_pairs(call);
    if (added >= 0)
        reply_integer(call->reply, added);
}

static void cmd_hmset(struct call *call)
{
    if (put_pairs(call) >= 0)
        reply_ok(call->reply);
}

static void cmd_hsetnx(struct call *call)
{
    struct entry hash;
    if (!write_or_create(call, fields_single(call), &hash))
        return;

    struct hash_item item;
    bool absent = !hash_find(&hash, call->argv[2], &item);
    if (absent) {
        hash_add(&hash, call->argv[2], call->argv[3], NO_DEADLINE);
        fields_report(call, "hset", fields_single(call));
    }
    reply_integer(call->reply, absent);
}

/* `item` is nullptr for a new field. An old one keeps its deadline. */
static void store_sum(struct call *call, struct entry *hash, const struct hash_item *item, struct slice sum,
                      const char *event)
{
    if (item)
        hash_set_value(hash, item, sum);
    else
        hash_add(hash, call->argv[2], sum, NO_DEADLINE);
    fields_report(call, event, fields_single(call));
}

static void cmd_hincrby(struct call *call)
{
    int64_t increment, value = 0;
    struct entry hash;
    if (!arg_integer(call, call->argv[3], &increment, nullptr) ||
        !write_or_create(call, fields_single(call), &hash))
        return;

    struct hash_item item;
    bool found = hash_find(&hash, call->argv[2], &item);
    if (found && !arg_integer(call, item.value, &value, "ERR hash value is not an integer"))
        return;
    if (ckd_add(&value, value, increment)) {
        reply_error(call->reply, "ERR increment or decrement would overflow");
        return;
    }

    char text[INT_TEXT_MAX];
    store_sum(call, &hash, found ? &item : nullptr, (struct slice){text, int_format(text, value)}, "hincrby");
    reply_integer(call->reply, value);
}

static void cmd_hincrbyfloat(struct call *call)
{
    struct slice key = call->argv[1], field = call->argv[2];
    long double increment, value = 0;
    if (!long_double_parse(call->argv[3], &increment)) {
        reply_error(call->reply, ERR_NOT_FLOAT);
        return;
    }
    if (!isfinite(increment)) {
        reply_error(call->reply, "ERR value is NaN or Infinity");
        return;
    }
    struct entry hash;
    if (!write_or_create(call, fields_single(call), &hash))
        return;

    struct hash_item item;
    bool found = hash_find(&hash, field, &item);
    if (found && !long_double_parse(item.value, &value)) {
        reply_error(call->reply, "ERR hash value is not a float");
        return;
    }
    value += increment;
    if (!isfinite(value)) {
        reply_error(call->reply, "ERR increment would produce NaN or Infinity");
        return;
    }

    char text[LONG_DOUBLE_TEXT_MAX];
    struct slice sum = {text, long_double_format(text, value)};
    struct slice effect[] = {SLICE("HSETEX"), key, SLICE("KEEPTTL"), SLICE("FIELDS"), SLICE("1"), field, sum};
    call_journal(call, effect, COUNT_OF(effect));
    store_sum(call, &hash, found ? &item : nullptr, sum, "hincrbyfloat");
    reply_bulk(call->reply, sum);
}

/* Returns how many fields there were. `hash` is nullptr for a missing key. */
static size_t remove_fields(struct call *call, struct fields fields, struct entry *hash, bool reply_values)
{
    struct changed_fields removed;
    changed_fields_init(&removed, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct slice field = *fields_at(fields, i, hash);
        struct hash_item item;
        if (hash && hash_find(hash, field, &item)) {
            if (reply_values)
                reply_long_bulk(call->reply, item.value);
            hash_remove(hash, &item);
            changed_fields_add(&removed, field);
        } else if (reply_values) {
            reply_null(call->reply);
        }
    }
    if (removed.count)
        fields_report_removal(call, changed_fields_view(&removed), hash);
    changed_fields_free(&removed);
    return removed.count;
}

/* As in Redis, this counts a field that is due but not yet removed. */
static void cmd_hdel(struct call *call)
{
    struct fields fields = fields_from(call, 2, 1);
    struct entry hash;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply,
                      state == KEY_FOUND ? (int64_t)remove_fields(call, fields, &hash, false) : 0);
}

static void cmd_hgetdel(struct call *call)
{
    struct fields fields;
    struct entry hash;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_HASH, &hash);
    if (state == KEY_WRONG_TYPE || !options_parse_fields(call, &fields))
        return;

    state = fields_expire(call, state, fields, &hash);
    reply_array(call->reply, fields.count);
    remove_fields(call, fields, state == KEY_FOUND ? &hash : nullptr, true);
}

static const struct command hash_write_commands[] = {
    {"hset", cmd_hset, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 2, .since = "2.0.0",
     .syntax = "key field value [field value ...]",
     .summary = "Sets fields of a hash, and counts those that were new.", .differs = DIFFERS_ON_DUE_FIELDS},
    {"hmset", cmd_hmset, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .member = 2, .since = "2.0.0",
     .syntax = "key field value [field value ...]",
     .summary = "Sets fields of a hash; the older form of HSET."},
    {"hsetnx", cmd_hsetnx, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)}, .member = 2, .since = "2.0.0", .syntax = "key field value",
     .summary = "Sets a field unless the hash has it."},
    {"hincrby", cmd_hincrby, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .member = 2, .since = "2.0.0",
     .syntax = "key field increment", .summary = "Adds an integer to a field, which starts at zero."},
    {"hincrbyfloat", cmd_hincrbyfloat, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST,
     .acl = ACL_HASH, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .member = 2, .since = "2.6.0",
     .syntax = "key field increment",
     .summary = "Adds a floating-point number to a field, which starts at zero."},
    {"hdel", cmd_hdel, .arity = -3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .member = 2, .since = "2.0.0",
     .syntax = "key field [field ...]",
     .summary = "Removes fields from a hash, and counts those that were there."},
    {"hgetdel", cmd_hgetdel, .arity = -5, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .member = 4, .since = "8.0.0",
     .syntax = "key FIELDS numfields field [field ...]",
     .summary = "Removes fields from a hash, and returns their values."},
};

COMMAND_FAMILY("hash", hash_write_commands)
