/* A batch: what one thread's clients sent in one turn, as tasks, with the place where their replies collect.
 * Its home thread fills it, any thread may run its tasks, and the home then delivers the replies. Arguments
 * point into the clients' input, which is pinned meanwhile. */
#pragma once

#include "net/request.h"
#include "server/runner.h"
#include "server/share.h"
#include "shard/sync.h"

enum task_flag {
    TASK_CHORE = 1 << 0,   /* The server's own work: its row is in no table, and it is not counted. */
    TASK_FREEZES = 1 << 1, /* See CMD_FREEZE. */
    TASK_ANY_KEY = 1 << 2, /* It may change any key of its shards. */
    TASK_LIVE = 1 << 3,    /* An earlier task of its transaction may have changed its database or protocol. */
    TASK_WITHDRAWN = 1 << 4, /* It has been answered without running. */
    TASK_RECHECKED = 1 << 5, /* It was queued by MULTI, and its user may have lost the right to it since. */
};

/* What the client gets of a task's reply. The last three are for the pieces of a split command. */
enum task_reply {
    REPLY_WHOLE,
    REPLY_NONE,
    REPLY_ITEM,       /* Without the header of its array of one. */
    REPLY_ADDEND,     /* Added to a sum... */
    REPLY_LAST_ADDEND /* ...which is then sent. */
};

struct task {
    const struct command *command; /* nullptr if its reply was written while parsing. */
    struct client *client;
    void *subject;
    struct output_mark reply_end; /* In its runner; the reply starts where the runner's previous one ended. */
    uint32_t first_argument;
    int argc;
    uint32_t first_key;
    uint32_t key_count;
    uint32_t unit; /* The first task of its command or transaction. */
    int db;
    uint16_t call_flags;
    uint8_t flags;
    uint8_t protocol;
    uint8_t reply;
    uint8_t runner; /* The local one, until a shard runs it. */
    bool started;
};

/* The start of whatever a home finds in its mailbox. */
struct mail {
    struct letter letter;
    enum { MAIL_BATCH, MAIL_PARCEL } kind;
};

struct batch {
    struct plan plan; /* First, so that a plan leads to its batch. It counts the tasks. */
    struct mail mail;
    struct home *home;
    struct task *tasks;
    struct arguments arguments;
    struct long_arguments long_arguments;
    struct routed_key *keys;
    uint32_t key_count;
    uint32_t key_capacity;

    /* One for each shard, then the one for replies written while parsing. */
    struct runner *runners;
    struct runner *local;

    struct client **clients; /* Those with tasks here; an entry is nullptr once its client has been let go. */
    uint32_t client_count;
    uint32_t client_capacity;

    /* The runners' pushes for this home's clients, in the order of the tasks. */
    const struct push **own_pushes;
    uint32_t own_push_count;
    uint32_t own_push_capacity;
    bool has_listeners; /* Some client of it may get pushes, whose order among its replies then matters. */

    struct transaction *spent_transactions; /* Arguments point into these. */
    int64_t filled_ms;                      /* The time for commands that run while parsing. */
    uint32_t categories;                    /* The ACL categories of all its commands. */
    int64_t input_bytes;                    /* Of its requests, and what memory/growth.h charges. */
    int64_t input_allowance;                /* It is full once they reach this. */
    int64_t request_room;                   /* Or once its requests alone have used this up. */
    uint64_t charged_reach;                 /* For memory/growth.c. */
    bool out_of_memory;
    bool paused;
    bool is_loading;
    bool holds_large_keys;           /* See large_keys.h. */
    const char *write_refusal;       /* See persistence_write_refusal(). */
    const char *replication_refusal; /* See replication_write_refusal(). */
    bool is_stale;
    bool freezes;
    bool refusing; /* A script keeps the server busy: this batch is answered without being published. */
};

struct batch *batch_new(struct home *home, unsigned home_index);

/* Readies a delivered batch to be filled again. */
void batch_clear(struct batch *batch);

/* Frees an empty batch's larger buffers. Call it now and then: there is a runner for each pair of home and
 * shard, so their peak sizes would add up to a lot. */
void batch_trim(struct batch *batch);

static inline void batch_count_request(struct batch *batch, size_t bytes)
{
    batch->input_bytes += (int64_t)bytes;
    batch->request_room -= (int64_t)bytes;
}

static inline bool batch_has_enough_input(const struct batch *batch)
{
    return batch->input_bytes >= batch->input_allowance || batch->request_room <= 0;
}

/* Takes over the reference, unless `blob` is nullptr. */
void batch_keep_long_argument(struct batch *batch, struct blob *blob);

void batch_grow_tasks(struct batch *batch);

/* Appends a task that needs `shards` and is a unit by itself. The pointer lasts until the next is added. */
static inline struct task *batch_add_task(struct batch *batch, struct client *client, shard_set shards)
{
    if (unlikely(batch->plan.task_count == batch->plan.task_capacity))
        batch_grow_tasks(batch);
    uint32_t index = batch->plan.task_count++;
    batch->plan.needs[index] = (struct task_need){.shards = shards};
    batch->tasks[index] = (struct task){.client = client, .unit = index, .runner = (uint8_t)shard_count};
    return &batch->tasks[index];
}

/* Appends a task for what has just been written to the local runner's reply. */
struct task *batch_add_reply(struct batch *batch, struct client *client);

/* Appends the server's own work. The chore's handler finds `subject` in its call. */
struct task *batch_add_chore(struct batch *batch, const struct command *chore, void *subject,
                             shard_set shards);

static inline void batch_note_listener(struct batch *batch)
{
    batch->has_listeners = true;
    plan_keep_in_order(&batch->plan);
}

/* Makes one unit of the tasks from `first` on. */
void batch_join_tasks(struct batch *batch, uint32_t first);
