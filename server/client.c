#include "server/client.h"

#include "server/acl/acl.h"
#include "server/admin/clients.h"
#include "server/observe/monitor.h"
#include "server/pipeline/home_clients.h"
#include "server/pubsub.h"
#include "server/replication/replication.h"
#include "server/tracking.h"
#include "server/transaction.h"
#include "server/waiters.h"

static void visit_clients(bool (*visit)(void *context, struct client *client), void *context,
                          bool even_killed)
{
    struct client *next[SHARDS_MAX] = {};
    for (unsigned index = 0; index < shard_count; index++)
        next[index] = homes.all[index]->first_client;
    for (;;) {
        struct client **oldest = nullptr;
        for (unsigned index = 0; index < shard_count; index++) {
            if (next[index] && (!oldest || next[index]->id < (*oldest)->id))
                oldest = &next[index];
        }
        if (!oldest)
            return;
        struct client *client = *oldest;
        *oldest = client->next;
        if ((even_killed || !client->killed) && !visit(context, client))
            return;
    }
}

void clients_visit(bool (*visit)(void *context, struct client *client), void *context)
{
    visit_clients(visit, context, false);
}

void clients_visit_even_killed(bool (*visit)(void *context, struct client *client), void *context)
{
    visit_clients(visit, context, true);
}

struct client *client_with_id(uint64_t id)
{
    for (unsigned index = 0; index < shard_count; index++) {
        for (struct client *client = homes.all[index]->first_client; client; client = client->next) {
            if (client->id == id)
                return client->killed ? nullptr : client;
        }
    }
    return nullptr;
}

size_t clients_connected(void)
{
    size_t count = 0;
    for (unsigned index = 0; index < shard_count; index++)
        count += homes.all[index]->client_count;
    return count;
}

void client_kill(struct client *client)
{
    home_kill_client(client);
    /* Nothing may be popped for it after this place in the order. */
    if (client->waiter)
        waiter_cancel(client->waiter);
    doorbell_ring(&client->home->doorbell);
}

void client_free(struct client *client)
{
    mem_free(client->name);
    mem_free(client->library_name);
    mem_free(client->library_version);
    waiter_free(client->waiter);
    if (client->replica)
        replica_free(client);
    buffer_free(&client->postponed);
    mem_free(client);
}

enum client_class client_class(const struct client *client)
{
    if (unlikely(client->replica) && replica_is_attached(client))
        return CLIENT_CLASS_REPLICA;
    return client->subscriber ? CLIENT_CLASS_PUBSUB : CLIENT_CLASS_NORMAL;
}

bool client_is_blocked(const struct client *client)
{
    return (client->waiter && !client->waiter->ended) || client->postponed.len;
}

bool client_needs_auth(const struct client *client)
{
    return !client->authenticated && !acl_default_user_is_open() && !client->applier;
}

bool client_has_registrations(const struct client *client)
{
    return client->subscriber || client->tracker || client->receives_pushes || client->is_monitor;
}

void client_start_receiving_pushes(struct client *client)
{
    client->receives_pushes = true;
    if (client->in_batch)
        batch_note_listener(client->home->batch);
}

void client_end_registrations(struct call *call, struct client *client)
{
    pubsub_forget_client(call, client);
    tracking_forget_client(call, client);
    monitor_forget_client(client);
}

/* RESET */
static void cmd_reset(struct call *call)
{
    struct client *client = call->client;
    transaction_discard(client);
    pubsub_forget_client(call, client);
    tracking_stop(client);
    monitor_forget_client(client);
    client_set_name(client, SLICE(""));
    client->db = 0;
    client->protocol = 2;
    client->reply_mode = REPLIES_ON;
    client->no_touch = false;
    client->no_evict = false;
    acl_log_out(client);
    reply_status(call->reply, "RESET");
}

static const struct command reset_commands[] = {
    {"reset", cmd_reset, .arity = 1,
     .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY | CMD_FREEZE |
              CMD_UNQUEUED | CMD_WHILE_SUBSCRIBED,
     .acl = ACL_CONNECTION, .since = "6.2.0", .summary = "Returns the connection to the state of a new one."},
};

COMMAND_FAMILY("connection", reset_commands)
