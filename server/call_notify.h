/* For a keyspace event other than the one that call_changed() publishes. */
#pragma once

#include "server/config.h"
#include "server/pubsub.h"

static inline void call_notify(struct call *call, struct slice key, enum event_class class, const char *event)
{
    if (unlikely(config.notify_keyspace_events))
        pubsub_notify(call, class, event, key);
}
