#include "server/tracking/tracker.h"

#include "server/client.h"
#include "server/push.h"
#include "server/tracking/broadcast.h"
#include "server/tracking/reads.h"
#include "storage/base/alloc.h"
#include "storage/map.h"

size_t tracking_clients;

/* By the bytes of the client's id. */
static struct map trackers;

static struct slice id_bytes(const uint64_t *id)
{
    return (struct slice){(const char *)id, sizeof *id};
}

struct tracker *tracker_of_client_id(uint64_t id)
{
    return map_get(&trackers, id_bytes(&id));
}

void tracker_start(struct client *client, struct tracker_options options)
{
    if (!client->tracker) {
        client->tracker = mem_zalloc(sizeof *client->tracker);
        client->tracker->client = client;
        map_put(&trackers, id_bytes(&client->id), client->tracker);
        tracking_clients++;
    }
    struct tracker *tracker = client->tracker;
    tracker->options = options;
    if (options.redirect)
        client_start_receiving_pushes(options.redirect);
    tracker->redirect_id = options.redirect ? options.redirect->id : 0;
    atomic_store_explicit(&tracker->broken_redirect, false, memory_order_relaxed);
}

void tracking_stop(struct client *client)
{
    if (!client->tracker)
        return;
    broadcast_leave_all(client->tracker);
    map_remove(&trackers, id_bytes(&client->id));
    mem_free(client->tracker);
    client->tracker = nullptr;

    /* With no tracker left the hooks are skipped, and nothing else would remove what was remembered. */
    if (--tracking_clients == 0)
        reads_clear();
}

void tracking_forget_client(struct call *call, struct client *client)
{
    CHECK(call->flags & CALL_FROZEN);
    tracking_stop(client);
    for (struct map_item item = {}; client->receives_pushes && map_next(&trackers, &item);) {
        struct tracker *tracker = item.value;
        if (tracker->options.redirect == client)
            tracker->options.redirect = nullptr;
    }
}

bool tracking_wants_reads(const struct client *client)
{
    const struct tracker *tracker = client->tracker;
    if (!tracker || tracker->options.broadcast)
        return false;
    if (tracker->options.opt_in)
        return tracker->excepts_current;
    return !(tracker->options.opt_out && tracker->excepts_current);
}

/* CLIENT CACHING reaches over other CLIENT commands, and covers a whole transaction. */
static bool keeps_exception(const struct command *command)
{
    return strcmp(command->name, "multi") == 0 ||
           (command->parent && strcmp(command->parent->name, "client") == 0);
}

bool tracking_next_command(struct client *client, const struct command *command)
{
    struct tracker *tracker = client->tracker;
    tracker->excepts_current = tracker->excepts_next;
    if (tracker->excepts_next && !keeps_exception(command))
        tracker->excepts_next = false;
    return tracking_wants_reads(client);
}

static void send_keys(struct client *client, struct blob *keys)
{
    if (blob_len(keys) > 0)
        client_send_blob(client, keys);
    else
        client_send(client, client->expects_resp3 ? SLICE("_\r\n") : SLICE("$-1\r\n"));
}

/* RESP2 has no pushes, so a client that speaks it hears nothing on its own connection. */
static void deliver_direct(struct client *client, struct blob *keys)
{
    if (!client->expects_resp3)
        return;
    client_send(client, SLICE(">2\r\n$10\r\ninvalidate\r\n"));
    send_keys(client, keys);
}

/* As in Redis, any subscription will do: the channel's name is only a convention. */
static void deliver_redirected(struct client *client, struct blob *keys)
{
    if (client->expects_resp3) {
        deliver_direct(client, keys);
    } else if (client->expects_messages) {
        client_send(client, SLICE("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"));
        send_keys(client, keys);
    }
}

static void deliver_broken_redirect(struct client *client, struct blob *redirect_id)
{
    if (!client->expects_resp3)
        return;
    client_send(client, SLICE(">2\r\n$21\r\ntracking-redir-broken\r\n"));
    client_send_blob(client, redirect_id);
}

void tracker_send(struct call *call, struct tracker *tracker, struct blob *keys)
{
    if (tracker->redirect_id == 0) {
        push_send(call, tracker->client, deliver_direct, keys);
    } else if (tracker->options.redirect && !tracker->options.redirect->close_after_reply) {
        push_send(call, tracker->options.redirect, deliver_redirected, keys);
    } else {
        atomic_store_explicit(&tracker->broken_redirect, true, memory_order_relaxed);
        char text[REPLY_HEADER_MAX];
        char *end = resp_write_header(text, ':', tracker->redirect_id);
        struct blob *redirect_id = blob_from((struct slice){text, (size_t)(end - text)});
        push_send(call, tracker->client, deliver_broken_redirect, redirect_id);
        blob_release(redirect_id);
    }
}

void tracking_invalidate(struct call *call, struct slice key)
{
    broadcast_note_change(call, key);
    reads_invalidate(call, key);
}

void tracking_invalidate_all(struct call *call)
{
    struct blob *everything = blob_new(0);
    for (struct map_item item = {}; map_next(&trackers, &item);)
        tracker_send(call, item.value, everything);
    blob_release(everything);
    reads_clear();
}

struct tracking_status tracking_status(const struct client *client)
{
    const struct tracker *tracker = client->tracker;
    if (!tracker)
        return (struct tracking_status){.redirect = -1};
    return (struct tracking_status){
        .on = true,
        .broken_redirect = atomic_load_explicit(&tracker->broken_redirect, memory_order_relaxed),
        .broadcast = tracker->options.broadcast,
        .redirect = (int64_t)tracker->redirect_id,
    };
}

struct tracking_totals tracking_totals(void)
{
    struct tracking_totals totals = {.prefixes = broadcast_prefix_count()};
    reads_count(&totals.keys, &totals.items);
    return totals;
}
