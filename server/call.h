/* One command being run: all that a handler sees. A handler is plain single-threaded code. It may touch the
 * keys that its row declares (any key, if it is CMD_SOLO), checks its input before it changes anything,
 * and writes exactly one reply. Arguments are borrowed for the call. */
#pragma once

#include "net/reply.h"
#include "server/command.h"
#include "shard/shards.h"
#include "storage/entry.h"

/* The classes of keyspace notifications. */
enum event_class {
    EVENT_GENERIC = 1 << 0,
    EVENT_STRING = 1 << 1,
    EVENT_LIST = 1 << 2,
    EVENT_SET = 1 << 3,
    EVENT_HASH = 1 << 4,
    EVENT_ZSET = 1 << 5,
    EVENT_EXPIRED = 1 << 6,
    EVENT_EVICTED = 1 << 7,
    EVENT_STREAM = 1 << 8,
    EVENT_MODULE = 1 << 9,
    EVENT_KEY_MISS = 1 << 10,
    EVENT_NEW = 1 << 11,
    EVENT_OVERWRITTEN = 1 << 12,
    EVENT_TYPE_CHANGED = 1 << 13,
};

enum call_flag {
    CALL_IN_TRANSACTION = 1 << 0,
    CALL_IN_SCRIPT = 1 << 1,
    CALL_WOKEN = 1 << 2,         /* A blocked command, run again because one of its keys changed. */
    CALL_OUT_OF_MEMORY = 1 << 3, /* The server was over maxmemory when the call was ordered. */
    CALL_NO_TOUCH = 1 << 4,      /* CLIENT NO-TOUCH is on. */
    CALL_TRACKS_READS = 1 << 5,  /* The client caches what this call reads. */
    CALL_LATER_PIECE = 1 << 6,   /* A piece of a split command, other than its first. */
    CALL_FROZEN = 1 << 7,        /* See CMD_FREEZE. */
    CALL_REPLAYED = 1 << 8,      /* It comes from the append-only file or a primary: see applier.h. */
};

struct call {
    const struct slice *argv;
    int argc;
    int db; /* A handler may switch it to reach another database, and must switch it back. */
    struct reply *reply;
    int64_t now_ms; /* One reading for a whole command, transaction or script. */
    const struct command *command;
    uint32_t flags;

    /* Only its id may be read, unless the row's flags say otherwise. nullptr for the server's own work. */
    struct client *client;

    /* The rest is not for handlers. */
    shard_set held;
    struct runner *runner;
    struct output_mark reply_start;
    struct routed_key *next_key; /* Hashes already computed, in the order of the arguments. */
    const struct routed_key *fetched_keys_end;
    const struct routed_key *keys_end;
    const struct routed_key *last_key;
    void *subject; /* Of a task that the server made itself. */
    bool changed;
    bool journaled;
    bool error_is_counted; /* Its error reply only passes on that of a nested command. */
};

/* The time against which deadlines are judged. A replayed command must find all that it found at first, and
 * what has expired since is removed by later ones. */
static inline int64_t call_expiry_ms(const struct call *call)
{
    return unlikely(call->flags & CALL_REPLAYED) ? 0 : call->now_ms;
}

/* Finding keys. An expired key is removed, and not found. */

/* To read it: counts a hit or miss, and an access. */
bool call_read(struct call *call, struct slice key, struct entry *entry);
/* To change it. Never change an entry that was found in another way. */
bool call_write(struct call *call, struct slice key, struct entry *entry);
/* As call_read(), but not an access: for TTL, TYPE and EXISTS. */
bool call_inspect(struct call *call, struct slice key, struct entry *entry);
/* As call_inspect(), without the event "keymiss": for OBJECT. */
bool call_inspect_quietly(struct call *call, struct slice key, struct entry *entry);
/* Counts nothing. */
bool call_peek(struct call *call, struct slice key, struct entry *entry);

/* After KEY_WRONG_TYPE the error is already in the reply. */
enum key_state { KEY_MISSING, KEY_FOUND, KEY_WRONG_TYPE };

enum key_state call_read_as(struct call *call, struct slice key, enum value_type type, struct entry *entry);
enum key_state call_write_as(struct call *call, struct slice key, enum value_type type, struct entry *entry);

/* Creates an empty value if the key is missing. Returns false after replying WRONGTYPE. */
bool call_write_or_create(struct call *call, struct slice key, enum value_type type, struct entry *entry);

/* Adding and removing keys. These raise the events "new", "overwritten" and "type_changed" themselves;
 * the handler still calls call_changed(). */

/* The key must be missing. Its value is empty. */
void call_create(struct call *call, struct slice key, enum value_type type, struct entry *entry);

/* Gives the key a new value, in form 0 with `size` unset bytes of payload. `entry` and `found` are what
 * call_write() just gave for it. */
void call_replace(struct call *call, struct slice key, bool found, enum value_type type, size_t size,
                  int64_t deadline_ms, struct entry *entry);

/* Stores a detached entry, with its deadline, in place of whatever the key holds. The handle stays usable. */
void call_store(struct call *call, struct slice key, struct entry *detached);

void call_delete(struct call *call, struct entry *entry);

/* Removes the key and leaves its value detached, for call_store(). */
void call_detach(struct call *call, struct entry *entry);

/* Reporting changes. */

/* Call after every change to a key. It serves WATCH, blocked clients, client tracking and the journal, and
 * publishes `event` unless that is nullptr. */
void call_changed(struct call *call, struct slice key, enum event_class class, const char *event);

/* As call_changed(), but it counts as `count` changes towards the save rules, rather than as one. Redis
 * mostly counts the elements written or removed. */
void call_changed_many(struct call *call, struct slice key, enum event_class class, const char *event,
                       size_t count);

/* As call_changed(), for changes that Redis hides from WATCH and tracking, such as those to consumer groups.
 * It wakes no blocked client. */
void call_changed_unwatched(struct call *call, struct slice key, enum event_class class, const char *event);

/* For a change that belongs to no key, such as one to the function libraries: it only reaches the journal. */
void call_changed_server(struct call *call);

/* Has the commands that wait for the key run again, without reporting a change. */
void call_wake(struct call *call, struct slice key);

/* Deletes the key, and reports that with the event "del". */
void call_delete_and_report(struct call *call, struct slice key, struct entry *entry);

/* The same for a collection whose last elements have just been reported as removed: no further change is
 * counted. */
void call_delete_emptied(struct call *call, struct slice key, struct entry *entry);

/* Ends a STORE command: stores the detached `result` and reports `event`, or, if the result is empty,
 * discards it and deletes the key. */
void call_store_result(struct call *call, struct slice key, struct entry *result, bool empty,
                       enum event_class class, const char *event);

/* A command that changed something goes into the journal as it was sent. One that would not replay to the
 * same result (it is random, blocking, relative to the time, or rounds floats) gives its effects here
 * instead, as one or more commands. Skip costly preparation unless call_is_journaling(). */
void call_journal(struct call *call, const struct slice *argv, int argc);
bool call_is_journaling(const struct call *call);

/* Journals a side effect, such as the removal of expired fields, without replacing the command's own.
 * Call it before call_changed() is called for the command itself; it reports the change too. */
void call_side_effect(struct call *call, const struct slice *argv, int argc, enum event_class class,
                      const char *event);

/* The blob that holds exactly this argument, to be stored instead of a copy; or nullptr. It is borrowed. */
struct blob *call_argument_blob(const struct call *call, struct slice argument);

/* Limits. */

/* The longest string that the call may make. A replayed one has passed the limit of the server that ran it.
 */
uint64_t call_string_limit(const struct call *call);

/* For replies whose size comes from a number in the request rather than from the data. If the reply would
 * pass proto-max-bulk-len or memory-ceiling with `more_bytes` added, replaces it with an error and returns
 * false. */
bool call_reply_fits(struct call *call, size_t more_bytes);

/* Running commands. */

/* Runs the handler of a prepared call, and then does the counting, journaling and tracking. */
void call_run(struct call *call);

/* Runs a command inside `outer`, whose shards must cover its keys. The arity must have been checked.
 * `flags` are added to the outer call's. A SELECT changes outer->db. */
void call_nested(struct call *outer, const struct command *command, const struct slice *argv, int argc,
                 struct reply *reply, uint32_t flags);

/* Whether the call holds the shards that the command needs. */
bool call_covers(const struct call *call, const struct command *command, const struct slice *argv, int argc);
