/* Near maxmemory a batch is bounded by the size of its requests. That says little of commands such as
 * SETRANGE and COPY, so they are charged what they might store. */
#pragma once

#include "server/pipeline/batch.h"

void growth_charge_limited(struct batch *batch, const struct task *task);

/* For the task that has just been added. It may make the batch full. */
static inline void growth_charge(struct batch *batch, const struct task *task)
{
    if (batch->input_allowance != INT64_MAX && task->command->flags & CMD_DENYOOM)
        growth_charge_limited(batch, task);
}
