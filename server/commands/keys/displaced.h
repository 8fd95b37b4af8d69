/* What the destination of RENAME, COPY or RESTORE held before. Redis announces its loss last, after "new" and
 * the command's own events, so these commands delete it themselves rather than let call_store() replace it.
 */
#pragma once

#include "server/call_notify.h"

struct displaced {
    bool existed;
    bool of_other_type;
};

/* Deletes `old`, which is nullptr for a missing key, to make way for `value`. */
static inline struct displaced displace(struct call *call, struct entry *old, const struct entry *value)
{
    if (!old)
        return (struct displaced){};
    struct displaced displaced = {.existed = true, .of_other_type = entry_type(old) != entry_type(value)};
    call_delete(call, old);
    return displaced;
}

static inline void announce_displaced(struct call *call, struct slice key, struct displaced displaced)
{
    if (displaced.existed)
        call_notify(call, key, EVENT_OVERWRITTEN, "overwritten");
    if (displaced.of_other_type)
        call_notify(call, key, EVENT_TYPE_CHANGED, "type_changed");
}
