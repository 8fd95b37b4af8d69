#include "server/pipeline/arrivals.h"

#include <unistd.h>

#include "net/acceptor.h"
#include "net/address.h"
#include "net/tls.h"
#include "server/acl/acl.h"
#include "server/push.h"
#include "server/stats.h"

#define ERR_PROTECTED                                                                                      \
    "-DENIED sherd is running in protected mode: it has no password, so it accepts connections only from " \
    "the loopback interface and Unix sockets. Set a password with --requirepass, or, if this network is "  \
    "trusted, start it with --protected-mode no.\r\n"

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
    return !client->uses_tls && is_kept_out(client) ? ERR_PROTECTED : nullptr;
}

static void welcome(struct home *home, struct client *client)
{
    int fd = client->connection.fd;
    const char *refusal = client->applier ? nullptr : reason_to_turn_away(client);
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
    client->created_ms = client->last_active_ms = home_now_ms(home);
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

void home_welcome_secured(struct client *client)
{
    if (is_kept_out(client)) {
        counters.connections_rejected++;
        client->close_after_reply = true;
        client_send(client, SLICE(ERR_PROTECTED));
        return;
    }
    struct buffer name = {};
    if (config.tls_auth_clients_user == TLS_USER_COMMON_NAME && tls_peer_name(client->connection.tls, &name))
        acl_log_in_by_certificate(client, buffer_slice(&name));
    buffer_free(&name);
}
