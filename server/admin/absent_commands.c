/* Commands of features that sherd leaves out, but that clients send to find out whether those are there. */
#include "server/admin/help.h"

static void cmd_no_cluster(struct call *call)
{
    reply_error(call->reply, "ERR This instance has cluster support disabled");
}

#define NO_CLUSTER .summary = "Fails, as on Redis without cluster mode."
#define ANY_TIME (CMD_LOADING | CMD_STALE)
#define VARIES "nondeterministic_output"

static const struct command cluster_commands[] = {
    {"asking", cmd_no_cluster, .arity = 1, .flags = CMD_FAST, .acl = ACL_CONNECTION, .since = "3.0.0",
     NO_CLUSTER},
    {"readonly", cmd_no_cluster, .arity = 1, .flags = ANY_TIME | CMD_FAST, .acl = ACL_CONNECTION,
     .since = "3.0.0", NO_CLUSTER},
    {"readwrite", cmd_no_cluster, .arity = 1, .flags = ANY_TIME | CMD_FAST, .acl = ACL_CONNECTION,
     .since = "3.0.0", NO_CLUSTER},
    {"cluster", nullptr, .arity = -2, .since = "3.0.0", NO_CLUSTER,
     .differs = "Most subcommands that change a cluster are unknown, rather than disabled."},
    {"cluster|countkeysinslot", cmd_no_cluster, .arity = 3, .flags = CMD_STALE, .since = "3.0.0",
     .syntax = "slot", NO_CLUSTER},
    {"cluster|getkeysinslot", cmd_no_cluster, .arity = 4, .flags = CMD_STALE, .tips = VARIES,
     .since = "3.0.0", .syntax = "slot count", NO_CLUSTER},
    {"cluster|help", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .since = "5.0.0", NO_CLUSTER},
    {"cluster|info", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .tips = VARIES, .since = "3.0.0",
     NO_CLUSTER},
    {"cluster|keyslot", cmd_no_cluster, .arity = 3, .flags = ANY_TIME, .since = "3.0.0", .syntax = "key",
     NO_CLUSTER},
    {"cluster|links", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .tips = VARIES, .since = "7.0.0",
     NO_CLUSTER},
    {"cluster|myid", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .since = "3.0.0", NO_CLUSTER},
    {"cluster|myshardid", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .tips = VARIES, .since = "7.2.0",
     NO_CLUSTER},
    {"cluster|nodes", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .tips = VARIES, .since = "3.0.0",
     NO_CLUSTER},
    {"cluster|replicas", cmd_no_cluster, .arity = 3, .flags = ANY_TIME | CMD_ADMIN, .tips = VARIES,
     .since = "5.0.0", .syntax = "node-id", NO_CLUSTER},
    {"cluster|reset", cmd_no_cluster, .arity = -2, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE,
     .since = "3.0.0", .syntax = "[HARD | SOFT]", NO_CLUSTER},
    {"cluster|shards", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .tips = VARIES, .since = "7.0.0",
     NO_CLUSTER},
    {"cluster|slaves", cmd_no_cluster, .arity = 3, .flags = ANY_TIME | CMD_ADMIN, .tips = VARIES,
     .since = "3.0.0", .syntax = "node-id", NO_CLUSTER},
    {"cluster|slots", cmd_no_cluster, .arity = 2, .flags = ANY_TIME, .tips = VARIES, .since = "3.0.0",
     NO_CLUSTER},
};

COMMAND_FAMILY("cluster", cluster_commands)

static void cmd_module_list(struct call *call)
{
    reply_array(call->reply, 0);
}

static void cmd_no_modules(struct call *call)
{
    reply_error(call->reply, "ERR MODULE command not allowed: sherd does not support modules");
}

#define NO_MODULES \
    .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING, .summary = "Fails: there are no modules."

static const struct command server_commands[] = {
    {"trimslots", cmd_no_cluster, .arity = -5, .flags = CMD_WRITE, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
     .since = "8.4.0", NO_CLUSTER},
    {"module|load", cmd_no_modules, .arity = -3, .since = "4.0.0", NO_MODULES},
    {"module|loadex", cmd_no_modules, .arity = -3, .since = "7.0.0", NO_MODULES},
    {"module|unload", cmd_no_modules, .arity = 3, .since = "4.0.0", NO_MODULES},
    {"module", nullptr, .arity = -2, .since = "4.0.0", .summary = "Asks about modules.",
     .differs = "Modules cannot be loaded."},
    {"module|help", help_from_rows, .arity = 2, .flags = ANY_TIME, .since = "5.0.0",
     .summary = "Describes the subcommands."},
    {"module|list", cmd_module_list, .arity = 2, .flags = CMD_ADMIN | CMD_NOSCRIPT,
     .tips = "nondeterministic_output_order", .since = "4.0.0", .summary = "Lists the loaded modules: none."},
};

COMMAND_FAMILY("server", server_commands)
