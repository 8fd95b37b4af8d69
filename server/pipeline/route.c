#include "server/pipeline/route.h"

#include "server/acl/acl.h"
#include "server/memory/growth.h"
#include "server/observe/monitor.h"
#include "server/observe/observe.h"
#include "server/pipeline/execute.h"
#include "server/pipeline/home.h"
#include "server/stats.h"
#include "server/tracking.h"
#include "server/transaction.h"
#include "server/watch.h"

struct key_search_state {
    struct batch *batch;
    const struct slice *argv;
    shard_set shards;
};

static inline shard_set add_key(struct batch *batch, struct slice key)
{
    ARRAY_RESERVE(batch->keys, batch->key_capacity, batch->key_count + 1);
    struct routed_key *routed = &batch->keys[batch->key_count++];
    route_key_into(routed, key);
    return shard_bit(routed->shard);
}

static void visit_key(void *context, int index, [[maybe_unused]] unsigned key_flags)
{
    struct key_search_state *search = context;
    search->shards |= add_key(search->batch, search->argv[index]);
}

/* Appends the command's keys to the batch's, and returns the shards that it needs: at least one. */
static shard_set add_keys(struct batch *batch, const struct command *command, const struct slice *argv,
                          int argc)
{
    struct key_search_state search = {batch, argv, 0};
    if (!command_visit_keys(command, argv, argc, visit_key, &search))
        return shard_set_all(shard_count);
    return search.shards ? search.shards : shard_bit(batch->plan.home);
}

static bool needs_shards(const struct command *command, uint32_t flags)
{
    return command->keys[0].search != KEYS_NONE || command->find_keys || flags & (CMD_SOLO | CMD_FREEZE);
}

bool route_is_local(const struct command *command, const struct slice *argv, int argc)
{
    return !needs_shards(command, command_flags_for(command, argv, argc));
}

/* Adds one task for the whole command. It needs no shard if the command has no keys. */
[[gnu::always_inline]] static inline struct task *add_whole(struct batch *batch, struct client *client,
                                                            struct parsed parsed, uint32_t flags,
                                                            uint32_t call_flags)
{
    const struct command *command = parsed.command;
    const struct slice *argv = batch->arguments.items + parsed.first_argument;
    uint32_t first_key = batch->key_count;
    shard_set shards = 0;
    if (likely(command->has_one_key))
        shards = add_key(batch, argv[command->keys[0].index]);
    else if (needs_shards(command, flags))
        shards = add_keys(batch, command, argv, parsed.argc);
    if (unlikely(flags & (CMD_SOLO | CMD_FREEZE)))
        shards = shard_set_all(shard_count);

    struct task *task = batch_add_task(batch, client, shards);
    batch->categories |= command->acl;
    task->command = command;
    task->first_argument = parsed.first_argument;
    task->argc = parsed.argc;
    task->first_key = first_key;
    task->key_count = batch->key_count - first_key;
    task->db = client->db;
    task->protocol = client->protocol;
    task->call_flags = (uint16_t)call_flags;
    if (unlikely(flags & CMD_FREEZE)) {
        task->flags = TASK_FREEZES;
        batch->freezes = true;
    }
    return task;
}

static shard_set *shards_of(struct batch *batch, const struct task *task)
{
    return &batch->plan.needs[task - batch->tasks].shards;
}

static enum task_reply reply_of_piece(enum command_split split, uint32_t piece, uint32_t piece_count)
{
    if (split == SPLIT_ARRAY)
        return REPLY_ITEM;
    if (split == SPLIT_SUM)
        return piece + 1 == piece_count ? REPLY_LAST_ADDEND : REPLY_ADDEND;
    return piece == 0 ? REPLY_WHOLE : REPLY_NONE;
}

/* Replaces the batch's last task with one for each of its keys. They are atomic together with no lock,
 * because every shard runs its pieces at the same place in the order. */
static void split_last_task(struct batch *batch)
{
    uint32_t first = --batch->plan.task_count;
    const struct task whole = batch->tasks[first];
    const uint32_t step = whole.command->keys[0].step;
    if (whole.command->split == SPLIT_ARRAY) {
        reply_array(&batch->local->reply, whole.key_count);
        batch_add_reply(batch, whole.client);
    }
    struct arguments *arguments = &batch->arguments;
    ARRAY_RESERVE(arguments->items, arguments->capacity,
                  arguments->count + (size_t)whole.key_count * (step + 1));

    for (uint32_t i = 0; i < whole.key_count; i++) {
        struct task *piece =
            batch_add_task(batch, whole.client, shard_bit(batch->keys[whole.first_key + i].shard));
        *piece = whole;
        piece->first_argument = (uint32_t)arguments->count;
        piece->argc = (int)step + 1;
        piece->first_key = whole.first_key + i;
        piece->key_count = 1;
        piece->call_flags |= i > 0 ? CALL_LATER_PIECE : 0;
        piece->reply = (uint8_t)reply_of_piece(whole.command->split, i, whole.key_count);
        arguments->items[arguments->count++] = arguments->items[whole.first_argument];
        for (uint32_t j = 0; j < step; j++)
            arguments->items[arguments->count++] = arguments->items[whole.first_argument + 1 + i * step + j];
    }
    batch_join_tasks(batch, first);
}

static bool can_split(const struct task *task)
{
    return task->command->split && (uint32_t)task->argc == 1 + task->key_count * task->command->keys[0].step;
}

static void tie_keys(struct batch *batch, struct client *client, const struct task *task)
{
    struct client_ties *held = &client->ties;
    *held = (struct client_ties){mem_alloc(task->key_count * sizeof(uint64_t)), task->key_count,
                                 *shards_of(batch, task)};
    for (uint32_t i = 0; i < task->key_count; i++)
        held->key_hashes[i] = batch->keys[task->first_key + i].hash;
    ties_add(&homes.ties, homes.order, held->key_hashes, held->count, held->shards);
}

void route_untie(struct client *client)
{
    struct client_ties *held = &client->ties;
    if (!held->key_hashes)
        return;
    ties_remove(&homes.ties, held->key_hashes, held->count, held->shards);
    mem_free(held->key_hashes);
    *held = (struct client_ties){};
}

/* Adds the tasks of a transaction's commands. Returns whether any of them uses its client. */
static bool add_queued(struct batch *batch, struct client *client, const struct transaction *transaction,
                       uint32_t call_flags)
{
    bool uses_client = false;
    const char *position = transaction->commands.data;
    for (size_t i = 0; i < transaction->count; i++) {
        struct parsed parsed = {.first_argument = (uint32_t)batch->arguments.count};
        parsed.command = command_restore(&position, &batch->arguments);
        parsed.argc = (int)(batch->arguments.count - parsed.first_argument);
        const struct slice *argv = batch->arguments.items + parsed.first_argument;

        uint32_t flags = command_flags_for(parsed.command, argv, parsed.argc);
        struct task *task = add_whole(batch, client, parsed, flags, call_flags | CALL_IN_TRANSACTION);
        growth_charge(batch, task);
        if (uses_client || acl_restricts(client))
            task->flags |= TASK_RECHECKED;
        uses_client |= flags & (CMD_USES_CLIENT | CMD_FREEZE) || !needs_shards(parsed.command, flags);
    }
    return uses_client;
}

/* A transaction is a unit: EXEC's own task, which begins the reply, and then one for each command. Like the
 * pieces of a split command, those run on their own shards, unless something makes them depend on each other.
 */
static bool route_transaction(struct batch *batch, struct client *client, struct task *exec)
{
    struct transaction *transaction = client->transaction;
    transaction->watcher = client->watcher;
    transaction->next_spent = batch->spent_transactions;
    batch->spent_transactions = transaction;
    client->transaction = nullptr;
    client->watcher = nullptr;
    exec->subject = transaction;

    uint32_t first = exec->unit;
    bool uses_client = add_queued(batch, client, transaction, exec->call_flags);
    batch_join_tasks(batch, first);
    if (!uses_client && !transaction->watcher) {
        execute_now(batch, first);
        return true;
    }

    shard_set shards = transaction->watcher ? transaction->watcher->shards : 0;
    for (uint32_t index = first; index < batch->plan.task_count; index++)
        shards |= batch->plan.needs[index].shards;
    shards = shards ? shards : shard_bit(batch->plan.home);
    for (uint32_t index = first; index < batch->plan.task_count; index++) {
        if (!batch->plan.needs[index].shards)
            batch->plan.needs[index].shards = shards;
        batch->tasks[index].flags |= uses_client ? TASK_LIVE : 0;
    }
    /* Expiring a watched key may wake a waiter. */
    batch->tasks[first].flags |= transaction->watcher ? TASK_ANY_KEY : 0;
    counters.cross_shard_commands += shard_set_is_several(shards);
    if (uses_client)
        batch_note_listener(batch);
    return !uses_client;
}

static bool route_keyless(struct batch *batch, struct client *client, struct task *task)
{
    if (command_is_exec(task->command) && client->transaction && !client->transaction->refused)
        return route_transaction(batch, client, task);
    /* A client's pushes take a new form only after its last task in a batch. */
    uint8_t protocol = client->protocol;
    execute_now(batch, task->unit);
    return client->protocol == protocol && !client->waiter;
}

static void run_monitor_line(struct call *call)
{
    monitor_send(call, call->subject);
}

/* A command that needs no shard has no place in the order, so a chore shows it to the monitors. That also
 * puts EXEC after the commands that it runs, as Redis does. */
[[gnu::noinline]] static bool route_monitored(struct batch *batch, struct client *client, struct task *task)
{
    static const struct command monitor_chore = {"monitor-line", run_monitor_line};
    struct blob *line = monitor_line(&(struct call){.argv = batch->arguments.items + task->first_argument,
                                                    .argc = task->argc,
                                                    .db = task->db,
                                                    .command = task->command,
                                                    .client = client});
    bool goes_on = route_keyless(batch, client, task);
    batch_add_chore(batch, &monitor_chore, line, shard_bit(batch->plan.home));
    return goes_on;
}

/* The rest of route_command(), for all but a plain command on one shard. */
[[gnu::noinline]] static bool route_unusual(struct batch *batch, struct client *client, struct task *task,
                                            uint32_t flags)
{
    shard_set shards = *shards_of(batch, task);
    if (!shards) {
        bool monitored = monitor_shows(task->command) && !batch->refusing;
        return unlikely(monitored) ? route_monitored(batch, client, task)
                                   : route_keyless(batch, client, task);
    }
    growth_charge(batch, task);
    if (flags & CMD_BLOCKING && task->key_count > 1 && shard_count > 1)
        tie_keys(batch, client, task);
    if (flags & (CMD_USES_CLIENT | CMD_FREEZE))
        batch_note_listener(batch);
    if (shard_set_is_several(shards)) {
        counters.cross_shard_commands++;
        if (can_split(task) && !observe_everything)
            split_last_task(batch);
    }
    return !(flags & (CMD_BLOCKING | CMD_USES_CLIENT | CMD_FREEZE));
}

bool route_command(struct batch *batch, struct client *client, struct parsed parsed)
{
    uint32_t flags =
        command_flags_for(parsed.command, batch->arguments.items + parsed.first_argument, parsed.argc);
    uint32_t call_flags =
        (batch->out_of_memory ? CALL_OUT_OF_MEMORY : 0) | (client->no_touch ? CALL_NO_TOUCH : 0);
    if (unlikely(client->applier))
        call_flags = CALL_REPLAYED;
    if (unlikely(client->tracker) && tracking_next_command(client, parsed.command))
        call_flags |= CALL_TRACKS_READS;

    struct task *task = add_whole(batch, client, parsed, flags, call_flags);
    if (likely(parsed.command->has_one_key &&
               !(flags & (CMD_BLOCKING | CMD_USES_CLIENT | CMD_SOLO | CMD_FREEZE | CMD_GROWS))))
        return true;
    return route_unusual(batch, client, task, flags);
}

static bool touches_tied_key(const struct batch *batch, const struct task *task)
{
    for (uint32_t i = 0; i < task->key_count; i++) {
        if (ties_include(&homes.ties, batch->keys[task->first_key + i].hash))
            return true;
    }
    return task->flags & TASK_ANY_KEY;
}

void route_publish(struct batch *batch)
{
    struct plan *plan = &batch->plan;
    do {
        plan->epoch = order_epoch(homes.order);
        shard_set tied = ties_shards(&homes.ties);
        for (uint32_t index = 0; tied && index < plan->task_count; index++) {
            if (plan->needs[index].shards & tied && touches_tied_key(batch, &batch->tasks[index]))
                plan->needs[index].shards |= tied;
        }
        plan_build(plan);
    } while (!order_publish(homes.order, plan));
    counters.batches++;
}
