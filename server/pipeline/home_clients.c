#include "server/pipeline/home_clients.h"

#include <inttypes.h>
#include <unistd.h>

#include "net/address.h"
#include "net/listeners.h"
#include "net/tls.h"
#include "server/acl/acl.h"
#include "server/memory/client_eviction.h"
#include "server/persistence/aof_file.h"
#include "server/persistence/applier.h"
#include "server/persistence/journal.h"
#include "server/pipeline/route.h"
#include "server/replication/replication.h"
#include "server/replication/wait.h"
#include "server/stats.h"
#include "server/transaction.h"
#include "server/watch.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

#define ERR_PROTECTED                                                                                      \
    "-DENIED sherd is running in protected mode: it has no password, so it accepts connections only from " \
    "the loopback interface and Unix sockets. Set a password with --requirepass, or, if this network is "  \
    "trusted, start it with --protected-mode no.\r\n"

/* Someone without the password must not be able to fill the memory with refusals that they never read. */
enum { UNAUTHENTICATED_OUTPUT_MAX = 1024 * 1024 };

static struct client *client_of(struct connection *connection)
{
    return (struct client *)connection;
}

static int64_t now_ms(const struct home *home)
{
    return home->now_us / 1000;
}

struct client *homes_new_client(int fd)
{
    static _Atomic uint64_t last_id;
    struct home *home = homes.all[0];
    for (unsigned index = 1; index < shard_count; index++) {
        if (homes.all[index]->client_count < home->client_count)
            home = homes.all[index];
    }
    struct client *client = mem_zalloc(sizeof *client);
    client->connection.fd = fd;
    client->home = home;
    client->id = ++last_id;
    client->protocol = 2;
    client->rank = clients_connected() + 1;
    home->client_count++;
    return client;
}

void homes_hand_over(struct client *client)
{
    struct home *home = client->home;
    mailbox_post(&home->arrivals, &client->arrival);
    doorbell_ring(&home->doorbell);
}

void homes_accept(int fd, bool uses_tls)
{
    struct client *client = homes_new_client(fd);
    client->uses_tls = uses_tls;
    homes_hand_over(client);
}

static bool is_kept_out(const struct client *client)
{
    return config.protected_mode && default_user.needs_no_password &&
           !address_is_local(client->connection.fd);
}

/* A TLS client hears of protected mode after its handshake, and gets no handshake when the server is full. */
static const char *reason_to_turn_away(const struct client *client)
{
    if (client->rank > (size_t)config.maxclients)
        return "-ERR max number of clients reached\r\n";
    return !client->uses_tls && is_kept_out(client) ? ERR_PROTECTED : NULL;
}

static void welcome(struct home *home, struct client *client)
{
    int fd = client->connection.fd;
    const char *refusal = client->applier ? NULL : reason_to_turn_away(client);
    if (refusal) {
        if (!client->uses_tls)
            send(fd, refusal, strlen(refusal), MSG_NOSIGNAL);
        close(fd);
        mem_free(client);
        home->client_count--;
        counters.connections_rejected++;
        return;
    }
    if (config.tcp_keepalive)
        socket_keep_alive(fd, (int)config.tcp_keepalive);
    /* As in Redis, setting a password later does not lock out those already here. */
    acl_log_out(client);
    client->created_ms = client->last_active_ms = now_ms(home);
    client->previous = home->last_client;
    *(home->last_client ? &home->last_client->next : &home->first_client) = client;
    home->last_client = client;
    counters.connections_received++;
    if (client->uses_tls)
        client->connection.tls = tls_new();
    loop_add(home->loop, &client->connection);
}

void home_welcome_arrivals(struct home *home)
{
    struct letter *next;
    for (struct letter *letter = mailbox_collect(&home->arrivals); letter; letter = next) {
        next = letter_next(letter);
        welcome(home, (struct client *)((char *)letter - offsetof(struct client, arrival)));
    }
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
    client->next_ready = NULL;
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

static void drop_for_limit(struct client *client, const char *limit)
{
    char address[ADDRESS_TEXT_MAX];
    address_of_peer(client->connection.fd, address);
    log_write(LOG_WARNING, "Closed client id=%" PRIu64 " addr=%s: it passed %s", client->id, address, limit);
    home_kill_client(client);
}

static bool passes_output_limit(struct client *client)
{
    /* A monitor that stops reading would otherwise hold ever more of other clients' commands. */
    enum client_class class = unlikely(client->is_monitor) ? CLIENT_CLASS_PUBSUB : client_class(client);
    const struct output_limit *limit = &config.client_output_buffer_limit[class];
    int64_t unsent = (int64_t)connection_unsent(&client->connection);
    if (unlikely(unsent > UNAUTHENTICATED_OUTPUT_MAX) && client_needs_auth(client))
        return true;
    if (unlikely(class == CLIENT_CLASS_REPLICA))
        unsent = (int64_t)replica_owed_bytes(client);
    if (limit->hard_bytes && unsent >= limit->hard_bytes)
        return true;
    if (!limit->soft_bytes || unsent < limit->soft_bytes) {
        client->over_soft_limit_since_ms = 0;
        return false;
    }
    if (!client->over_soft_limit_since_ms)
        client->over_soft_limit_since_ms = now_ms(client->home);
    return (now_ms(client->home) - client->over_soft_limit_since_ms) / 1000 > limit->soft_seconds;
}

/* Returns false if the client is being closed, perhaps for this. */
static bool may_keep_output(struct client *client)
{
    if (unlikely(client->killed))
        return false;
    if (unlikely(passes_output_limit(client))) {
        counters.output_limit_disconnections++;
        drop_for_limit(client, "client-output-buffer-limit");
        output_free(&client->connection.output);
        return false;
    }
    return true;
}

static void output_added(struct client *client)
{
    if (may_keep_output(client))
        client_eviction_note(client);
    loop_queue_output(&client->connection);
}

void client_send_messages(struct client *client, struct blob *messages)
{
    output_append_blob(&client->connection.output, messages);
    if (may_keep_output(client))
        linger_add(&client->home->linger, client, client->home->now_us);
}

void client_send(struct client *client, struct slice bytes)
{
    buffer_append(&client->connection.output.bytes, bytes);
    output_added(client);
}

void client_send_blob(struct client *client, struct blob *blob)
{
    output_append_blob(&client->connection.output, blob);
    output_added(client);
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
    output_added(client);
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
    client->waiter = NULL;
    client->last_active_ms = now_ms(client->home);
    route_untie(client);
    if (connection_unparsed(&client->connection) > 0 || client->connection.input_ended)
        home_wake_client(client);
}

/* Their writes have run, and cannot be undone. A closed connection is the one answer that promises nothing.
 */
__attribute__((noinline)) static void drop_unsaved_writers(struct home *home)
{
    uint64_t committed = aof_file_committed();
    for (struct client *client = home->first_client; client; client = client->next) {
        uint64_t offset = atomic_load_explicit(&client->journal_offset, memory_order_relaxed);
        if (offset > committed && !client->applier) {
            output_free(&client->connection.output);
            home_kill_client(client);
        }
    }
}

void home_send_output(struct home *home)
{
    if (unlikely(!aof_file_commit()))
        drop_unsaved_writers(home);
    loop_flush(home->loop);
}

void home_check_clients(struct home *home)
{
    for (struct client *client = home->first_client; client; client = client->next) {
        if (client->over_soft_limit_since_ms)
            output_added(client);
        bool may_idle = client->waiter || client->postponed.len || client->subscriber ||
                        client->receives_pushes || client->is_monitor || client->applier ||
                        client_class(client) == CLIENT_CLASS_REPLICA;
        if (config.timeout && !may_idle && (now_ms(home) - client->last_active_ms) / 1000 > config.timeout)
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
    client->last_active_ms = now_ms(client->home);

    size_t held = connection_unparsed(connection) + client_queued_bytes(client);
    if (unlikely(held > (size_t)config.client_query_buffer_limit) && !client->killed && !client->applier) {
        counters.query_limit_disconnections++;
        drop_for_limit(client, "client-query-buffer-limit");
    }
    client_eviction_note(client);
    home_wake_client(client);
}

static void on_written(struct connection *connection, size_t len)
{
    struct client *client = client_of(connection);
    counters.net_output_bytes += len;
    client_eviction_note(client);
    client->last_active_ms = now_ms(client->home);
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
    struct client *client = client_of(connection);
    if (is_kept_out(client)) {
        counters.connections_rejected++;
        client->close_after_reply = true;
        client_send(client, SLICE(ERR_PROTECTED));
        return;
    }
    struct buffer name = {0};
    if (config.tls_auth_clients_user == TLS_USER_COMMON_NAME && tls_peer_name(connection->tls, &name))
        acl_log_in_by_certificate(client, buffer_slice(&name));
    buffer_free(&name);
}

const struct loop_events home_loop_events = {on_readable, on_written, on_released, on_secured};
