#include "server/pipeline/timers.h"

static void put(struct timers *timers, size_t place, struct waiter *waiter)
{
    timers->heap[place] = waiter;
    waiter->timer_place = place;
}

/* Finds the waiter its place, starting from the vacant `place`. */
static void sift(struct timers *timers, size_t place, struct waiter *waiter)
{
    struct waiter **heap = timers->heap;
    for (; place > 1 && heap[place / 2]->due_us > waiter->due_us; place /= 2)
        put(timers, place, heap[place / 2]);
    for (size_t child = place * 2; child <= timers->count; child = place * 2) {
        child += child < timers->count && heap[child + 1]->due_us < heap[child]->due_us;
        if (heap[child]->due_us >= waiter->due_us)
            break;
        put(timers, place, heap[child]);
        place = child;
    }
    put(timers, place, waiter);
}

void timers_add(struct timers *timers, struct waiter *waiter)
{
    ARRAY_RESERVE(timers->heap, timers->capacity, timers->count + 2);
    sift(timers, ++timers->count, waiter);
}

void timers_remove(struct timers *timers, struct waiter *waiter)
{
    if (!waiter->timer_place)
        return;
    struct waiter *last = timers->heap[timers->count--];
    if (last != waiter)
        sift(timers, waiter->timer_place, last);
    waiter->timer_place = 0;
}
