/* Subscribing, publishing, and PUBSUB. */
#include "server/admin/help.h"
#include "server/args.h"
#include "server/client.h"
#include "server/persistence/persistence.h"
#include "server/pubsub/channels.h"
#include "server/replication/replication.h"
#include "storage/base/glob.h"

/* The count in a confirmation: channels and patterns together, or shard channels by themselves. */
static size_t confirmed_count(const struct client *client, enum subscription_kind kind)
{
    if (kind == SUBSCRIBED_SHARD_CHANNEL)
        return pubsub_client_count(client, kind);
    return pubsub_client_count(client, SUBSCRIBED_CHANNEL) + pubsub_client_count(client, SUBSCRIBED_PATTERN);
}

/* These commands answer with one confirmation per name, which starts with the command's own name. */
static void confirm(struct call *call, const struct slice *name, size_t count)
{
    reply_push(call->reply, 3);
    reply_text(call->reply, call->command->name);
    if (name)
        reply_bulk(call->reply, *name);
    else
        reply_null(call->reply);
    reply_integer(call->reply, (int64_t)count);
}

static void subscribe(struct call *call, enum subscription_kind kind)
{
    for (int i = 1; i < call->argc; i++) {
        channels_subscribe(call->client, kind, call->argv[i]);
        confirm(call, &call->argv[i], confirmed_count(call->client, kind));
    }
}

struct countdown {
    struct call *call;
    size_t left;
};

static void confirm_ended(void *context, struct slice name)
{
    struct countdown *countdown = context;
    confirm(countdown->call, &name, --countdown->left);
}

static void unsubscribe(struct call *call, enum subscription_kind kind)
{
    if (call->argc > 1) {
        for (int i = 1; i < call->argc; i++) {
            channels_unsubscribe(call->client, kind, call->argv[i]);
            confirm(call, &call->argv[i], confirmed_count(call->client, kind));
        }
    } else if (pubsub_client_count(call->client, kind) > 0) {
        struct countdown countdown = {call, confirmed_count(call->client, kind)};
        channels_unsubscribe_all(call->client, kind, confirm_ended, &countdown);
    } else {
        confirm(call, nullptr, confirmed_count(call->client, kind));
    }
}

static void cmd_subscribe(struct call *call)
{
    subscribe(call, SUBSCRIBED_CHANNEL);
}

static void cmd_psubscribe(struct call *call)
{
    subscribe(call, SUBSCRIBED_PATTERN);
}

static void cmd_ssubscribe(struct call *call)
{
    /* Redis lets the two older commands into transactions only because it always has. */
    if (call->flags & CALL_IN_TRANSACTION)
        reply_error(call->reply, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
    else
        subscribe(call, SUBSCRIBED_SHARD_CHANNEL);
}

static void cmd_unsubscribe(struct call *call)
{
    unsubscribe(call, SUBSCRIBED_CHANNEL);
}

static void cmd_punsubscribe(struct call *call)
{
    unsubscribe(call, SUBSCRIBED_PATTERN);
}

static void cmd_sunsubscribe(struct call *call)
{
    unsubscribe(call, SUBSCRIBED_SHARD_CHANNEL);
}

static void publish(struct call *call, enum subscription_kind kind)
{
    /* A message in the append-only file was only on its way to the replicas. */
    bool is_old = unlikely(call->flags & CALL_REPLAYED) && server_is_loading;
    reply_integer(call->reply,
                  is_old ? 0 : (int64_t)channels_publish(call, kind, call->argv[1], call->argv[2]));
    replication_forward(call);
}

static void cmd_publish(struct call *call)
{
    publish(call, SUBSCRIBED_CHANNEL);
}

static void cmd_spublish(struct call *call)
{
    publish(call, SUBSCRIBED_SHARD_CHANNEL);
}

struct listing {
    struct call *call;
    size_t count;
};

static void list_if_matching(void *context, struct slice name)
{
    struct listing *listing = context;
    struct call *call = listing->call;
    if (call->argc == 2 || glob_match(call->argv[2], name)) {
        reply_bulk(call->reply, name);
        listing->count++;
    }
}

static void list_channels(struct call *call, enum subscription_kind kind)
{
    if (call->argc > 3) {
        reply_subcommand_syntax(call);
        return;
    }
    struct listing listing = {call, 0};
    struct output_mark opened = reply_open(call->reply);
    channels_visit(kind, list_if_matching, &listing);
    reply_close_array(call->reply, opened, listing.count);
}

static void cmd_pubsub_channels(struct call *call)
{
    list_channels(call, SUBSCRIBED_CHANNEL);
}

static void cmd_pubsub_shardchannels(struct call *call)
{
    list_channels(call, SUBSCRIBED_SHARD_CHANNEL);
}

static void count_subscribers(struct call *call, enum subscription_kind kind)
{
    reply_array(call->reply, 2 * (size_t)(call->argc - 2));
    for (int i = 2; i < call->argc; i++) {
        reply_bulk(call->reply, call->argv[i]);
        reply_integer(call->reply, (int64_t)channels_subscribers(kind, call->argv[i]));
    }
}

static void cmd_pubsub_numsub(struct call *call)
{
    count_subscribers(call, SUBSCRIBED_CHANNEL);
}

static void cmd_pubsub_shardnumsub(struct call *call)
{
    count_subscribers(call, SUBSCRIBED_SHARD_CHANNEL);
}

static void cmd_pubsub_numpat(struct call *call)
{
    reply_integer(call->reply, (int64_t)pubsub_name_count(SUBSCRIBED_PATTERN));
}

/* Without names, a command concerns subscriptions that may be on any shard. */
static uint32_t solo_without_names([[maybe_unused]] const struct slice *argv, int argc)
{
    return argc == 1 ? CMD_SOLO : 0;
}

static uint32_t solo_for_shared_channels(const struct slice *argv, int argc)
{
    for (int i = 1; i < argc; i++) {
        if (channels_is_shared(SUBSCRIBED_CHANNEL, argv[i]))
            return CMD_SOLO;
    }
    return solo_without_names(argv, argc);
}

enum {
    QUERY = CMD_PUBSUB | CMD_LOADING | CMD_STALE,
    PUBLISHING = QUERY | CMD_FAST | CMD_MAY_REPLICATE,
    LEAVING = QUERY | CMD_NOSCRIPT | CMD_USES_CLIENT | CMD_WHILE_SUBSCRIBED,
    JOINING = LEAVING | CMD_DENYOOM,
};

#define CHANNELS_FROM(first) KEY_RANGE(first, -1, 1, KEY_NOT_KEY)

static const struct command pubsub_commands[] = {
    {"subscribe", cmd_subscribe, .arity = -2, .flags = JOINING | CMD_HIDDEN_KEYS, .keys = {CHANNELS_FROM(1)},
     .more_flags = solo_for_shared_channels, .since = "2.0.0", .syntax = "channel [channel ...]",
     .summary = "Starts receiving the messages of channels."},
    {"unsubscribe", cmd_unsubscribe, .arity = -1, .flags = LEAVING | CMD_HIDDEN_KEYS,
     .keys = {CHANNELS_FROM(1)}, .more_flags = solo_for_shared_channels, .since = "2.0.0",
     .syntax = "[channel [channel ...]]", .summary = "Leaves the given channels, or all of them."},
    {"psubscribe", cmd_psubscribe, .arity = -2, .flags = JOINING | CMD_SOLO, .since = "2.0.0",
     .syntax = "pattern [pattern ...]",
     .summary = "Starts receiving the messages of all channels that match patterns."},
    {"punsubscribe", cmd_punsubscribe, .arity = -1, .flags = LEAVING | CMD_SOLO, .since = "2.0.0",
     .syntax = "[pattern [pattern ...]]", .summary = "Leaves the given patterns, or all of them."},
    {"ssubscribe", cmd_ssubscribe, .arity = -2, .flags = JOINING, .keys = {CHANNELS_FROM(1)},
     .since = "7.0.0", .syntax = "shardchannel [shardchannel ...]",
     .summary = "Starts receiving the messages of shard channels."},
    {"sunsubscribe", cmd_sunsubscribe, .arity = -1, .flags = LEAVING, .keys = {CHANNELS_FROM(1)},
     .more_flags = solo_without_names, .since = "7.0.0", .syntax = "[shardchannel [shardchannel ...]]",
     .summary = "Leaves the given shard channels, or all of them."},
    {"publish", cmd_publish, .arity = 3, .flags = PUBLISHING | CMD_HIDDEN_KEYS,
     .keys = {KEY_AT(1, KEY_NOT_KEY)}, .since = "2.0.0", .syntax = "channel message",
     .summary = "Sends a message to a channel's subscribers and to matching patterns."},
    {"spublish", cmd_spublish, .arity = 3, .flags = PUBLISHING, .keys = {KEY_AT(1, KEY_NOT_KEY)},
     .since = "7.0.0", .syntax = "shardchannel message",
     .summary = "Sends a message to a shard channel's subscribers."},

    {"pubsub", nullptr, .arity = -2, .since = "2.8.0", .summary = "Holds the commands that inspect pub/sub."},
    {"pubsub|channels", cmd_pubsub_channels, .arity = -2, .flags = QUERY | CMD_SOLO, .since = "2.8.0",
     .syntax = "[pattern]", .summary = "Lists the channels that have subscribers."},
    {"pubsub|shardchannels", cmd_pubsub_shardchannels, .arity = -2, .flags = QUERY | CMD_SOLO,
     .since = "7.0.0", .syntax = "[pattern]", .summary = "Lists the shard channels that have subscribers."},
    {"pubsub|numsub", cmd_pubsub_numsub, .arity = -2, .flags = QUERY | CMD_HIDDEN_KEYS,
     .keys = {CHANNELS_FROM(2)}, .since = "2.8.0", .syntax = "[channel [channel ...]]",
     .summary = "Counts the subscribers of channels."},
    {"pubsub|shardnumsub", cmd_pubsub_shardnumsub, .arity = -2, .flags = QUERY | CMD_HIDDEN_KEYS,
     .keys = {CHANNELS_FROM(2)}, .since = "7.0.0", .syntax = "[shardchannel [shardchannel ...]]",
     .summary = "Counts the subscribers of shard channels."},
    {"pubsub|numpat", cmd_pubsub_numpat, .arity = 2, .flags = QUERY | CMD_SOLO, .since = "2.8.0",
     .summary = "Counts the distinct patterns that have subscribers."},
    {"pubsub|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "6.2.0",
     .summary = "Describes the subcommands of PUBSUB."},
};
COMMAND_FAMILY("pubsub", pubsub_commands)
