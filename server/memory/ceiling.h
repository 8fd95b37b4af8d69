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

/* The setting's `apply` function. */
const char *ceiling_apply(void);
