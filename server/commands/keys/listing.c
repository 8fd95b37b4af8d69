/* The commands that find keys by walking the database. They hold every shard. */
#include "server/commands/scan.h"
#include "server/databases.h"
#include "server/expiry.h"
#include "storage/base/glob.h"
#include "storage/base/random.h"
#include "storage/types/packed.h"
#include "storage/value.h"

static bool has_expired(const struct call *call, const struct entry *entry)
{
    return entry_deadline(entry) < call->now_ms;
}

static void cmd_keys(struct call *call)
{
    struct slice pattern = call->argv[1];
    bool wants_all = slice_is(pattern, "*");
    struct output_mark opened = reply_open(call->reply);
    size_t count = 0;
    for (unsigned shard = 0; shard < shard_count; shard++) {
        struct keyspace *keyspace = database_share(shard, call->db);
        for (struct record record = table_next(&keyspace->table, 0); record.id;
             record = table_next(&keyspace->table, record.id)) {
            struct slice key = table_key(&keyspace->table, record);
            if (!wants_all && !glob_match(pattern, key))
                continue;
            struct entry entry;
            keyspace_entry_at(keyspace, record, &entry);
            if (!has_expired(call, &entry)) {
                reply_bulk(call->reply, key);
                count++;
            }
        }
    }
    reply_close_array(call->reply, opened, count);
}

/* Expired keys that a walk has met. Their names are copied, since removing a key frees its record. */
struct expired_keys {
    struct buffer names; /* Packed items. */
};

static void expired_keys_add(struct expired_keys *expired, struct slice key)
{
    packed_write(buffer_reserve(&expired->names, packed_size(key)), key);
    expired->names.len += packed_size(key);
}

/* Looking a key up removes it, with its event and its journal entry. */
static void expired_keys_remove(struct expired_keys *expired, struct call *call)
{
    struct slice key;
    for (size_t at = 0; at < expired->names.len; at += packed_size(key)) {
        struct entry entry;
        packed_read(expired->names.data + at, &key);
        call_peek(call, key, &entry);
    }
    buffer_free(&expired->names);
    *expired = (struct expired_keys){};
}

struct key_scan {
    struct scan scan;
    struct call *call;
    struct keyspace *keyspace;
    unsigned wanted_types; /* A bit for each value_type. */
    struct expired_keys expired;
};

/* An unknown name matches no key. */
static unsigned types_named(struct slice name)
{
    if (!name.data)
        return ~0U;
    for (unsigned type = 0; type < TYPE_COUNT; type++) {
        const char *known = value_ops[type] ? value_ops[type]->name : nullptr;
        if (known && strlen(known) == name.len && strncasecmp(known, name.data, name.len) == 0)
            return 1U << type;
    }
    return 0;
}

static void visit_key(void *context, struct record record)
{
    struct key_scan *walk = context;
    struct slice key = table_key(&walk->keyspace->table, record);
    if (!scan_selects(&walk->scan, key))
        return;
    struct entry entry;
    keyspace_entry_at(walk->keyspace, record, &entry);
    if (has_expired(walk->call, &entry))
        expired_keys_add(&walk->expired, key);
    else if (walk->wanted_types >> entry_type(&entry) & 1)
        scan_add(&walk->scan, key);
}

/* A cursor is shard << TABLE_CURSOR_BITS | position. Visits some buckets, and returns the next cursor. */
static uint64_t scan_step(struct key_scan *walk, uint64_t cursor)
{
    uint64_t shard = cursor >> TABLE_CURSOR_BITS, position = cursor - (shard << TABLE_CURSOR_BITS);
    if (shard >= shard_count)
        return 0;
    walk->keyspace = database_share((unsigned)shard, walk->call->db);
    position = table_scan(&walk->keyspace->table, position, scan_wanted(&walk->scan), visit_key, walk);
    if (position != 0)
        return shard << TABLE_CURSOR_BITS | position;

    while (++shard < shard_count) {
        if (keyspace_count(database_share((unsigned)shard, walk->call->db)) > 0)
            return shard << TABLE_CURSOR_BITS;
    }
    return 0;
}

static void cmd_scan(struct call *call)
{
    struct key_scan walk = {.call = call};
    if (!scan_begin_keys(&walk.scan, call))
        return;
    walk.wanted_types = types_named(walk.scan.type_name);
    do
        walk.scan.cursor = scan_step(&walk, walk.scan.cursor);
    while (scan_wants_more(&walk.scan));
    scan_end(&walk.scan);
    expired_keys_remove(&walk.expired, call);
}

/* Shards are weighted by their keys, of which there are `total`. */
static void pick_entry(int db, size_t total, struct entry *entry)
{
    uint64_t index = random_below(total);
    struct keyspace *keyspace = database_share(0, db);
    for (unsigned shard = 1; index >= keyspace_count(keyspace); shard++) {
        index -= keyspace_count(keyspace);
        keyspace = database_share(shard, db);
    }
    keyspace_entry_at(keyspace, table_random(&keyspace->table), entry);
}

static void cmd_randomkey(struct call *call)
{
    /* Each miss removes a key. Where it may not, an expired one will do in the end, as in Redis. */
    size_t tries_left = expiry_may_remove(call) ? SIZE_MAX : 100;
    for (size_t total = database_size(call->db); total > 0; total = database_size(call->db)) {
        struct entry entry;
        pick_entry(call->db, total, &entry);
        if (!has_expired(call, &entry) || --tries_left == 0) {
            reply_bulk(call->reply, entry_key(&entry));
            return;
        }
        struct expired_keys expired = {};
        expired_keys_add(&expired, entry_key(&entry));
        expired_keys_remove(&expired, call);
    }
    reply_null(call->reply);
}

static const struct command listing_rows[] = {
    {"keys", cmd_keys, .arity = 2, .flags = CMD_READONLY | CMD_SOLO, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
     .since = "1.0.0", .syntax = "pattern", .summary = "Lists every key whose name matches a glob pattern.",
     .tips = "request_policy:all_shards nondeterministic_output_order"},
    {"scan", cmd_scan, .arity = -2, .flags = CMD_READONLY | CMD_SOLO, .acl = ACL_KEYSPACE, .since = "2.8.0",
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
     .summary = "Lists the keys a few at a time.",
     .tips = "nondeterministic_output request_policy:special response_policy:special"},
    {"randomkey", cmd_randomkey, .arity = 1, .flags = CMD_READONLY | CMD_SOLO, .acl = ACL_KEYSPACE,
     .since = "1.0.0", .summary = "Names a key picked at random.",
     .tips = "request_policy:all_shards response_policy:special nondeterministic_output"},
};

COMMAND_FAMILY("generic", listing_rows)
