/* How other threads wake a home, at the cost of a system call only if it is really asleep.
 *
 * The home clears its bell, looks at everything that a ring could be about, and only then waits. Whoever
 * rings has made its change first. All steps are sequentially consistent, so one side sees the other. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "net/loop.h"

struct doorbell {
    atomic_int state;
    _Atomic uint64_t wake_ups; /* Rings that found the home asleep. */
    sem_t semaphore;
    struct loop *loop;
};

void doorbell_init(struct doorbell *bell, struct loop *loop);
void doorbell_ring(struct doorbell *bell);
void doorbell_clear(struct doorbell *bell);

/* Waits for a ring alone, spinning briefly first. */
void doorbell_wait(struct doorbell *bell);

/* Waits for a ring or for an event of the loop, which it gathers. */
void doorbell_wait_in_loop(struct doorbell *bell);

/* The same without sleeping, until a time on the steady clock at the latest. */
void doorbell_poll_loop(struct doorbell *bell, int64_t until_us);
