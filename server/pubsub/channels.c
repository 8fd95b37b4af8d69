#include "server/pubsub/channels.h"

#include <stdatomic.h>

#include "server/broadcast.h"
#include "server/client.h"
#include "server/databases.h"
#include "storage/base/alloc.h"
#include "storage/base/glob.h"
#include "storage/map.h"

/* A channel or a pattern. It exists while it has members. */
struct channel {
    struct slice name; /* Its registry's copy. */
    struct blob *audience;
    struct subscription **members; /* In the same order as the audience. */
    size_t count;
    size_t capacity;
};

/* Belongs to the channel's shard: another client's leaving may change `place`. */
struct subscription {
    struct channel *channel;
    size_t place; /* Among the channel's members. */
};

struct subscriber {
    struct map subscriptions[SUBSCRIBED_KINDS]; /* By name. */
};

struct registry {
    _Alignas(CACHE_LINE) struct map channels[SUBSCRIBED_KINDS];
};

static struct registry shard_registries[SHARDS_MAX];
static struct registry shared_registry;

/* Only a statistic, so it orders nothing. */
static atomic_size_t subscriber_count;

bool channels_is_shared(enum subscription_kind kind, struct slice name)
{
    if (kind != SUBSCRIBED_CHANNEL)
        return kind == SUBSCRIBED_PATTERN;
    return slice_starts_with(name, SLICE("__key")) || slice_starts_with(name, SLICE("__subkey"));
}

bool channels_any_shared(void)
{
    return map_count(&shared_registry.channels[SUBSCRIBED_CHANNEL]) ||
           map_count(&shared_registry.channels[SUBSCRIBED_PATTERN]);
}

static struct map *registry_for(enum subscription_kind kind, struct slice name)
{
    if (channels_is_shared(kind, name))
        return &shared_registry.channels[kind];
    unsigned shard = shard_count > 1 ? shard_of_key(name, keyed_hash(name), shard_count) : 0;
    return &shard_registries[shard].channels[kind];
}

void channels_subscribe(struct client *client, enum subscription_kind kind, struct slice name)
{
    if (!client->subscriber) {
        client->subscriber = mem_zalloc(sizeof *client->subscriber);
        atomic_fetch_add_explicit(&subscriber_count, 1, memory_order_relaxed);
    }
    struct map *subscriptions = &client->subscriber->subscriptions[kind];
    if (map_get(subscriptions, name))
        return;

    struct map *registry = registry_for(kind, name);
    struct channel *channel = map_get(registry, name);
    if (!channel) {
        channel = mem_zalloc(sizeof *channel);
        channel->name = map_put(registry, name, channel);
    }
    struct subscription *subscription = mem_alloc(sizeof *subscription);
    *subscription = (struct subscription){channel, channel->count};
    ARRAY_RESERVE(channel->members, channel->capacity, channel->count + 1);
    channel->members[channel->count++] = subscription;
    audience_add(&channel->audience, client);
    map_put(subscriptions, name, subscription);
}

static void end_subscription(struct subscriber *subscriber, enum subscription_kind kind,
                             struct subscription *subscription)
{
    struct channel *channel = subscription->channel;
    map_remove(&subscriber->subscriptions[kind], channel->name);

    audience_remove(&channel->audience, subscription->place);
    struct subscription *last = channel->members[--channel->count];
    last->place = subscription->place;
    channel->members[subscription->place] = last;
    mem_free(subscription);

    if (channel->count == 0) {
        map_remove(registry_for(kind, channel->name), channel->name);
        mem_free(channel->members);
        mem_free(channel);
    }
}

static void drop_subscriber_if_idle(struct client *client)
{
    for (int kind = 0; kind < SUBSCRIBED_KINDS; kind++) {
        if (map_count(&client->subscriber->subscriptions[kind]))
            return;
    }
    mem_free(client->subscriber);
    client->subscriber = NULL;
    atomic_fetch_sub_explicit(&subscriber_count, 1, memory_order_relaxed);
}

void channels_unsubscribe(struct client *client, enum subscription_kind kind, struct slice name)
{
    if (!client->subscriber)
        return;
    struct subscription *subscription = map_get(&client->subscriber->subscriptions[kind], name);
    if (!subscription)
        return;
    end_subscription(client->subscriber, kind, subscription);
    drop_subscriber_if_idle(client);
}

void channels_unsubscribe_all(struct client *client, enum subscription_kind kind,
                              void (*ended)(void *context, struct slice name), void *context)
{
    if (!client->subscriber)
        return;
    for (struct map_item item = {0}; map_next(&client->subscriber->subscriptions[kind], &item);) {
        if (ended)
            ended(context, item.name);
        end_subscription(client->subscriber, kind, item.value);
    }
    drop_subscriber_if_idle(client);
}

void pubsub_forget_client(struct call *call, struct client *client)
{
    CHECK(call->held == shard_set_all(shard_count));
    for (int kind = 0; kind < SUBSCRIBED_KINDS; kind++)
        channels_unsubscribe_all(client, kind, NULL, NULL);
}

size_t channels_publish(struct call *call, enum subscription_kind kind, struct slice name,
                        struct slice message)
{
    size_t sent = 0;
    const struct channel *channel = map_get(registry_for(kind, name), name);
    if (channel) {
        struct slice type = kind == SUBSCRIBED_CHANNEL ? SLICE("message") : SLICE("smessage");
        broadcast_send(call, channel->audience, (struct slice[]){type, name, message}, 3);
        sent = channel->count;
    }

    const struct map *patterns = &shared_registry.channels[SUBSCRIBED_PATTERN];
    if (kind != SUBSCRIBED_CHANNEL || map_count(patterns) == 0)
        return sent;
    for (struct map_item pattern = {0}; map_next(patterns, &pattern);) {
        if (glob_match(pattern.name, name)) {
            channel = pattern.value;
            broadcast_send(call, channel->audience,
                           (struct slice[]){SLICE("pmessage"), pattern.name, name, message}, 4);
            sent += channel->count;
        }
    }
    return sent;
}

size_t channels_subscribers(enum subscription_kind kind, struct slice name)
{
    const struct channel *channel = map_get(registry_for(kind, name), name);
    return channel ? channel->count : 0;
}

void channels_visit(enum subscription_kind kind, void (*visit)(void *context, struct slice name),
                    void *context)
{
    for (unsigned shard = 0; shard <= shard_count; shard++) {
        const struct registry *registry = shard < shard_count ? &shard_registries[shard] : &shared_registry;
        for (struct map_item item = {0}; map_next(&registry->channels[kind], &item);)
            visit(context, item.name);
    }
}

size_t pubsub_name_count(enum subscription_kind kind)
{
    size_t count = map_count(&shared_registry.channels[kind]);
    for (unsigned shard = 0; shard < shard_count; shard++)
        count += map_count(&shard_registries[shard].channels[kind]);
    return count;
}

size_t pubsub_client_count(const struct client *client, enum subscription_kind kind)
{
    return client->subscriber ? map_count(&client->subscriber->subscriptions[kind]) : 0;
}

bool pubsub_all_subscriptions(const struct client *client,
                              bool (*test)(const void *context, struct slice name, bool is_pattern),
                              const void *context)
{
    for (int kind = 0; client->subscriber && kind < SUBSCRIBED_KINDS; kind++) {
        for (struct map_item item = {0}; map_next(&client->subscriber->subscriptions[kind], &item);) {
            if (!test(context, item.name, kind == SUBSCRIBED_PATTERN))
                return false;
        }
    }
    return true;
}

size_t pubsub_subscriber_count(void)
{
    return atomic_load_explicit(&subscriber_count, memory_order_relaxed);
}
