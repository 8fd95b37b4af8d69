#include "server/pipeline/sending.h"

#include <inttypes.h>

#include "net/address.h"
#include "server/memory/client_eviction.h"
#include "server/persistence/aof_file.h"
#include "server/pipeline/home_clients.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "storage/base/log.h"

/* Someone without the password must not be able to fill the memory with refusals that they never read. */
enum { UNAUTHENTICATED_OUTPUT_MAX = 1024 * 1024 };

void client_drop_for_limit(struct client *client, const char *limit)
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
        client->over_soft_limit_since_ms = home_now_ms(client->home);
    return (home_now_ms(client->home) - client->over_soft_limit_since_ms) / 1000 > limit->soft_seconds;
}

/* Returns false if the client is being closed, perhaps for this. */
static bool may_keep_output(struct client *client)
{
    if (unlikely(client->killed))
        return false;
    if (unlikely(passes_output_limit(client))) {
        counters.output_limit_disconnections++;
        client_drop_for_limit(client, "client-output-buffer-limit");
        output_free(&client->connection.output);
        return false;
    }
    return true;
}

void client_output_added(struct client *client)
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
    client_output_added(client);
}

void client_send_blob(struct client *client, struct blob *blob)
{
    output_append_blob(&client->connection.output, blob);
    client_output_added(client);
}

/* Their writes have run, and cannot be undone. A closed connection is the one answer that promises nothing.
 */
[[gnu::noinline]] static void drop_unsaved_writers(struct home *home)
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
