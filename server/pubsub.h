/* Channels, patterns and shard channels. A channel's subscribers are kept on the shard that its name hashes
 * to, like a key; patterns are shared by all shards and change only in solo commands. */
#pragma once

#include "server/call.h"

enum subscription_kind { SUBSCRIBED_CHANNEL, SUBSCRIBED_PATTERN, SUBSCRIBED_SHARD_CHANNEL, SUBSCRIBED_KINDS };

/* Publishes a keyspace notification, if its class is enabled. Call only if config.notify_keyspace_events is
 * not zero. If it could be inlined, the flattened lookups of keys would each take in all of pub/sub. */
[[gnu::noinline]] void pubsub_notify(struct call *call, enum event_class class, const char *event,
                                     struct slice key);

/* Subkey notifications name the fields that an event touched. Collect those only if this says so, and
 * report them straight after the event itself. */
bool pubsub_wants_subkeys(enum event_class class);
void pubsub_notify_subkeys(struct call *call, const char *event, struct slice key,
                           const struct slice *subkeys, size_t count);

/* The setting notify-keyspace-events, from and to its letters. The text is terminated. */
#define NOTIFY_FLAGS_ERROR "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."
enum { NOTIFY_FLAGS_TEXT_MAX = 24 };
bool pubsub_parse_notify_flags(struct slice text, int64_t *flags);
void pubsub_format_notify_flags(int64_t flags, char text[NOTIFY_FLAGS_TEXT_MAX]);

/* Ends all of a client's subscriptions without a reply, for RESET and closing. The call must be solo. */
void pubsub_forget_client(struct call *call, struct client *client);

/* How many subscriptions of a kind the client has. */
size_t pubsub_client_count(const struct client *client, enum subscription_kind kind);

/* Whether `test` holds for all of the client's subscriptions. While frozen. */
bool pubsub_all_subscriptions(const struct client *client,
                              bool (*test)(const void *context, struct slice name, bool is_pattern),
                              const void *context);

/* Distinct names with a subscriber. The caller must hold every shard. */
size_t pubsub_name_count(enum subscription_kind kind);

/* Clients with any subscription. */
size_t pubsub_subscriber_count(void);
