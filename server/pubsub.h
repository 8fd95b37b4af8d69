/* Channels, patterns and shard channels. A channel's subscribers are kept on the shard that its name hashes
 * to, like a key; patterns are shared by all shards and change only in solo commands. */
#pragma once

#include "server/call.h"

/* Publishes a keyspace notification, if its class is enabled. Call only if config.notify_keyspace_events is
 * not zero. */
void pubsub_notify(struct call *call, enum event_class class, const char *event, struct slice key);

/* Ends all of a client's subscriptions without a reply, for RESET and closing. The call must be solo. */
void pubsub_forget_client(struct call *call, struct client *client);
