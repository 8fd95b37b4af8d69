/* Checks the real journal's bytes against the effects that the runners recorded. Those are compared with the
 * serial run's, so together this shows that every prefix of the journal is a prefix of the serial one. */
#pragma once

#include "server/pipeline/batch.h"

/* `bytes` are what retiring the batch added. They must be its effects, in the order of its tasks, each in its
 * database, and with MULTI and EXEC around those of one command or transaction. Aborts if not. */
void stream_check(const struct batch *batch, struct slice bytes);
