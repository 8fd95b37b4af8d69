/* Who is subscribed to what, and sending them messages.
 *
 * A name belongs to the shard that it hashes to, and a caller must hold that shard. Some names are "shared"
 * instead: any call may publish to them, and only a solo call may subscribe or unsubscribe. Those are all
 * patterns, and the channels of keyspace notifications, whose publishers hold the shard of a key. */
#pragma once

#include "server/pubsub.h"

bool channels_is_shared(enum subscription_kind kind, struct slice name);

/* Both do nothing if the client already is, or is not, subscribed. */
void channels_subscribe(struct client *client, enum subscription_kind kind, struct slice name);
void channels_unsubscribe(struct client *client, enum subscription_kind kind, struct slice name);

/* Ends all subscriptions of a kind, calling `ended` (if set) just before each. The call must be solo. */
void channels_unsubscribe_all(struct client *client, enum subscription_kind kind,
                              void (*ended)(void *context, struct slice name), void *context);

/* `kind` is one of the two kinds of channel; only plain ones reach patterns. Returns how many messages
 * were sent. */
size_t channels_publish(struct call *call, enum subscription_kind kind, struct slice name,
                        struct slice message);

size_t channels_subscribers(enum subscription_kind kind, struct slice name);

/* Whether a keyspace notification could reach anyone. */
bool channels_any_shared(void);

/* Visits the names that have subscribers. The call must be solo. */
void channels_visit(enum subscription_kind kind, void (*visit)(void *context, struct slice name),
                    void *context);
