/* The commands on whole databases. */
#include "server/databases.h"

#include <limits.h>

#include "server/args.h"

static void cmd_dbsize(struct call *call)
{
    reply_integer(call->reply, (int64_t)database_size(call->db));
}

static void flush(struct call *call, int db)
{
    bool in_background = call->argc == 2 && slice_is(call->argv[1], "async");
    bool at_once = call->argc == 1 || (call->argc == 2 && slice_is(call->argv[1], "sync"));
    if (!in_background && !at_once) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    database_flush(call, db, in_background);
    reply_ok(call->reply);
}

static void cmd_flushdb(struct call *call)
{
    flush(call, call->db);
}

static void cmd_flushall(struct call *call)
{
    flush(call, -1);
}

static void cmd_swapdb(struct call *call)
{
    int64_t first, second;
    if (!arg_integer_between(call, call->argv[1], INT_MIN, INT_MAX, &first, "ERR invalid first DB index") ||
        !arg_integer_between(call, call->argv[2], INT_MIN, INT_MAX, &second, "ERR invalid second DB index"))
        return;
    if (first < 0 || first >= database_count || second < 0 || second >= database_count) {
        reply_error(call->reply, ERR_DB_INDEX);
        return;
    }
    database_swap(call, (int)first, (int)second);
    reply_ok(call->reply);
}

static const struct command database_rows[] = {
    {"dbsize", cmd_dbsize, .arity = 1, .flags = CMD_READONLY | CMD_FAST | CMD_SOLO, .acl = ACL_KEYSPACE,
     .since = "1.0.0", .summary = "Counts the keys of the selected database.",
     .tips = "request_policy:all_shards response_policy:agg_sum"},
    {"flushdb", cmd_flushdb, .arity = -1, .flags = CMD_WRITE | CMD_SOLO, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
     .since = "1.0.0", .syntax = "[ASYNC | SYNC]", .summary = "Empties the selected database.",
     .tips = "request_policy:all_shards response_policy:all_succeeded"},
    {"flushall", cmd_flushall, .arity = -1, .flags = CMD_WRITE | CMD_SOLO,
     .acl = ACL_KEYSPACE | ACL_DANGEROUS, .since = "1.0.0", .syntax = "[ASYNC | SYNC]",
     .summary = "Empties every database.", .tips = "request_policy:all_shards response_policy:all_succeeded"},
    {"swapdb", cmd_swapdb, .arity = 3, .flags = CMD_WRITE | CMD_FAST | CMD_SOLO,
     .acl = ACL_KEYSPACE | ACL_DANGEROUS, .since = "4.0.0", .syntax = "index1 index2",
     .summary = "Exchanges the contents of two databases."},
};

COMMAND_FAMILY("server", database_rows)
