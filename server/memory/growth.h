/* Near maxmemory a batch is bounded by the size of its requests. That says little of commands such as
 * SETRANGE, COPY and EVAL, so they are charged what they might store. */
#pragma once

#include "server/pipeline/batch.h"

/* After a script has run under maxmemory, with the change in mem_thread_balance(). From any thread. */
void growth_note_script(int64_t added_bytes);

void growth_charge_limited(struct batch *batch, const struct task *task);

/* For the task that has just been added. It may make the batch full. */
static inline void growth_charge(struct batch *batch, const struct task *task)
{
    if (batch->input_allowance != INT64_MAX)
        growth_charge_limited(batch, task);
}
