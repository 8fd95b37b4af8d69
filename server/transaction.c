#include "server/transaction.h"

#include "server/pipeline/home_clients.h"
#include "server/runner.h"
#include "server/watch.h"
#include "storage/types/packed.h"

/* Finished transactions are kept with their buffers, so that the usual small one allocates nothing. */
enum { SPARES_MAX = 256, SPARE_BYTES_MAX = 512 };

static thread_local struct transaction *spares;
static thread_local size_t spare_count;

/* | command id (varint) | argument count (varint) | packed argument ... | */
void command_save(struct buffer *saved, const struct command *command, const struct slice *argv, int argc)
{
    size_t most = (size_t)2 * VARINT_MAX;
    for (int i = 0; i < argc; i++)
        most += VARINT_MAX + argv[i].len;
    char *end = varint_write(varint_write(buffer_reserve(saved, most), command->id), (uint64_t)argc);
    for (int i = 0; i < argc; i++)
        end = packed_write(end, argv[i]);
    saved->len = (size_t)(end - saved->data);
}

const struct command *command_restore(const char **position, struct arguments *arguments)
{
    uint64_t id;
    uint64_t argc;
    const char *next = varint_read(varint_read(*position, &id), &argc);
    ARRAY_RESERVE(arguments->items, arguments->capacity, arguments->count + argc);
    struct slice *argv = arguments->items + arguments->count;
    for (uint64_t i = 0; i < argc; i++)
        next = packed_read(next, &argv[i]);
    arguments->count += argc;
    *position = next;
    return command_at(id);
}

static struct transaction *transaction_new(void)
{
    struct transaction *transaction = spares;
    if (!transaction)
        return mem_zalloc(sizeof *transaction);
    spares = transaction->next_spent;
    spare_count--;
    return transaction;
}

void transaction_queue(struct transaction *transaction, const struct command *command,
                       const struct slice *argv, int argc)
{
    command_save(&transaction->commands, command, argv, argc);
    transaction->count++;
    transaction->flags |= command_flags_for(command, argv, argc);
    transaction->lacking_flags |= ~command->flags;
}

void transaction_free(struct transaction *transaction)
{
    struct buffer commands = transaction->commands;
    if (spare_count == SPARES_MAX || commands.capacity > SPARE_BYTES_MAX) {
        buffer_free(&commands);
        mem_free(transaction);
        return;
    }
    *transaction =
        (struct transaction){.commands = {commands.data, 0, commands.capacity}, .next_spent = spares};
    spares = transaction;
    spare_count++;
}

static void drop_watcher(struct client *client)
{
    if (client->watcher)
        home_drop_watcher(client->home, client->watcher);
    client->watcher = nullptr;
}

void transaction_discard(struct client *client)
{
    if (client->transaction)
        transaction_free(client->transaction);
    client->transaction = nullptr;
    drop_watcher(client);
}

int64_t client_queued_commands(const struct client *client)
{
    return client->transaction ? (int64_t)client->transaction->count : -1;
}

size_t client_queued_bytes(const struct client *client)
{
    return client->transaction ? client->transaction->commands.len : 0;
}

size_t client_watched_keys(const struct client *client)
{
    return client->watcher ? client->watcher->key_count : 0;
}

/* MULTI */
static void cmd_multi(struct call *call)
{
    if (call->client->transaction) {
        reply_error(call->reply, "ERR MULTI calls can not be nested");
        return;
    }
    call->client->transaction = transaction_new();
    reply_ok(call->reply);
}

/* EXEC. A transaction that can run is the call's subject, and its commands are the tasks that follow. */
static void cmd_exec(struct call *call)
{
    struct transaction *transaction = call->subject;
    if (!transaction && !call->client->transaction) {
        reply_error(call->reply, "ERR EXEC without MULTI");
        return;
    }
    if (!transaction) {
        transaction_discard(call->client);
        reply_error(call->reply, "EXECABORT Transaction discarded because of previous errors.");
        return;
    }
    bool intact = true;
    if (transaction->watcher) {
        intact = watch_is_intact(call, transaction->watcher);
        watch_free(transaction->watcher);
        transaction->watcher = nullptr;
    }
    call->runner->abandon_unit = !intact;
    if (intact)
        reply_array(call->reply, transaction->count);
    else
        reply_null_array(call->reply);
}

bool command_is_exec(const struct command *command)
{
    return command->run == cmd_exec;
}

/* DISCARD */
static void cmd_discard(struct call *call)
{
    if (!call->client->transaction) {
        reply_error(call->reply, "ERR DISCARD without MULTI");
        return;
    }
    transaction_discard(call->client);
    reply_ok(call->reply);
}

/* WATCH key [key ...] */
static void cmd_watch(struct call *call)
{
    if (call->client->transaction) {
        reply_error(call->reply, "ERR WATCH inside MULTI is not allowed");
        return;
    }
    for (int i = 1; i < call->argc; i++)
        watch_add(call, &call->client->watcher, call->argv[i]);
    reply_ok(call->reply);
}

/* UNWATCH. Inside a transaction, EXEC has taken the watcher already. */
static void cmd_unwatch(struct call *call)
{
    drop_watcher(call->client);
    reply_ok(call->reply);
}

#define CONTROL_FLAGS (CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_ALLOW_BUSY)

static const struct command transaction_commands[] = {
    {"multi", cmd_multi, .arity = 1, .flags = CONTROL_FLAGS | CMD_UNQUEUED, .acl = ACL_TRANSACTION,
     .since = "1.2.0", .summary = "Starts queueing commands for one atomic run."},
    {"exec", cmd_exec, .arity = 1,
     .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_SKIP_SLOWLOG | CMD_UNQUEUED,
     .acl = ACL_TRANSACTION, .since = "1.2.0",
     .summary = "Runs the queued commands, unless a watched key has changed."},
    {"discard", cmd_discard, .arity = 1, .flags = CONTROL_FLAGS | CMD_UNQUEUED, .acl = ACL_TRANSACTION,
     .since = "2.0.0", .summary = "Drops the queued commands and all watches."},
    {"watch", cmd_watch, .arity = -2, .flags = CONTROL_FLAGS | CMD_UNQUEUED | CMD_USES_CLIENT,
     .acl = ACL_TRANSACTION, .keys = {KEY_RANGE(1, -1, 1, KEY_RO)}, .since = "2.2.0",
     .syntax = "key [key ...]", .summary = "Makes the next EXEC fail if any of the keys changes first."},
    {"unwatch", cmd_unwatch, .arity = 1, .flags = CONTROL_FLAGS, .acl = ACL_TRANSACTION, .since = "2.2.0",
     .summary = "Drops all watches."},
};

COMMAND_FAMILY("transactions", transaction_commands)
