#include "server/replication/replicas.h"

#include <inttypes.h>

#include "server/pipeline/home_clients.h"
#include "server/push.h"
#include "server/replication/full_sync.h"
#include "server/replication/replication.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

/* How much of a log may wait in one connection's output. */
enum { WINDOW_BYTES = 1024 * 1024 };

struct replication_counters replication_counters;

static pthread_mutex_t roster_lock = PTHREAD_MUTEX_INITIALIZER;
static struct replica *roster;
static struct replica *first_of_home[SHARDS_MAX];
static _Atomic int64_t good_count;
static _Atomic uint64_t acks_requested_up_to;

struct replica *replica_of(struct client *client)
{
    if (!client->replica) {
        client->replica = mem_alloc(sizeof(struct replica));
        *client->replica = (struct replica){.client = client, .ack = {-1, -1, 0}};
    }
    return client->replica;
}

bool replica_is_attached(const struct client *client)
{
    return client->replica->state != REPLICA_UNATTACHED;
}

struct replica *replicas_first(void)
{
    return roster;
}

/* Its address, without the port that its connection happens to come from. */
static void find_host(struct replica *replica)
{
    char address[ADDRESS_TEXT_MAX];
    address_of_peer(replica->client->connection.fd, address);
    const char *colon = strrchr(address, ':');
    size_t brackets = address[0] == '[';
    size_t len = colon ? (size_t)(colon - address) - 2 * brackets : 0;
    memcpy(replica->host, address + brackets, len);
}

void replica_attach(struct replica *replica)
{
    struct client *client = replica->client;
    if (!replica->host[0])
        find_host(replica);
    client->reply_mode = REPLIES_OFF;
    replica->attached_us = replica->ack.at_us = clock_steady_us();
    replica_set_state(replica, REPLICA_ASKING);
    replica->next_in_home = first_of_home[client->home->index];
    first_of_home[client->home->index] = replica;

    pthread_mutex_lock(&roster_lock);
    struct replica **end = &roster;
    while (*end)
        end = &(*end)->next;
    *end = replica;
    pthread_mutex_unlock(&roster_lock);
}

/* Its own `next` and `next_in_home` stay, so that a walk may go on from it. */
static void detach(struct replica *replica)
{
    if (replica->state == REPLICA_UNATTACHED)
        return;
    struct replica **link = &first_of_home[replica->client->home->index];
    while (*link != replica)
        link = &(*link)->next_in_home;
    *link = replica->next_in_home;

    pthread_mutex_lock(&roster_lock);
    for (link = &roster; *link != replica;)
        link = &(*link)->next;
    *link = replica->next;
    pthread_mutex_unlock(&roster_lock);

    log_reader_close(&replica->snapshot);
    log_reader_close(&replica->stream);
    replica_set_state(replica, REPLICA_UNATTACHED);
}

void replica_drop(struct replica *replica, const char *reason)
{
    log_write(LOG_NOTICE, "Replica %s:%" PRId64 " is gone: %s", replica->host, replica->port, reason);
    detach(replica);
    client_kill(replica->client);
}

void replicas_drop_all(const char *reason)
{
    for (struct replica *replica = roster; replica; replica = replica->next) {
        if (replica->state != REPLICA_ASKING)
            replica_drop(replica, reason);
    }
}

void replica_free(struct client *client)
{
    if (replica_is_attached(client))
        log_write(LOG_NOTICE, "Connection with replica %s:%" PRId64 " lost", client->replica->host,
                  client->replica->port);
    detach(client->replica);
    buffer_free(&client->replica->preamble);
    mem_free(client->replica);
}

void replica_set_state(struct replica *replica, enum replica_state state)
{
    replica->state = state;
    replica->last_progress_us = clock_steady_us();
    pthread_mutex_lock(&roster_lock);
    replica->is_online = state >= REPLICA_LOADING;
    replica->ack.at_us = replica->last_progress_us;
    pthread_mutex_unlock(&roster_lock);
    replicas_recount();
    doorbell_ring(&replica->client->home->doorbell);
}

void replica_note_ack(struct replica *replica, int64_t offset, int64_t synced_offset)
{
    pthread_mutex_lock(&roster_lock);
    struct replica_ack *ack = &replica->ack;
    ack->offset = offset > ack->offset ? offset : ack->offset;
    ack->synced_offset = synced_offset > ack->synced_offset ? synced_offset : ack->synced_offset;
    ack->at_us = clock_steady_us();
    pthread_mutex_unlock(&roster_lock);
    if (replica->state == REPLICA_LOADING)
        replica_set_state(replica, REPLICA_ONLINE);
}

static bool try_to_continue(struct replica *replica)
{
    uint64_t offset = (uint64_t)replica->asked_offset;
    if (replica->asked_offset < 0 || replica->wants_snapshot_only ||
        !history_includes(slice_of(replica->asked_id), offset) ||
        !log_reader_open(&replica->stream, &history.backlog, offset, &replica->client->home->doorbell))
        return false;
    if (replica->takes_new_id)
        buffer_printf(&replica->preamble, "+CONTINUE %s\r\n", history.id);
    else
        buffer_printf(&replica->preamble, "+CONTINUE\r\n");
    replica_set_state(replica, REPLICA_ONLINE);
    log_write(LOG_NOTICE, "Replica %s:%" PRId64 " continues from offset %" PRIu64, replica->host,
              replica->port, offset);
    return true;
}

void replicas_answer(void)
{
    for (struct replica *replica = roster; replica; replica = replica->next) {
        if (replica->state != REPLICA_ASKING)
            continue;
        if (try_to_continue(replica)) {
            replication_counters.partial_syncs++;
            continue;
        }
        replication_counters.refused_partial_syncs += replica->used_psync && replica->asked_id[0] != '?';
        replication_counters.full_syncs++;
        log_write(LOG_NOTICE, "Replica %s:%" PRId64 " needs a full sync", replica->host, replica->port);
        replica_set_state(replica, REPLICA_WAITING);
    }
}

/* What the backlog would hold anyway costs nothing, as in Redis. Otherwise a replica that continues from far
 * back would be dropped at once. */
size_t replica_owed_bytes(const struct client *client)
{
    const struct replica *replica = client->replica;
    size_t owed = log_reader_left(&replica->stream);
    if (replica->state == REPLICA_ONLINE)
        owed += connection_unsent(&client->connection);
    return owed > (size_t)replication.backlog_bytes ? owed : 0;
}

static void copy_to_output(struct client *client, struct log_reader *reader)
{
    size_t copied = 0;
    struct slice bytes;
    while (!client->killed && connection_unsent(&client->connection) < WINDOW_BYTES &&
           (bytes = log_reader_peek(reader)).len > 0) {
        buffer_append(&client->connection.output.bytes, bytes);
        log_reader_skip(reader, bytes.len);
        copied += bytes.len;
    }
    if (copied == 0)
        return;
    replication_counters.output_bytes += copied;
    /* If the socket takes the whole window at once, no event will ask for the next one. */
    if (log_reader_left(reader) > 0)
        doorbell_ring(&client->home->doorbell);
}

static void feed_snapshot(struct replica *replica)
{
    enum transfer_state transfer = full_sync_state();
    if (transfer == TRANSFER_FAILED) {
        replica_drop(replica, "its snapshot failed");
        return;
    }
    copy_to_output(replica->client, &replica->snapshot);
    if (transfer != TRANSFER_COMPLETE || log_reader_left(&replica->snapshot) > 0)
        return;

    log_reader_close(&replica->snapshot);
    log_write(LOG_NOTICE, "The snapshot for replica %s:%" PRId64 " is complete", replica->host,
              replica->port);
    if (replica->wants_snapshot_only) {
        detach(replica);
        replica->client->close_after_reply = true;
        home_wake_client(replica->client);
    } else {
        replica_set_state(replica, replica->takes_end_mark ? REPLICA_LOADING : REPLICA_ONLINE);
    }
}

void replicas_feed(struct home *home)
{
    for (struct replica *replica = first_of_home[home->index]; replica; replica = replica->next_in_home) {
        struct client *client = replica->client;
        if (client->killed)
            continue;
        if (replica->preamble.len) {
            buffer_append(&client->connection.output.bytes, buffer_slice(&replica->preamble));
            buffer_free(&replica->preamble);
        }
        if (replica->state == REPLICA_RECEIVING)
            feed_snapshot(replica);
        if (replica->state == REPLICA_ONLINE)
            copy_to_output(client, &replica->stream);
        /* This starts the sending, and applies the output limit. */
        client_send(client, SLICE(""));
    }
}

/* A count that grows while the replica does its part. */
static uint64_t measure_progress(const struct replica *replica)
{
    const struct connection *connection = &replica->client->connection;
    bool is_heard = replica->state == REPLICA_ONLINE && replica->used_psync;
    return connection->received_bytes + (is_heard ? 0 : connection->sent_bytes);
}

static bool is_its_turn(const struct replica *replica)
{
    return connection_unsent(&replica->client->connection) > 0 || replica->state == REPLICA_LOADING ||
           (replica->state == REPLICA_ONLINE && replica->used_psync);
}

void replicas_check(struct home *home)
{
    for (struct replica *replica = first_of_home[home->index]; replica; replica = replica->next_in_home) {
        /* Until the snapshot's first byte, empty lines show that this server is alive. */
        if (replica->state <= REPLICA_WAITING ||
            (replica->state == REPLICA_RECEIVING && replica->snapshot.offset == 0))
            buffer_append(&replica->preamble, SLICE("\n"));

        uint64_t progress = measure_progress(replica);
        if (progress != replica->progress_bytes || !is_its_turn(replica)) {
            replica->progress_bytes = progress;
            replica->last_progress_us = home->now_us;
        } else if ((home->now_us - replica->last_progress_us) / 1000000 >= replication.timeout) {
            replica_drop(replica, "it made no progress for repl-timeout");
        }
    }
}

static struct replica_counts count(uint64_t offset, int64_t max_lag_seconds)
{
    struct replica_counts counts = {};
    int64_t now_us = clock_steady_us();
    for (const struct replica *replica = roster; replica; replica = replica->next) {
        counts.attached++;
        if (!replica->is_online)
            continue;
        counts.online++;
        counts.acknowledging += replica->used_psync;
        counts.fresh += (now_us - replica->ack.at_us) / 1000000 <= max_lag_seconds;
        counts.reached += replica->ack.offset >= (int64_t)offset;
        counts.synced += replica->ack.synced_offset >= (int64_t)offset;
    }
    return counts;
}

struct replica_counts replicas_count(uint64_t offset, int64_t max_lag_seconds)
{
    pthread_mutex_lock(&roster_lock);
    struct replica_counts counts = count(offset, max_lag_seconds);
    pthread_mutex_unlock(&roster_lock);
    return counts;
}

int64_t replicas_good_count(void)
{
    return atomic_load_explicit(&good_count, memory_order_relaxed);
}

void replicas_recount(void)
{
    pthread_mutex_lock(&roster_lock);
    good_count = count(0, replication.min_replicas_max_lag).fresh;
    pthread_mutex_unlock(&roster_lock);
}

void replicas_request_acks(uint64_t offset)
{
    /* A request that is already in the stream beyond that offset will do. */
    uint64_t end = history_offset();
    if (!history.follows_journal || (offset <= acks_requested_up_to && acks_requested_up_to < end))
        return;
    acks_requested_up_to = end;
    history_inject(SLICE("*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n"));
}
