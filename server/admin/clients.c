#include "server/admin/clients.h"

#include <inttypes.h>
#include <pthread.h>

#include "net/address.h"
#include "server/acl/user.h"
#include "server/persistence/applier.h"
#include "server/pipeline/home.h"
#include "server/pubsub.h"
#include "server/tracking.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

/* A client's thread may rename it while another thread logs one of its earlier commands. */
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;

bool client_check_label(struct call *call, struct slice text, const char *what)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < '!' || byte > '~') {
            reply_errorf(call->reply, "ERR %s cannot contain spaces, newlines or special characters.", what);
            return false;
        }
    }
    return true;
}

void client_set_name(struct client *client, struct slice name)
{
    char *old = client->name, *new = name.len > 0 ? mem_strndup(name.data, name.len) : nullptr;
    pthread_mutex_lock(&names_lock);
    client->name = new;
    pthread_mutex_unlock(&names_lock);
    mem_free(old);
}

void client_append_name(const struct client *client, struct buffer *text)
{
    pthread_mutex_lock(&names_lock);
    if (client->name)
        buffer_append(text, slice_of(client->name));
    pthread_mutex_unlock(&names_lock);
}

static void describe_identity(const struct client *client, struct buffer *text)
{
    char peer[ADDRESS_TEXT_MAX], local[ADDRESS_TEXT_MAX];
    address_of_peer(client->connection.fd, peer);
    address_of_local(client->connection.fd, local);
    buffer_printf(text, "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=", client->id, peer, local,
                  client->connection.fd);
    client_append_name(client, text);
}

void client_describe_briefly(const struct client *client, struct buffer *text)
{
    describe_identity(client, text);
    buffer_printf(text, " user=%s", client->user->name);
}

static void describe_flags(const struct client *client, struct buffer *text)
{
    struct tracking_status tracking = tracking_status(client);
    const struct {
        char letter;
        bool set;
    } flags[] = {
        {'O', client->is_monitor},
        {'S', client_class(client) == CLIENT_CLASS_REPLICA},
        {'M', client_is_primary(client)},
        {'P', client_class(client) == CLIENT_CLASS_PUBSUB},
        {'x', client_queued_commands(client) >= 0},
        {'b', client_is_blocked(client)},
        {'t', tracking.on},
        {'R', tracking.broken_redirect},
        {'B', tracking.broadcast},
        {'c', client->close_after_reply},
        {'U', address_is_unix(client->connection.fd)},
        {'e', client->no_evict},
        {'T', client->no_touch},
    };
    size_t start = text->len;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].set)
            buffer_append(text, (struct slice){&flags[i].letter, 1});
    }
    if (text->len == start)
        buffer_append(text, SLICE("N"));
}

size_t client_bytes(const struct client *client)
{
    return sizeof *client + connection_bytes(&client->connection) + client_queued_bytes(client);
}

/* Redis splits output into a fixed buffer (rbs, rbp, obl) and a list (oll, omem); here it is all omem. */
static void describe_buffers(const struct client *client, struct buffer *text)
{
    const struct connection *connection = &client->connection;
    size_t unsent = connection_unsent(connection);
    buffer_printf(text,
                  " qbuf=%zu qbuf-free=%zu argv-mem=0 multi-mem=%zu rbs=0 rbp=0 obl=0 oll=%d omem=%zu"
                  " omem-shared=%zu omem-unshared=%zu tot-mem=%zu events=%s",
                  connection_unparsed(connection), connection->input.capacity - connection->input.len,
                  client_queued_bytes(client), unsent > 0, unsent, connection->output.spliced_bytes,
                  unsent - connection->output.spliced_bytes, client_bytes(client),
                  connection->send_pending ? "rw" : "r");
}

void client_describe(const struct client *client, struct buffer *text)
{
    int64_t now_ms = clock_steady_us() / 1000;
    describe_identity(client, text);
    buffer_printf(text, " age=%" PRId64 " idle=%" PRId64 " flags=", (now_ms - client->created_ms) / 1000,
                  (now_ms - client->last_active_ms) / 1000);
    describe_flags(client, text);
    buffer_printf(text, " db=%d sub=%zu psub=%zu ssub=%zu multi=%" PRId64 " watch=%zu", client->db,
                  pubsub_client_count(client, SUBSCRIBED_CHANNEL),
                  pubsub_client_count(client, SUBSCRIBED_PATTERN),
                  pubsub_client_count(client, SUBSCRIBED_SHARD_CHANNEL), client_queued_commands(client),
                  client_watched_keys(client));
    describe_buffers(client, text);
    buffer_printf(text, " cmd=%s user=%s redir=%" PRId64 " resp=%d lib-name=%s lib-ver=%s",
                  client->last_command ? client->last_command->name : "NULL", client->user->name,
                  tracking_status(client).redirect, client->protocol,
                  client->library_name ? client->library_name : "",
                  client->library_version ? client->library_version : "");
    buffer_printf(text, " io-thread=%u tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64,
                  client->home->index, client->connection.received_bytes, client->connection.sent_bytes,
                  client->command_count);
}

void client_dismiss(struct client *client, const struct client *current)
{
    if (client == current)
        client->close_after_reply = true;
    else
        client_kill(client);
}
