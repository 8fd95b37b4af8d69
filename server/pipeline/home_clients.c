#include "server/pipeline/home_clients.h"

#include "net/listeners.h"
#include "server/memory/client_eviction.h"
#include "server/persistence/applier.h"
#include "server/persistence/journal.h"
#include "server/pipeline/arrivals.h"
#include "server/pipeline/route.h"
#include "server/pipeline/sending.h"
#include "server/replication/replication.h"
#include "server/replication/wait.h"
#include "server/stats.h"
#include "server/transaction.h"
#include "server/watch.h"
#include "storage/base/clock.h"

static struct client *client_of(struct connection *connection)
{
    return (struct client *)connection;
}

void home_wake_client(struct client *client)
{
    if (client->in_batch) {
        client->wants_turn = true;
        return;
    }
    if (client->is_ready || client->leaving)
        return;
    struct home *home = client->home;
    client->is_ready = true;
    client->next_ready = nullptr;
    *(home->first_ready ? &home->last_ready->next_ready : &home->first_ready) = client;
    home->last_ready = client;
}

struct client *home_next_ready(struct home *home)
{
    struct client *client = home->first_ready;
    if (client) {
        home->first_ready = client->next_ready;
        client->is_ready = false;
    }
    return client;
}

void home_kill_client(struct client *client)
{
    if (!client->killed)
        client->home->client_count--;
    client->killed = true;
    atomic_store_explicit(&client->hung_up, true, memory_order_relaxed);
    client_eviction_note(client);
    home_wake_client(client);
}

void home_settle_client(struct client *client)
{
    const struct connection *connection = &client->connection;
    bool is_waiting = client->waiter || client->postponed.len;
    bool has_no_more = connection->input_ended || client->close_after_reply;
    if (!client->killed) {
        /* Killing queues it, so it comes by once more. */
        if (has_no_more && (is_waiting || connection->broken || connection_unsent(connection) == 0))
            home_kill_client(client);
        return;
    }
    client->leaving = true;
    client->next_ready = client->home->killed_clients;
    client->home->killed_clients = client;
}

void home_release_leavers(struct home *home)
{
    while (home->leaving_clients) {
        struct client *client = home->leaving_clients;
        home->leaving_clients = client->next_ready;
        if (client->lingers)
            linger_end(&home->linger);
        route_untie(client);
        *(client->previous ? &client->previous->next : &home->first_client) = client->next;
        *(client->next ? &client->next->previous : &home->last_client) = client->previous;
        loop_close(&client->connection);
    }
}

static void start_timer(struct client *client)
{
    struct waiter *waiter = client->waiter;
    /* Beyond this the arithmetic would overflow, and nobody will be there to see it. */
    const int64_t longest_ms = INT64_MAX / 4000;
    if (waiter->timeout_ms == 0 || waiter->timeout_ms > longest_ms)
        return;
    waiter->due_us = clock_steady_us() + waiter->timeout_ms * 1000;
    timers_add(&client->home->timers, waiter);
}

void home_leave_batch(struct client *client)
{
    if (unlikely(client->applier))
        applier_note_batch(client);
    connection_unpin(&client->connection);
    home_update_expectations(client);
    client_output_added(client);
    if (unlikely(client->waiter))
        start_timer(client);
    else
        route_untie(client);

    client->in_batch = false;
    if (client->wants_turn || client->close_after_reply)
        home_wake_client(client);
    client->wants_turn = false;
    if (unlikely(client->waiter) && client->waiter->reply_on_timeout)
        wait_begin(client);
}

void home_end_wait(struct client *client)
{
    /* What it popped is among the effects of the command that woke it. */
    if (client->waiter->command->flags & CMD_WRITE)
        atomic_store_explicit(&client->journal_offset, journal_offset(), memory_order_relaxed);
    timers_remove(&client->home->timers, client->waiter);
    waiter_free(client->waiter);
    client->waiter = nullptr;
    client->last_active_ms = home_now_ms(client->home);
    route_untie(client);
    if (connection_unparsed(&client->connection) > 0 || client->connection.input_ended)
        home_wake_client(client);
}

void home_check_clients(struct home *home)
{
    for (struct client *client = home->first_client; client; client = client->next) {
        if (client->over_soft_limit_since_ms)
            client_output_added(client);
        bool may_idle = client->waiter || client->postponed.len || client->subscriber ||
                        client->receives_pushes || client->is_monitor || client->applier ||
                        client_class(client) == CLIENT_CLASS_REPLICA;
        if (config.timeout && !may_idle &&
            (home_now_ms(home) - client->last_active_ms) / 1000 > config.timeout)
            home_kill_client(client);
    }
}

void home_drop_watcher(struct home *home, struct watcher *watcher)
{
    watcher->next_dropped = home->dropped_watchers;
    home->dropped_watchers = watcher;
}

static void on_readable(struct connection *connection, size_t len)
{
    struct client *client = client_of(connection);
    if (unlikely(connection->input_ended))
        atomic_store_explicit(&client->hung_up, true, memory_order_relaxed);
    counters.net_input_bytes += len;
    client->last_active_ms = home_now_ms(client->home);

    size_t held = connection_unparsed(connection) + client_queued_bytes(client);
    if (unlikely(held > (size_t)config.client_query_buffer_limit) && !client->killed && !client->applier) {
        counters.query_limit_disconnections++;
        client_drop_for_limit(client, "client-query-buffer-limit");
    }
    client_eviction_note(client);
    home_wake_client(client);
}

static void on_written(struct connection *connection, size_t len)
{
    struct client *client = client_of(connection);
    counters.net_output_bytes += len;
    client_eviction_note(client);
    client->last_active_ms = home_now_ms(client->home);
    if (unlikely(client->in_batch || connection->input_ended || client->close_after_reply))
        home_wake_client(client);
}

static void on_released(struct connection *connection)
{
    struct client *client = client_of(connection);
    if (client->applier)
        applier_note_gone(client);
    client_free(client);
}

static void on_secured(struct connection *connection)
{
    home_welcome_secured(client_of(connection));
}

const struct loop_events home_loop_events = {on_readable, on_written, on_released, on_secured};
