/* For a keyspace event that goes with a change which call_changed() reports under another name. */
#pragma once

#include "server/config.h"
#include "server/pubsub.h"

static inline void notify_also(struct call *call, struct slice key, enum event_class class, const char *event)
{
    if (unlikely(config.notify_keyspace_events))
        pubsub_notify(call, class, event, key);
}
