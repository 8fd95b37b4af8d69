/* Applies the primary's stream, adds it to the history as it is applied, and acknowledges it. */
#pragma once

#include "server/replication/wire.h"

/* On the link's thread. Returns true as soon as `interrupt` is set, and false if the link fails. Either way,
 * all whole commands and transactions that were received have then been applied, and the rest is back in the
 * wire. `db` is the stream's selected database, before and after. */
bool follow_stream(struct wire *wire, int *db, const atomic_bool *interrupt);

/* For REPLCONF GETACK, on the thread that parses it. */
void follow_request_ack(void);

/* For INFO: how much of the stream has been received, and when the last of it was. */
uint64_t follow_read_offset(void);
int64_t follow_last_input_us(void);
