/* What running one shard's part of a batch leaves behind: replies, pushes and journal effects, each in the
 * order of the tasks. Whoever holds that shard writes it; a joint uses the runner of its lowest shard. */
#pragma once

#include "server/push.h"
#include "shard/plan.h"

/* For one client, or, if it has an audience, for that: see broadcast.h. */
struct push {
    struct client *client;
    push_delivery *deliver;
    struct blob *audience;
    struct blob *payload;
    uint32_t task;
    uint32_t wake_rank; /* Orders the pushes of one task; see the runner's. */
    /* Of pushes in a row that share a blob, only the first holds a reference to it. */
    bool holds_audience;
    bool holds_payload;
};

struct push_list {
    struct push *items;
    uint32_t count;
    uint32_t capacity;
};

struct push *push_list_add(struct push_list *list, const struct push *push);
void push_list_clear(struct push_list *list);

/* One command for the journal. It ends at `end` of the runner's `effect_output`. */
struct effect {
    struct output_mark end;
    uint32_t task;
    int db;
};

/* Arguments that were read into blobs of their own. */
struct long_arguments {
    struct blob **blobs;
    uint32_t count;
    uint32_t capacity;
};

struct runner {
    alignas(CACHE_LINE) struct reply reply;
    struct plan *plan;
    const struct long_arguments *long_arguments; /* The batch's, if there is one. */
    uint32_t task;                               /* The one running. */
    bool abandon_unit; /* Set by an EXEC that fails: the transaction's commands are passed over. */

    /* Keys whose waiters are to be tried when the running command or transaction ends. */
    struct wait_queue *first_ready;
    struct wait_queue *last_ready;
    /* A transaction's waiters are served shard by shard, but their pushes must come as on one shard: after
     * those of its last task, `wake_task`, and in the order in which their keys became ready, which is
     * `wake_rank`. That is zero unless waiters are being served. */
    uint32_t wake_task;
    uint32_t wake_rank;

    struct push_list pushes;
    size_t broadcast_capacity; /* Of the latest broadcast's payload. */
    struct output effect_output;
    struct effect *effects;
    uint32_t effect_count;
    uint32_t effect_capacity;
};

/* Whether effects are recorded. Changes only while frozen. */
extern bool journal_is_on;

static inline void runner_place_push(const struct runner *runner, struct push *push)
{
    push->task = runner->wake_rank ? runner->wake_task : runner->task;
    push->wake_rank = runner->wake_rank;
}

/* The blob that holds just these bytes of the batch's input, or nullptr. */
struct blob *runner_argument_blob(const struct runner *runner, struct slice argument);

/* Long arguments are shared with their blobs, or else copied only once on their way through the journal. */
void runner_add_effect(struct runner *runner, int db, const struct slice *argv, int argc);

/* Makes an effect of what has been appended to `effect_output` since the last. */
void runner_end_effect(struct runner *runner, int db);

void runner_drop_effects(struct runner *runner);

/* Readies it for another batch. */
void runner_clear(struct runner *runner);

/* Frees the buffers of a cleared runner, unless they are small. */
void runner_trim(struct runner *runner);
