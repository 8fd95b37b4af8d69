/* A home: one thread with its event loop and its share of the connections. There is one for each shard.
 *
 * A turn gathers input, and then, until none is left, fills a batch, publishes it, runs what it can of it,
 * waits for the rest and delivers the replies. So a home has at most one batch in the order. */
#pragma once

#include <pthread.h>

#include "server/pipeline/batch.h"
#include "server/pipeline/doorbell.h"
#include "server/pipeline/linger.h"
#include "server/pipeline/polling.h"
#include "server/pipeline/preemption.h"
#include "server/pipeline/timers.h"
#include "shard/ties.h"

struct home {
    /* For any thread. */
    unsigned index;
    clockid_t cpu_clock; /* Its thread's. */
    alignas(CACHE_LINE) struct doorbell doorbell;
    struct mailbox mailbox; /* struct mail, in the order's order. Read only while no batch is in the order. */
    struct mailbox arrivals;   /* New clients. */
    atomic_bool batch_is_back; /* Set after the batch has been posted to `mailbox`. */
    atomic_size_t client_count;

    /* Held by the thread while it uses its clients and what follows, but never while it sleeps or runs the
     * order. A frozen command holds all of them. */
    alignas(CACHE_LINE) pthread_mutex_t lock;
    struct loop *loop;
    struct batch *batch;
    bool batch_in_order;
    struct client *first_client; /* In order of id. */
    struct client *last_client;
    struct client *first_ready;
    struct client *last_ready;
    struct client *killed_clients;  /* Their closing has yet to be ordered... */
    struct client *leaving_clients; /* ...or is in the batch. Both are linked as the ready ones are. */
    struct watcher *dropped_watchers;
    bool has_postponed;
    struct timers timers;
    struct lingering linger;

    /* The thread's own. */
    int64_t now_us; /* On the steady clock. */
    int64_t next_tick_us;
    uint64_t ticks;
    bool upkeep_due; /* Its shard has background work. The upkeep task writes this too. */
    struct polling polling;
    struct preemption preemption;
    struct batch *refusals; /* See busy.h. */
};

struct homes {
    struct home *all[SHARDS_MAX];
    struct order *order;
    struct ties ties;
};

extern struct homes homes;
extern thread_local struct home *this_home;

static inline int64_t home_now_ms(const struct home *home)
{
    return home->now_us / 1000;
}

/* Starts a thread for each shard. Returns false after logging why it could not. */
bool homes_start(void);

/* Waits until every home has finished its batch and sent what it can. They do nothing afterwards. */
void homes_stop(void);

bool homes_use_io_uring(void);
void homes_ring_all(void);
void home_post(struct home *home, struct mail *mail);

/* The start of a turn, with the lock held: takes in the gathered events and the new clients. Returns how many
 * events brought input. */
unsigned home_take_events(struct home *home);
