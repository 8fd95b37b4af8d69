#include "server/replication/wait.h"

#include "server/args.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/home_clients.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "server/replication/role.h"
#include "server/waiters.h"
#include "storage/base/number.h"

#define ERR_WAIT_ON_REPLICA                                                                                  \
    "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is " \
    "configured to be writable (which is not the default) writes to replicas are just local and are not "    \
    "propagated."
#define ERR_WAITAOF_ON_REPLICA                                                                         \
    "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are " \
    "just local and are not propagated."
#define ERR_NO_AOF "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."

enum { WAITAOF_ARGC = 4 };

struct copies {
    int64_t local;
    int64_t replicas;
};

static struct home_waits {
    alignas(CACHE_LINE) struct waiter *first;
    uint64_t seen_synced_offset;
    atomic_bool has_any; /* Set before a waiter is first judged, so that no later ACK goes unnoticed. */
    atomic_bool has_news;
} waits_of_home[SHARDS_MAX];

static uint64_t latest_write(const struct client *client)
{
    return atomic_load_explicit(&client->journal_offset, memory_order_relaxed);
}

static struct copies count_copies(const struct client *client, bool on_disk)
{
    struct replica_counts counts = replicas_count(history_offset_of(latest_write(client)), 0);
    if (on_disk)
        return (struct copies){aof_has_synced(latest_write(client)), counts.synced};
    return (struct copies){0, counts.reached};
}

static void reply_copies(struct reply *reply, struct copies copies, bool on_disk)
{
    if (on_disk) {
        reply_array(reply, 2);
        reply_integer(reply, copies.local);
    }
    reply_integer(reply, copies.replicas);
}

static void reply_on_timeout(const struct waiter *waiter, struct reply *reply)
{
    bool on_disk = waiter->argc == WAITAOF_ARGC;
    reply_copies(reply, count_copies(waiter->client, on_disk), on_disk);
}

static struct copies wanted_copies(const struct waiter *waiter)
{
    struct copies wanted = {};
    int_parse(waiter->argv[waiter->argc - 2], &wanted.replicas);
    if (waiter->argc == WAITAOF_ARGC)
        int_parse(waiter->argv[1], &wanted.local);
    return wanted;
}

/* Answers and frees the waiter if it need not wait. Otherwise returns how many copies are missing. */
static struct copies judge(struct waiter *waiter)
{
    struct client *client = waiter->client;
    bool on_disk = waiter->argc == WAITAOF_ARGC;
    struct copies wanted = wanted_copies(waiter), copies = count_copies(client, on_disk);
    struct copies missing = {wanted.local > copies.local, wanted.replicas > copies.replicas};
    const char *error = wanted.local && !aof_is_on() ? ERR_NO_AOF : nullptr;
    error = server_is_replica() ? ERR_UNBLOCKED : error;
    if (waiter->ended || client->killed || ((missing.local || missing.replicas) && !error))
        return missing;

    struct reply reply = {.protocol = waiter->protocol};
    if (error)
        reply_error(&reply, error);
    else
        reply_copies(&reply, copies, on_disk);
    client_send(client, buffer_slice(&reply.output.bytes));
    output_free(&reply.output);
    home_end_wait(client);
    return (struct copies){};
}

void wait_begin(struct client *client)
{
    struct home_waits *waits = &waits_of_home[client->home->index];
    client->waiter->ended = false;
    waiter_join_list(client->waiter, &waits->first);
    waits->has_any = true;
    struct copies missing = judge(client->waiter);
    if (missing.local)
        aof_request_sync();
    if (missing.replicas)
        replicas_request_acks(history_offset_of(latest_write(client)));
}

void waits_serve(struct home *home)
{
    struct home_waits *waits = &waits_of_home[home->index];
    if (likely(!atomic_load_explicit(&waits->has_any, memory_order_relaxed)))
        return;
    uint64_t synced_offset = aof_synced_offset();
    if (atomic_exchange(&waits->has_news, false) || synced_offset != waits->seen_synced_offset) {
        waits->seen_synced_offset = synced_offset;
        struct waiter *next;
        for (struct waiter *waiter = waits->first; waiter; waiter = next) {
            next = waiter->next_listed;
            judge(waiter);
        }
    }
    waits->has_any = waits->first != nullptr;
}

void waits_recheck(void)
{
    for (unsigned index = 0; index < shard_count; index++) {
        if (waits_of_home[index].has_any) {
            waits_of_home[index].has_news = true;
            doorbell_ring(&homes.all[index]->doorbell);
        }
    }
}

/* Writes that the client sent ahead in the same batch are not in the journal yet. */
static bool follows_own_write(const struct call *call)
{
    const struct batch *batch = (const struct batch *)call->runner->plan;
    for (uint32_t index = 0; index < batch->tasks[call->runner->task].unit; index++) {
        const struct task *task = &batch->tasks[index];
        if (task->client == call->client && task->command &&
            (task->command->flags & CMD_WRITE || task->command->acl & ACL_SCRIPTING))
            return true;
    }
    return false;
}

static void wait_for_copies(struct call *call, int64_t timeout_ms)
{
    bool on_disk = call->argc == WAITAOF_ARGC;
    if (blocking_wait(call, &(struct wait_request){.timeout_ms = timeout_ms})) {
        struct waiter *waiter = call->client->waiter;
        waiter->shards = shard_bit(call->client->home->index);
        waiter->reply_on_timeout = reply_on_timeout;
        /* Until wait_begin(), an interruption's reply would overtake the client's earlier replies. */
        waiter->ended = true;
    } else if (!call->client || follows_own_write(call)) {
        reply_copies(call->reply, (struct copies){}, on_disk);
    } else {
        reply_copies(call->reply, count_copies(call->client, on_disk), on_disk);
    }
}

static void cmd_wait(struct call *call)
{
    int64_t replicas, timeout_ms;
    if (server_is_replica())
        reply_error(call->reply, ERR_WAIT_ON_REPLICA);
    else if (arg_integer(call, call->argv[1], &replicas, nullptr) &&
             blocking_parse_milliseconds(call, call->argv[2], &timeout_ms))
        wait_for_copies(call, timeout_ms);
}

static void cmd_waitaof(struct call *call)
{
    int64_t local, replicas, timeout_ms;
    if (!arg_integer_between(call, call->argv[1], 0, 1, &local, nullptr) ||
        !arg_count(call, call->argv[2], &replicas, nullptr) ||
        !blocking_parse_milliseconds(call, call->argv[3], &timeout_ms))
        return;
    if (server_is_replica())
        reply_error(call->reply, ERR_WAITAOF_ON_REPLICA);
    else if (local && !aof_is_on())
        reply_error(call->reply, ERR_NO_AOF);
    else
        wait_for_copies(call, timeout_ms);
}

#define WAIT_ROW \
    .flags = CMD_BLOCKING, .acl = ACL_CONNECTION, .tips = "request_policy:all_shards response_policy:agg_min"

static const struct command wait_commands[] = {
    {"wait", cmd_wait, .arity = 3, WAIT_ROW, .since = "3.0.0", .syntax = "numreplicas timeout",
     .summary = "Waits until replicas have applied the connection's writes."},
    {"waitaof", cmd_waitaof, .arity = WAITAOF_ARGC, WAIT_ROW, .since = "7.2.0",
     .syntax = "numlocal numreplicas timeout",
     .summary = "Waits until the connection's writes are on the disk, here or on replicas."},
};

COMMAND_FAMILY("generic", wait_commands)
