/* The commands that carry a value, with its deadline, to another key or database. */
#include <limits.h>

#include "server/args.h"
#include "server/commands/keys/displaced.h"
#include "server/databases.h"
#include "server/memory/ceiling.h"
#include "storage/types/string.h"

#define ERR_SAME_OBJECT "ERR source and destination objects are the same"

/* Makes way for `source`. Returns false if the key exists and may not be replaced. */
static bool clear_destination(struct call *call, struct slice key, const struct entry *source, bool replace,
                              struct displaced *displaced)
{
    struct entry old;
    bool found = call_write(call, key, &old);
    if (found && !replace)
        return false;
    *displaced = displace(call, found ? &old : nullptr, source);
    return true;
}

static unsigned form_under_new_key(const struct entry *source)
{
    return entry_type(source) == TYPE_STRING ? string_form_when_moved(source) : entry_form(source);
}

/* Returns false if the destination is in the way. The keys differ. */
static bool rename_entry(struct call *call, struct entry *entry, bool replace)
{
    struct slice from = call->argv[1], to = call->argv[2];
    struct displaced displaced;
    if (!clear_destination(call, to, entry, replace, &displaced))
        return false;
    entry_set_form(entry, form_under_new_key(entry));
    call_detach(call, entry);
    call_store(call, to, entry);
    call_changed_many(call, from, EVENT_GENERIC, "rename_from", 0);
    call_changed(call, to, EVENT_GENERIC, "rename_to");
    announce_displaced(call, to, displaced);
    return true;
}

static void rename_key(struct call *call, bool replace)
{
    struct entry entry;
    if (!call_write(call, call->argv[1], &entry)) {
        reply_error(call->reply, ERR_NO_SUCH_KEY);
        return;
    }
    bool renamed = !slice_equal(call->argv[1], call->argv[2]) && rename_entry(call, &entry, replace);
    if (replace)
        reply_ok(call->reply);
    else
        reply_integer(call->reply, renamed);
}

static void cmd_rename(struct call *call)
{
    rename_key(call, true);
}

static void cmd_renamenx(struct call *call)
{
    rename_key(call, false);
}

static bool arg_database(struct call *call, struct slice text, int *db)
{
    int64_t index;
    if (!arg_integer_between(call, text, INT_MIN, INT_MAX, &index, nullptr))
        return false;
    *db = (int)index;
    if (*db >= 0 && *db < database_count)
        return true;
    reply_error(call->reply, ERR_DB_INDEX);
    return false;
}

static bool move_entry(struct call *call, struct slice key, struct entry *entry, int to_db)
{
    int from_db = call->db;
    struct entry in_the_way;
    call->db = to_db;
    bool taken = call_write(call, key, &in_the_way);
    call->db = from_db;
    if (taken)
        return false;

    call_detach(call, entry);
    call->db = to_db;
    call_store(call, key, entry);
    call->db = from_db;
    call_changed_many(call, key, EVENT_GENERIC, "move_from", 0);
    call->db = to_db;
    call_changed(call, key, EVENT_GENERIC, "move_to");
    call->db = from_db;
    return true;
}

static void cmd_move(struct call *call)
{
    struct slice key = call->argv[1];
    int to_db;
    if (!arg_database(call, call->argv[2], &to_db))
        return;
    struct entry entry;
    if (to_db == call->db)
        reply_error(call->reply, ERR_SAME_OBJECT);
    else
        reply_integer(call->reply, call_write(call, key, &entry) && move_entry(call, key, &entry, to_db));
}

static bool copy_entry(struct call *call, const struct entry *source, struct slice to, bool replace)
{
    struct displaced displaced;
    if (!clear_destination(call, to, source, replace, &displaced))
        return false;
    struct entry copy;
    entry_init_copy(&copy, source);
    entry_set_form(&copy, form_under_new_key(source));
    call_store(call, to, &copy);
    call_changed(call, to, EVENT_GENERIC, "copy_to");
    announce_displaced(call, to, displaced);
    return true;
}

static void cmd_copy(struct call *call)
{
    struct slice from = call->argv[1], to = call->argv[2];
    int from_db = call->db, to_db = call->db;
    bool replace = false;
    for (int i = 3; i < call->argc; i++) {
        if (slice_is(call->argv[i], "replace")) {
            replace = true;
        } else if (slice_is(call->argv[i], "db") && i + 1 < call->argc) {
            if (!arg_database(call, call->argv[++i], &to_db))
                return;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return;
        }
    }
    if (from_db == to_db && slice_equal(from, to)) {
        reply_error(call->reply, ERR_SAME_OBJECT);
        return;
    }

    struct entry source;
    bool found = call_read(call, from, &source);
    /* A copy of a long string shares its bytes. */
    if (found && entry_type(&source) != TYPE_STRING && !ceiling_admits(call, entry_bytes(&source)))
        return;
    call->db = to_db;
    reply_integer(call->reply, found && copy_entry(call, &source, to, replace));
    call->db = from_db;
}

static const struct command move_rows[] = {
    {"rename", cmd_rename, .arity = 3, .flags = CMD_WRITE, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, KEY_OW | KEY_UPDATE)}, .since = "1.0.0",
     .syntax = "key newkey", .summary = "Gives a key another name, replacing any key of that name."},
    {"renamenx", cmd_renamenx, .arity = 3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, KEY_OW | KEY_INSERT)}, .since = "1.0.0",
     .syntax = "key newkey", .summary = "Gives a key another name, unless that is taken."},
    {"move", cmd_move, .arity = 3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "1.0.0", .syntax = "key db",
     .summary = "Takes a key to another database, unless its name is taken there."},
    {"copy", cmd_copy, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_KEYSPACE,
     .keys = {KEY_AT(1, KEY_READ), KEY_AT(2, KEY_OW | KEY_UPDATE)}, .since = "6.2.0",
     .syntax = "source destination [DB destination-db] [REPLACE]",
     .summary = "Duplicates a value and its deadline under another key."},
};

COMMAND_FAMILY("generic", move_rows)
