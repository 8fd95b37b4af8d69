/* A connected client. Its home thread owns it. Another thread may use it only to run one of its
 * CMD_USES_CLIENT commands, or while the server is frozen. */
#pragma once

#include <stdatomic.h>

#include "net/connection.h"
#include "net/request.h"
#include "server/command.h"
#include "server/config.h"
#include "shard/shards.h"
#include "shard/sync.h"

enum reply_mode { REPLIES_ON, REPLIES_OFF, REPLIES_SKIP_NEXT, REPLIES_SKIP_THIS };

struct client {
    struct connection connection;
    struct request_progress progress;
    struct home *home;
    uint64_t id; /* Never changes, so any thread may read it. */

    /* What commands set. */
    int db;
    uint8_t protocol;
    uint8_t reply_mode;
    bool authenticated;
    bool no_touch;
    bool no_evict;
    /* Nothing more is parsed, and it is closed once its replies have been sent. Any thread may read it. */
    _Atomic bool close_after_reply;
    char *name; /* These three are nullptr until set. */
    char *library_name;
    char *library_version;
    struct user *user; /* Never nullptr. server/acl/acl.h says when it may change. */
    bool is_monitor;

    /* Each is nullptr unless the client is using that feature. */
    struct transaction *transaction;
    struct watcher *watcher;
    struct waiter *waiter;
    /* Atomic because its home thread may ask whether it is nullptr while a SUBSCRIBE runs elsewhere. */
    struct subscriber *_Atomic subscriber;
    struct tracker *tracker;
    struct replica *replica;
    struct applier *applier; /* For the internal client that replays a stream. */

    /* Where its latest write ends in the journal. Set by the thread that retires its batch; relaxed. */
    _Atomic uint64_t journal_offset;

    /* For CLIENT LIST and the limits. */
    const struct command *last_command;
    uint64_t command_count;
    int64_t created_ms; /* These three are on the steady clock. */
    int64_t last_active_ms;
    int64_t over_soft_limit_since_ms;
    size_t evictable_bytes; /* Its part of the total for maxmemory-clients. */

    /* See client_start_receiving_pushes(). */
    bool receives_pushes;

    /* What the replies written so far have told it, which decides the form of a push. `protocol` and
     * `subscriber` may be ahead of that, as they change before the pushes of earlier commands are written. */
    bool expects_resp3;
    bool expects_messages;

    /* Set as soon as its input ends or it is killed, a turn or two before its waiter is cancelled, so
     * that nothing is popped for it meanwhile. Relaxed: it publishes no other data. */
    atomic_bool hung_up;

    /* Its home thread's bookkeeping. */
    bool in_batch;          /* Some of its commands are in the order. */
    bool wants_turn;        /* It may have something to parse or to end, as soon as it is out of the batch. */
    bool is_ready;          /* It is in its home's queue. */
    bool killed;            /* To be closed without sending more. */
    bool lingers;           /* See linger.h. */
    bool leaving;           /* Its closing is in the order, or done. */
    uint32_t end_task;      /* While `in_batch`: the task after its last. */
    uint64_t muted_command; /* `command_count` after the latest command that CLIENT REPLY silenced. */
    struct buffer postponed; /* A parsed command that may not run yet. */
    struct client_ties {
        uint64_t *key_hashes;
        size_t count;
        shard_set shards;
    } ties;
    bool uses_tls;
    size_t rank; /* How many clients there were, with this one, when it was accepted. */
    struct letter arrival;
    struct client *next_ready;
    struct client *previous;
    struct client *next;
};

/* Visits every client, in order of id, until `visit` returns false. Only while frozen. */
void clients_visit(bool (*visit)(void *context, struct client *client), void *context);
void clients_visit_even_killed(bool (*visit)(void *context, struct client *client), void *context);
struct client *client_with_id(uint64_t id);

/* Connections open now. Any thread may ask. */
size_t clients_connected(void);

/* Closes another client without sending what it is still owed. Only while frozen. */
void client_kill(struct client *client);

void client_free(struct client *client);

/* Whether others can push to it: it is subscribed, tracking or the like. Ending those needs a frozen call. */
bool client_has_registrations(const struct client *client);
void client_end_registrations(struct call *call, struct client *client);

/* Call it, while frozen, before pushing to a client that has no subscriber, tracker or waiter. */
void client_start_receiving_pushes(struct client *client);

enum client_class client_class(const struct client *client);

/* Whether it waits for a key, or for a pause to end. Only while frozen. */
bool client_is_blocked(const struct client *client);

/* Whether the client must authenticate before other commands. */
bool client_needs_auth(const struct client *client);

/* For CLIENT LIST: commands queued by MULTI (-1 outside one), their bytes, and keys watched. */
int64_t client_queued_commands(const struct client *client);
size_t client_queued_bytes(const struct client *client);
size_t client_watched_keys(const struct client *client);

/* On its home thread: false once it is being closed. */
static inline bool client_takes_pushes(const struct client *client)
{
    return !client->killed && !client->close_after_reply;
}
