/* A home's blocked clients that have a timeout, soonest first. A zeroed heap is empty. */
#pragma once

#include "server/waiters.h"

struct timers {
    struct waiter **heap; /* Counted from 1. */
    size_t count;
    size_t capacity;
};

/* The waiter's `due_us` must be set. */
void timers_add(struct timers *timers, struct waiter *waiter);

/* Does nothing if the waiter has no timer running. */
void timers_remove(struct timers *timers, struct waiter *waiter);

static inline struct waiter *timers_soonest(const struct timers *timers)
{
    return timers->count ? timers->heap[1] : nullptr;
}
