#include "server/pipeline/freeze.h"

#include "server/pipeline/home.h"

/* No home waits for the order while it holds its lock, and only one thread can hold every shard. */
void freeze_begin(void)
{
    for (unsigned index = 0; index < shard_count; index++)
        pthread_mutex_lock(&homes.all[index]->lock);
}

void freeze_end(void)
{
    for (unsigned index = 0; index < shard_count; index++)
        pthread_mutex_unlock(&homes.all[index]->lock);
}

void freeze_and_run(struct call *call, void (*run)(struct call *call))
{
    if (call->flags & CALL_FROZEN) {
        run(call);
        return;
    }
    CHECK(call->held == shard_set_all(shard_count));
    freeze_begin();
    call->flags |= CALL_FROZEN;
    run(call);
    call->flags &= ~CALL_FROZEN;
    freeze_end();
}
