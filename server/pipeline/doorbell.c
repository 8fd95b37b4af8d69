#include "server/pipeline/doorbell.h"

#include "shard/sync.h"
#include "storage/base/clock.h"

enum { AWAKE, RUNG, ASLEEP_IN_LOOP, ASLEEP_ON_SEMAPHORE };

/* About as long as falling asleep and being woken would take. */
enum { SPINS = 256 };

void doorbell_init(struct doorbell *bell, struct loop *loop)
{
    CHECK(sem_init(&bell->semaphore, 0, 0) == 0);
    bell->loop = loop;
}

void doorbell_ring(struct doorbell *bell)
{
    int state = atomic_exchange(&bell->state, RUNG);
    if (state == AWAKE || state == RUNG)
        return;
    atomic_fetch_add_explicit(&bell->wake_ups, 1, memory_order_relaxed);
    if (state == ASLEEP_IN_LOOP)
        loop_wake(bell->loop);
    else
        sem_post(&bell->semaphore);
}

void doorbell_clear(struct doorbell *bell)
{
    atomic_exchange(&bell->state, AWAKE);
}

static bool has_rung(struct doorbell *bell)
{
    return atomic_load_explicit(&bell->state, memory_order_relaxed) == RUNG;
}

static bool fall_asleep(struct doorbell *bell, int how)
{
    return atomic_compare_exchange_strong(&bell->state, &(int){AWAKE}, how);
}

void doorbell_wait(struct doorbell *bell)
{
    for (int spin = 0; spin < SPINS && !has_rung(bell); spin++)
        spin_pause();
    if (fall_asleep(bell, ASLEEP_ON_SEMAPHORE)) {
        while (sem_wait(&bell->semaphore) != 0)
            continue;
    }
}

void doorbell_wait_in_loop(struct doorbell *bell)
{
    loop_wait(bell->loop, fall_asleep(bell, ASLEEP_IN_LOOP));
}

void doorbell_poll_loop(struct doorbell *bell, int64_t until_us)
{
    while (!loop_poll(bell->loop) && !has_rung(bell) && clock_steady_us() < until_us)
        continue;
}
