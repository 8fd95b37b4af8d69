/* memory-ceiling: where the system would soon kill the server. Unlike maxmemory, it applies to all that is
 * used, and on replicas too. */
#pragma once

#include "server/call.h"

/* Any thread may ask. */
size_t ceiling_bytes(void);

/* What all clients' buffers together may take even if the data alone passes the ceiling. */
size_t ceiling_spared_bytes(void);

enum { CEILING_REPLY_BYTES_MIN = 16 * 1024 };

/* For a call that has just added a reply of at least that length to `earlier_bytes` of others. One batch can
 * pile up many before any client could be closed for them, so at the ceiling a read's reply becomes an error.
 */
void ceiling_check_reply(struct call *call, size_t earlier_bytes);

#define ERR_CEILING "OOM command not allowed when it would take used memory past 'memory-ceiling'."

/* So much is never refused here: maxmemory governs ordinary writes. */
enum { CEILING_ROOM_MIN = 1 << 20 };

/* The most that the call may allocate at once. A replayed one has no limit, as it must give the same result.
 */
size_t ceiling_room(const struct call *call);

/* For a short request that is about to allocate much. False after an error reply. */
static inline bool ceiling_admits(struct call *call, size_t bytes)
{
    if (likely(bytes <= CEILING_ROOM_MIN) || bytes <= ceiling_room(call))
        return true;
    reply_error(call->reply, ERR_CEILING);
    return false;
}

/* Whether a script that has stored so much must store no more. Stopping one leaves its work half done, so it
 * is never stopped for memory that others have taken. */
bool ceiling_stops_script(const struct call *call, int64_t stored_bytes);

/* The setting's `apply` function. */
const char *ceiling_apply(void);
