#include "server/pubsub/channels.h"

#include <stdatomic.h>
#include <sys/queue.h>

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

struct subscription {
    struct parties {
        struct channel *channel;
        struct client *client;
    } parties;
    size_t place; /* Among the channel's members. Another client's leaving may change it. */
    LIST_ENTRY(subscription) of_subscriber;
};

struct subscriber {
    LIST_HEAD(, subscription) subscriptions[SUBSCRIBED_KINDS];
    size_t counts[SUBSCRIBED_KINDS];
};

struct registry {
    alignas(CACHE_LINE) struct map channels[SUBSCRIBED_KINDS];
    struct map subscriptions; /* By the bytes of their parties. */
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

static struct registry *registry_for(enum subscription_kind kind, struct slice name)
{
    if (channels_is_shared(kind, name))
        return &shared_registry;
    return &shard_registries[shard_count > 1 ? shard_of_key(name, keyed_hash(name), shard_count) : 0];
}

static struct channel *find_channel(enum subscription_kind kind, struct slice name)
{
    return map_get(&registry_for(kind, name)->channels[kind], name);
}

static struct slice bytes_of(const struct parties *parties)
{
    return (struct slice){(const char *)parties, sizeof *parties};
}

/* A channel's first member is found through the channel, and so is in no map. */
static struct subscription *find_subscription(const struct registry *registry, struct parties parties)
{
    if (parties.channel->members[0]->parties.client == parties.client)
        return parties.channel->members[0];
    return map_get(&registry->subscriptions, bytes_of(&parties));
}

static void join_channel(struct registry *registry, struct subscription *subscription)
{
    struct channel *channel = subscription->parties.channel;
    subscription->place = channel->count;
    ARRAY_RESERVE(channel->members, channel->capacity, channel->count + 1);
    channel->members[channel->count++] = subscription;
    audience_add(&channel->audience, subscription->parties.client);
    if (subscription->place > 0)
        map_put(&registry->subscriptions, bytes_of(&subscription->parties), subscription);
}

static void leave_channel(struct registry *registry, struct subscription *subscription)
{
    struct channel *channel = subscription->parties.channel;
    audience_remove(&channel->audience, subscription->place);
    struct subscription *last = channel->members[--channel->count];
    if (channel->count > 0)
        map_vacate(&registry->subscriptions, bytes_of(&(subscription->place ? subscription : last)->parties));
    last->place = subscription->place;
    channel->members[subscription->place] = last;
}

void channels_subscribe(struct client *client, enum subscription_kind kind, struct slice name)
{
    struct registry *registry = registry_for(kind, name);
    struct channel *channel = map_get(&registry->channels[kind], name);
    if (!channel) {
        channel = mem_zalloc(sizeof *channel);
        channel->name = map_put(&registry->channels[kind], name, channel);
    } else if (find_subscription(registry, (struct parties){channel, client})) {
        return;
    }
    struct subscription *subscription = mem_alloc(sizeof *subscription);
    subscription->parties = (struct parties){channel, client};
    join_channel(registry, subscription);

    if (!client->subscriber) {
        client->subscriber = mem_zalloc(sizeof *client->subscriber);
        atomic_fetch_add_explicit(&subscriber_count, 1, memory_order_relaxed);
    }
    LIST_INSERT_HEAD(&client->subscriber->subscriptions[kind], subscription, of_subscriber);
    client->subscriber->counts[kind]++;
}

static void drop_subscriber_if_idle(struct client *client)
{
    for (int kind = 0; kind < SUBSCRIBED_KINDS; kind++) {
        if (client->subscriber->counts[kind])
            return;
    }
    mem_free(client->subscriber);
    client->subscriber = nullptr;
    atomic_fetch_sub_explicit(&subscriber_count, 1, memory_order_relaxed);
}

static void end_subscription(struct registry *registry, enum subscription_kind kind,
                             struct subscription *subscription)
{
    struct parties parties = subscription->parties;
    leave_channel(registry, subscription);
    if (parties.channel->count == 0) {
        map_vacate(&registry->channels[kind], parties.channel->name);
        mem_free(parties.channel->members);
        mem_free(parties.channel);
    }
    LIST_REMOVE(subscription, of_subscriber);
    mem_free(subscription);
    parties.client->subscriber->counts[kind]--;
    drop_subscriber_if_idle(parties.client);
}

void channels_unsubscribe(struct client *client, enum subscription_kind kind, struct slice name)
{
    struct registry *registry = registry_for(kind, name);
    struct channel *channel = map_get(&registry->channels[kind], name);
    struct subscription *subscription =
        channel ? find_subscription(registry, (struct parties){channel, client}) : nullptr;
    if (subscription)
        end_subscription(registry, kind, subscription);
}

static struct subscription *first_subscription(const struct client *client, enum subscription_kind kind)
{
    return client->subscriber ? LIST_FIRST(&client->subscriber->subscriptions[kind]) : nullptr;
}

void channels_unsubscribe_all(struct client *client, enum subscription_kind kind,
                              void (*ended)(void *context, struct slice name), void *context)
{
    for (struct subscription *each = first_subscription(client, kind), *next; each; each = next) {
        next = LIST_NEXT(each, of_subscriber);
        struct slice name = each->parties.channel->name;
        if (ended)
            ended(context, name);
        end_subscription(registry_for(kind, name), kind, each);
    }
}

void pubsub_forget_client(struct call *call, struct client *client)
{
    CHECK(call->held == shard_set_all(shard_count));
    for (int kind = 0; kind < SUBSCRIBED_KINDS; kind++)
        channels_unsubscribe_all(client, kind, nullptr, nullptr);
}

size_t channels_publish(struct call *call, enum subscription_kind kind, struct slice name,
                        struct slice message)
{
    size_t sent = 0;
    const struct channel *channel = find_channel(kind, name);
    if (channel) {
        struct slice type = kind == SUBSCRIBED_CHANNEL ? SLICE("message") : SLICE("smessage");
        broadcast_send(call, channel->audience, (struct slice[]){type, name, message}, 3);
        sent = channel->count;
    }

    const struct map *patterns = &shared_registry.channels[SUBSCRIBED_PATTERN];
    if (kind != SUBSCRIBED_CHANNEL || map_count(patterns) == 0)
        return sent;
    for (struct map_item pattern = {}; map_next(patterns, &pattern);) {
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
    const struct channel *channel = find_channel(kind, name);
    return channel ? channel->count : 0;
}

void channels_visit(enum subscription_kind kind, void (*visit)(void *context, struct slice name),
                    void *context)
{
    for (unsigned shard = 0; shard <= shard_count; shard++) {
        const struct registry *registry = shard < shard_count ? &shard_registries[shard] : &shared_registry;
        for (struct map_item item = {}; map_next(&registry->channels[kind], &item);)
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
    return client->subscriber ? client->subscriber->counts[kind] : 0;
}

bool pubsub_all_subscriptions(const struct client *client,
                              bool (*test)(const void *context, struct slice name, bool is_pattern),
                              const void *context)
{
    for (int kind = 0; kind < SUBSCRIBED_KINDS; kind++) {
        for (struct subscription *each = first_subscription(client, kind); each;
             each = LIST_NEXT(each, of_subscriber)) {
            if (!test(context, each->parties.channel->name, kind == SUBSCRIBED_PATTERN))
                return false;
        }
    }
    return true;
}

size_t pubsub_subscriber_count(void)
{
    return atomic_load_explicit(&subscriber_count, memory_order_relaxed);
}
