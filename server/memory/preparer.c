#include "server/memory/preparer.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "storage/base/chunk_supply.h"

static sem_t heap_grew;

static void wake(void)
{
    sem_post(&heap_grew);
}

static void *run_preparer(void *unused)
{
    pthread_setname_np(pthread_self(), "preparer");
    /* Its waking must not take the core from the shard that woke it. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
    for (;;) {
        if (sem_wait(&heap_grew) == 0)
            supply_prepare();
    }
    return unused;
}

void preparer_start(void)
{
    sem_init(&heap_grew, 0, 0);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, run_preparer, nullptr) == 0) {
        pthread_detach(thread);
        supply_on_growth(wake);
    }
}
