/* The command table. Each command is declared once, in a row beside its handler; arity checks, routing,
 * COMMAND and the compatibility page all read that row. The table is fixed once the server has started. */
#pragma once

#include "storage/base/check.h"
#include "storage/base/slice.h"

struct call;

enum command_flag {
    /* Redis's flags, which COMMAND reports. */
    CMD_WRITE = 1 << 0,
    CMD_READONLY = 1 << 1,
    CMD_DENYOOM = 1 << 2,
    CMD_ADMIN = 1 << 3,
    CMD_PUBSUB = 1 << 4,
    CMD_NOSCRIPT = 1 << 5,
    CMD_BLOCKING = 1 << 6,
    CMD_LOADING = 1 << 7,
    CMD_STALE = 1 << 8,
    CMD_SKIP_MONITOR = 1 << 9,
    CMD_SKIP_SLOWLOG = 1 << 10,
    CMD_ASKING = 1 << 11,
    CMD_FAST = 1 << 12,
    CMD_NO_AUTH = 1 << 13,
    CMD_NO_MANDATORY_KEYS = 1 << 14,
    CMD_NO_ASYNC_LOADING = 1 << 15,
    CMD_NO_MULTI = 1 << 16,
    CMD_ALLOW_BUSY = 1 << 17,
    CMD_MAY_REPLICATE = 1 << 18,

    /* Where it runs. With none of these it runs holding the shards of its keys; if it has no keys, it runs
     * on the connection's own thread as soon as it is parsed, and may use and change its own client. */

    /* Holds every shard: it may touch any key, and change what other commands read without a lock. */
    CMD_SOLO = 1 << 19,
    /* Solo, and every thread's network work stands still too: it may use all clients, the settings, and
     * whatever is read while parsing. The connection's next command waits for it. */
    CMD_FREEZE = 1 << 20,
    /* It uses its own client while holding shards, so the connection's next command waits for it. */
    CMD_USES_CLIENT = 1 << 21,
    /* It runs at once inside MULTI, instead of being queued. */
    CMD_UNQUEUED = 1 << 22,
    /* A RESP2 connection may send it while subscribed. */
    CMD_WHILE_SUBSCRIBED = 1 << 23,
    /* Its row has `most_growth`. Set when the table is built. */
    CMD_GROWS = 1 << 29,
    /* Its key specification only routes it by its channels. Redis has none, so COMMAND does not show it. */
    CMD_HIDDEN_KEYS = 1 << 30,
};

/* ACL categories. Those that follow from the flags (read, write, fast, slow, admin, pubsub, blocking, and
 * dangerous for admin commands) are added to what the row gives. */
enum acl_category {
    ACL_KEYSPACE = 1 << 0,
    ACL_READ = 1 << 1,
    ACL_WRITE = 1 << 2,
    ACL_SET = 1 << 3,
    ACL_SORTEDSET = 1 << 4,
    ACL_LIST = 1 << 5,
    ACL_HASH = 1 << 6,
    ACL_STRING = 1 << 7,
    ACL_BITMAP = 1 << 8,
    ACL_HYPERLOGLOG = 1 << 9,
    ACL_GEO = 1 << 10,
    ACL_STREAM = 1 << 11,
    ACL_PUBSUB = 1 << 12,
    ACL_ADMIN = 1 << 13,
    ACL_FAST = 1 << 14,
    ACL_SLOW = 1 << 15,
    ACL_BLOCKING = 1 << 16,
    ACL_DANGEROUS = 1 << 17,
    ACL_CONNECTION = 1 << 18,
    ACL_TRANSACTION = 1 << 19,
    ACL_SCRIPTING = 1 << 20,
    ACL_BLOOM = 1 << 21,
};

/* What a command does to a key, in the words of Redis's key specifications. */
enum key_flag {
    KEY_RO = 1 << 0,
    KEY_RW = 1 << 1,
    KEY_OW = 1 << 2,
    KEY_RM = 1 << 3,
    KEY_ACCESS = 1 << 4,
    KEY_UPDATE = 1 << 5,
    KEY_INSERT = 1 << 6,
    KEY_DELETE = 1 << 7,
    KEY_NOT_KEY = 1 << 8,
    KEY_INCOMPLETE = 1 << 9,
    KEY_VARIABLE_FLAGS = 1 << 10,

    KEY_READ = KEY_RO | KEY_ACCESS,
};

enum key_search { KEYS_NONE, KEYS_IN_RANGE, KEYS_AFTER_COUNT, KEYS_UNKNOWN };

struct key_spec {
    const char *keyword; /* If set, the keys start after this word, which is sought from `index` on. */
    uint16_t flags;
    uint8_t search;
    int8_t index; /* Of the first key, or of the count of keys. */
    int8_t last;  /* Relative to the first key; negative counts from the end of the arguments. */
    uint8_t step;
    uint8_t share; /* If set, only the first 1/share of the remaining arguments are keys. */
};

// clang-format off
#define KEY_AT(at, key_flags) {.search = KEYS_IN_RANGE, .index = (at), .step = 1, .flags = (key_flags)}
#define KEY_RANGE(first, last_key, key_step, key_flags) \
    {.search = KEYS_IN_RANGE, .index = (first), .last = (last_key), .step = (key_step), .flags = (key_flags)}
#define KEY_COUNTED(count_at, key_step, key_flags) \
    {.search = KEYS_AFTER_COUNT, .index = (count_at), .step = (key_step), .flags = (key_flags)}
// clang-format on

enum { KEY_SPECS_MAX = 3 };

/* A command that treats each key by itself runs as one piece per key when its keys are on several shards:
 * the handler sees the command's name and one step of arguments. This says how the replies are joined. */
enum command_split { SPLIT_NEVER, SPLIT_ARRAY, SPLIT_SUM, SPLIT_STATUS };

typedef void key_visitor(void *context, int index, unsigned key_flags);

struct command {
    const char *name; /* In lower case; "container|subcommand" for a subcommand. */
    void (*run)(struct call *call);
    int arity; /* Negative means at least that many. */
    uint32_t flags;
    uint32_t acl;
    struct key_spec keys[KEY_SPECS_MAX];

    /* The argument that the command looks up inside its first key's value, if any, for prefetching. */
    uint8_t member;
    uint8_t split;

    /* Optional: finds the keys where `keys` cannot do so exactly. Only the arity has been checked. */
    void (*find_keys)(const struct slice *argv, int argc, key_visitor *visit, void *context);

    /* Optional: further flags for these arguments, such as CMD_SOLO. Runs while the command is parsed. */
    uint32_t (*more_flags)(const struct slice *argv, int argc);

    /* Optional, for a write to one key that can store far more than its request holds: about how long it can
     * make the value, or UINT64_MAX if that is unknown. Only the arity has been checked. */
    uint64_t (*most_growth)(const struct slice *argv, int argc);

    const char *since;   /* The Redis version that introduced it. */
    const char *syntax;  /* Of the arguments: "key [NX | XX] field value [field value ...]". */
    const char *summary; /* One sentence. */
    const char *tips;    /* COMMAND's tips, separated by spaces. */
    const char *differs; /* Any known difference from Redis, for the compatibility page. */

    /* Filled in when the table is built. */
    uint16_t id; /* Below command_count(). */
    bool has_subcommands;
    bool has_one_key;
    const char *group;
    const char *spelling; /* What clients must send, in lower case: `name`, unless it has been renamed. */
    const struct command *parent;
};

/* Registers an array of rows before main() runs. A container needs a row of its own, without `run` unless
 * it also works without a subcommand. `group_name` is COMMAND DOCS's. */
#define COMMAND_FAMILY(group_name, rows)                    \
    [[gnu::constructor]] static void register_##rows(void)  \
    {                                                       \
        command_register(group_name, rows, COUNT_OF(rows)); \
    }

void command_register(const char *group, const struct command *rows, size_t count);

/* Builds the table from the registered rows. Call once, before any lookup. */
void command_table_setup(void);

/* For rename-command, before the server starts: makes a command answer only to `new`, or to nothing if that
 * is empty. Returns nullptr, or the reason for failure. */
const char *command_rename(struct slice old, struct slice new);

/* Rows by id, in order of name, subcommands included. */
size_t command_count(void);
const struct command *command_at(size_t id);

/* By a name in any letter case, such as "GET" or "config|get". nullptr if there is none. It knows nothing of
 * renaming, so that ACL rules keep their meaning. */
const struct command *command_named(struct slice name);

/* The row that these arguments ask for. nullptr if the command or subcommand is unknown. */
const struct command *command_lookup(const struct slice *argv, int argc);

static inline bool command_arity_fits(const struct command *command, int argc)
{
    return command->arity > 0 ? argc == command->arity : argc >= -command->arity;
}

/* The row's flags, and those that these arguments add. */
static inline uint32_t command_flags_for(const struct command *command, const struct slice *argv, int argc)
{
    return unlikely(command->more_flags) ? command->flags | command->more_flags(argv, argc) : command->flags;
}

/* Visits the keys among arguments of the right arity. Returns false if a count of keys is malformed. */
bool command_visit_keys(const struct command *command, const struct slice *argv, int argc, key_visitor *visit,
                        void *context);
