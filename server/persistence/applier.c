#include "server/persistence/applier.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "server/pipeline/arrivals.h"
#include "server/pipeline/home_clients.h"
#include "storage/base/log.h"

/* After this many, only every power of two is logged. */
enum { FAILURES_LOGGED = 16 };

struct applier {
    int fd;
    void (*note_applied)(struct applier_progress progress);
    atomic_bool is_gone;
    sem_t client_gone;
    uint64_t taken_bytes; /* The home's: where the last whole unit in a batch ends. */
    pthread_mutex_t lock; /* Guards `progress`. */
    struct applier_progress progress;
};

struct applier *applier_open(int db)
{
    return applier_open_for_primary(db, nullptr);
}

bool client_is_primary(const struct client *client)
{
    return client->applier && client->applier->note_applied;
}

struct applier *applier_open_for_primary(int db, void (*note_applied)(struct applier_progress progress))
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return nullptr;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);

    struct applier *applier = mem_alloc(sizeof *applier);
    *applier = (struct applier){.fd = ends[0], .note_applied = note_applied, .progress = {.db = db}};
    sem_init(&applier->client_gone, 0, 0);
    pthread_mutex_init(&applier->lock, nullptr);

    struct client *client = homes_new_client(ends[1]);
    client->applier = applier;
    client->db = db;
    client->reply_mode = REPLIES_OFF;
    client->no_evict = true;
    homes_hand_over(client);
    return applier;
}

bool applier_feed(struct applier *applier, struct slice bytes)
{
    while (bytes.len > 0) {
        ssize_t sent = send(applier->fd, bytes.data, bytes.len, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        if (sent > 0)
            bytes = (struct slice){bytes.data + sent, bytes.len - (size_t)sent};
    }
    return !applier->is_gone;
}

struct applier_progress applier_progress(struct applier *applier)
{
    pthread_mutex_lock(&applier->lock);
    struct applier_progress progress = applier->progress;
    pthread_mutex_unlock(&applier->lock);
    return progress;
}

struct applier_progress applier_close(struct applier *applier)
{
    shutdown(applier->fd, SHUT_WR);
    while (sem_wait(&applier->client_gone) != 0)
        continue;
    struct applier_progress progress = applier_progress(applier);
    close(applier->fd);
    sem_destroy(&applier->client_gone);
    pthread_mutex_destroy(&applier->lock);
    mem_free(applier);
    return progress;
}

void applier_note_command(struct client *client)
{
    const struct connection *connection = &client->connection;
    if (!client->transaction)
        client->applier->taken_bytes = connection->received_bytes - connection_unparsed(connection);
}

void applier_note_batch(struct client *client)
{
    struct applier *applier = client->applier;
    pthread_mutex_lock(&applier->lock);
    applier->progress.bytes = applier->taken_bytes;
    applier->progress.journal_offset = atomic_load_explicit(&client->journal_offset, memory_order_relaxed);
    applier->progress.db = client->db;
    struct applier_progress progress = applier->progress;
    pthread_mutex_unlock(&applier->lock);
    if (applier->note_applied)
        applier->note_applied(progress);
}

void applier_note_failure(const struct client *client, const char *command, struct slice error)
{
    uint64_t failures = 1;
    if (client && client->applier) {
        pthread_mutex_lock(&client->applier->lock);
        failures = ++client->applier->progress.failures;
        pthread_mutex_unlock(&client->applier->lock);
    }
    const char *line_end = memchr(error.data, '\r', error.len);
    error.len = line_end ? (size_t)(line_end - error.data) : error.len;
    if (failures <= FAILURES_LOGGED || (failures & (failures - 1)) == 0)
        log_write(LOG_WARNING, "A replayed command (%s) failed, which makes %" PRIu64 ": %.*s", command,
                  failures, SLICE_ARGS(error));
}

void applier_note_gone(struct client *client)
{
    client->applier->is_gone = true;
    sem_post(&client->applier->client_gone);
}
