#include "server/pipeline/intake.h"

#include "net/long_argument.h"
#include "server/memory/eviction.h"
#include "server/persistence/applier.h"
#include "server/persistence/large_keys.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/admit.h"
#include "server/pipeline/home_clients.h"
#include "server/pipeline/pause.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "server/transaction.h"
#include "storage/base/clock.h"

/* A batch should stay in the core's own cache, yet give each shard enough tasks to be worth taking. */
enum { BATCH_TASKS_MIN = 256, BATCH_TASKS_PER_SHARD = 32 };

/* Large values end a batch sooner. The journal copies them, into buffers that maxmemory does not count. */
enum { BATCH_BYTES_PER_TASK = 512 };

static void refuse_protocol(struct batch *batch, struct client *client, const char *problem)
{
    reply_errorf(&batch->local->reply, "ERR Protocol error: %s", problem);
    stats_count_error(SLICE("ERR "));
    batch_add_reply(batch, client);
    client->close_after_reply = true;
}

/* Appends the arguments of the client's next request. Returns false if there is none yet. */
static inline bool parse_next(struct batch *batch, struct client *client)
{
    struct connection *connection = &client->connection;
    if (connection->parsed_bytes == connection->input.len)
        return false;
    struct request_limits limits = {(size_t)config.proto_max_bulk_len, client_needs_auth(client)};
    if (unlikely(client->applier))
        limits.bulk_bytes = INT32_MAX;
    struct request request;
    enum request_status status = request_parse(connection->input.data + connection->parsed_bytes,
                                               connection->input.len - connection->parsed_bytes, &limits,
                                               &client->progress, &batch->arguments, &request);
    if (unlikely(status == REQUEST_INVALID))
        refuse_protocol(batch, client, request.error);
    if (unlikely(status == REQUEST_INCOMPLETE))
        batch->input_bytes += (int64_t)long_argument_begin(connection, &client->progress, &request);
    if (unlikely(status != REQUEST_COMPLETE))
        return false;
    if (unlikely(request.size + connection->long_argument.filled >= REQUEST_LONG_BYTES))
        batch_keep_long_argument(batch, long_argument_end(connection, &client->progress, &request));
    connection->parsed_bytes += request.size;
    batch_count_request(batch, request.size);
    return true;
}

/* The saved bytes must last as long as the batch, as a spent transaction's do. */
static void restore_postponed(struct batch *batch, struct client *client)
{
    struct transaction *holder = mem_alloc(sizeof *holder);
    *holder = (struct transaction){.commands = client->postponed, .next_spent = batch->spent_transactions};
    batch->spent_transactions = holder;
    client->postponed = (struct buffer){};
    command_restore(&(const char *){holder->commands.data}, &batch->arguments);
}

/* CLIENT REPLY. */
static void apply_reply_mode(struct batch *batch, struct client *client, uint32_t first_task)
{
    /* What a subscription command answers counts as a push, and is always sent. */
    const struct command *command =
        first_task < batch->plan.task_count ? batch->tasks[first_task].command : nullptr;
    bool pushes = command && command->flags & CMD_PUBSUB && command->flags & CMD_USES_CLIENT;
    for (uint32_t index = first_task; !pushes && index < batch->plan.task_count; index++)
        batch->tasks[index].reply = REPLY_NONE;
    client->muted_command = client->command_count;
    if (client->applier)
        applier_note_command(client);
    else if (client->reply_mode == REPLIES_SKIP_THIS)
        client->reply_mode = REPLIES_ON;
    else if (client->reply_mode == REPLIES_SKIP_NEXT)
        client->reply_mode = REPLIES_SKIP_THIS;
}

/* A client's tasks are the last in the batch while it is being parsed. */
[[gnu::noinline]] static bool has_work_for_shards(const struct batch *batch, const struct client *client)
{
    for (uint32_t index = batch->plan.task_count; index-- > 0;) {
        const struct client *owner = batch->tasks[index].client;
        if (owner && owner != client)
            return false;
        if (owner && batch->plan.needs[index].shards)
            return true;
    }
    return false;
}

/* Whether a command that would be refused for lack of memory comes behind ones that may have freed some. */
[[gnu::noinline]] static bool may_find_room(const struct batch *batch, const struct client *client,
                                            const struct command *command)
{
    if (!command || !(command->flags & CMD_DENYOOM || command->acl & (ACL_SCRIPTING | ACL_TRANSACTION)))
        return false;
    return batch->categories & (ACL_WRITE | ACL_SCRIPTING) &&
           batch->tasks[batch->plan.task_count - 1].client == client;
}

enum next_step { GO_ON, AFTER_BATCH, WHEN_TOLD };

static inline enum next_step take_command(struct batch *batch, struct client *client, uint32_t first_argument)
{
    const struct slice *argv = batch->arguments.items + first_argument;
    int argc = (int)(batch->arguments.count - first_argument);
    struct parsed parsed = {command_lookup(argv, argc), first_argument, argc};
    uint32_t first_task = batch->plan.task_count;
    client->last_command = parsed.command;

    if (unlikely(batch->out_of_memory) && may_find_room(batch, client, parsed.command)) {
        command_save(&client->postponed, parsed.command, argv, argc);
        return AFTER_BATCH;
    }
    enum next_step step = GO_ON;
    enum admission admission = admit(batch, client, parsed);
    if (unlikely(admission == POSTPONED)) {
        command_save(&client->postponed, parsed.command, argv, argc);
        batch->home->has_postponed = true;
        return WHEN_TOLD;
    }
    if (unlikely(admission == ADMITTED && parsed.command->flags & CMD_NO_AUTH) &&
        has_work_for_shards(batch, client)) {
        /* It may change the client's user, which those commands will read. */
        command_save(&client->postponed, parsed.command, argv, argc);
        return AFTER_BATCH;
    }
    if (unlikely(admission == REFUSED)) {
        batch_add_reply(batch, client);
    } else if (unlikely(client->transaction) && !(parsed.command->flags & CMD_UNQUEUED)) {
        transaction_queue(client->transaction, parsed.command, argv, argc);
        reply_raw(&batch->local->reply, SLICE("+QUEUED\r\n"));
        batch_add_reply(batch, client);
    } else if (!route_command(batch, client, parsed)) {
        step = AFTER_BATCH;
    }
    client->command_count++;
    if (unlikely(client->reply_mode != REPLIES_ON))
        apply_reply_mode(batch, client, first_task);
    return step;
}

/* Returns whether there may be more to take after this batch. */
static bool take_commands(struct batch *batch, struct client *client, uint32_t task_limit)
{
    while (!client->close_after_reply && !client->killed) {
        if (batch->plan.task_count >= task_limit)
            return true;
        uint32_t first_argument = (uint32_t)batch->arguments.count;
        if (unlikely(client->postponed.len))
            restore_postponed(batch, client);
        else if (!parse_next(batch, client))
            break;
        if (unlikely(batch->arguments.count == first_argument))
            continue;
        enum next_step step = take_command(batch, client, first_argument);
        if (step != GO_ON)
            return step == AFTER_BATCH;
        if (unlikely(batch_has_enough_input(batch)))
            return true;
    }
    return false;
}

static void take_turn(struct batch *batch, struct client *client, uint32_t task_limit)
{
    uint32_t first_task = batch->plan.task_count;
    bool more = !client->waiter && take_commands(batch, client, task_limit);
    if (batch->plan.task_count == first_task) {
        connection_unpin(&client->connection);
        home_settle_client(client);
        return;
    }
    struct connection *connection = &client->connection;
    connection->input_pinned = true;
    client->in_batch = true;
    client->end_task = batch->plan.task_count;
    client->wants_turn |=
        (more && (connection_unparsed(connection) > 0 || client->postponed.len)) || connection->input_ended;
    ARRAY_RESERVE(batch->clients, batch->client_capacity, batch->client_count + 1);
    batch->clients[batch->client_count++] = client;
    if (unlikely(client_has_registrations(client)))
        batch_note_listener(batch);
}

void intake_fill(struct batch *batch)
{
    if (!batch->home->first_ready)
        return;
    /* Decided once, so that no shard refuses half of a command. */
    eviction_limit_batch(batch);
    batch->input_bytes = 0;
    batch->paused = pause_stops_writes();
    batch->is_loading = server_is_loading;
    batch->holds_large_keys = large_keys_held > 0;
    batch->write_refusal = persistence_write_refusal();
    batch->replication_refusal = replication_write_refusal();
    batch->is_stale = replication_is_stale();
    batch->filled_ms = clock_unix_ms();

    uint32_t most_tasks = BATCH_TASKS_MIN + BATCH_TASKS_PER_SHARD * shard_count;
    uint32_t task_limit = batch->plan.task_count + most_tasks;
    batch->request_room = (int64_t)most_tasks * BATCH_BYTES_PER_TASK;
    struct client *client;
    while (batch->plan.task_count < task_limit && !batch_has_enough_input(batch) &&
           (client = home_next_ready(batch->home)))
        take_turn(batch, client, task_limit);
    eviction_note_input(batch);
}
