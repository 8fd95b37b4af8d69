/* The server's side of blocked commands; blocking.h is the handlers' side.
 *
 * A waiter is made by its client's blocking command and freed by the client's home thread. In between it is
 * guarded by the shards of its keys. It ends once, at one place in the order: served, timed out or cancelled.
 */
#pragma once

#include "server/blocking.h"
#include "server/share.h"

struct waiter {
    struct client *client;
    shard_set shards;
    int64_t timeout_ms;
    bool ended;

    /* Its home thread's. */
    int64_t due_us;
    size_t timer_place; /* Zero when it has no timer running. */

    struct waiter *next_listed;
    struct waiter **link_in_list; /* nullptr unless it is in a list. */

    /* Set if it waits for copies of its client's writes, rather than for keys: see replication/wait.h. */
    void (*reply_on_timeout)(const struct waiter *waiter, struct reply *reply);

    /* How to run it again. */
    const struct command *command;
    struct slice *argv;
    int argc;
    int db;
    uint32_t call_flags;
    uint8_t protocol;

    enum value_type type;
    bool wake_on_loss;
    bool try_every_waiter;
    int link_count;
    struct wait_link {
        struct waiter *waiter;
        struct wait_queue *queue;
        struct wait_link *previous;
        struct wait_link *next;
    } links[];
};

/* Note keys whose waiters may be able to go on. */
void waiters_key_changed(struct call *call, struct share *share, struct slice key);
void waiters_keyspace_replaced(struct call *call, struct share *share);

/* Tries the waiters of the keys noted, at the end of a command or transaction. */
void waiters_serve(const struct call *after);

/* These need the waiter's shards, and do nothing if it has ended. The first replies as for a timeout, or with
 * `error` if that is not nullptr, and returns whether it did. The second is for a client that is closing. */
bool waiter_interrupt(struct call *call, struct waiter *waiter, const char *error);
void waiter_cancel(struct waiter *waiter);

/* For its home thread. Freeing takes it out of the list again, and accepts nullptr. */
void waiter_join_list(struct waiter *waiter, struct waiter **first);
void waiter_free(struct waiter *waiter);
