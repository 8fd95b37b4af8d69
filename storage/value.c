#include "storage/value.h"

#include <stdatomic.h>

#include "storage/base/alloc.h"

/* In heap blocks freed. */
enum { IMMEDIATE_BUDGET = 64, STEP_BUDGET = 512 };

struct garbage {
    struct garbage *next;
    bool (*release)(void *box, unsigned form, size_t *budget);
    void *box;
    unsigned form;
};

const struct value_ops *value_ops[TYPE_COUNT];

static thread_local struct garbage *queue;
static thread_local size_t owed_budget;
static atomic_size_t pending_count;
static atomic_size_t finished_count;

void reclaim(bool (*release)(void *box, unsigned form, size_t *budget), void *box, unsigned form)
{
    if (release(box, form, &(size_t){IMMEDIATE_BUDGET}))
        return;
    struct garbage *garbage = mem_alloc(sizeof *garbage);
    *garbage = (struct garbage){queue, release, box, form};
    queue = garbage;
    /* Each addition buys a step, so that a stream of large deletions cannot outrun the freeing. */
    owed_budget += STEP_BUDGET;
    atomic_fetch_add_explicit(&pending_count, 1, memory_order_relaxed);
}

void value_release(enum value_type type, void *box, unsigned form)
{
    struct guard **place = value_guard_place(type, box);
    if (place && *place) {
        (*place)->owns_box = true;
        (*place)->note_owning(*place);
        atomic_fetch_add_explicit(&pending_count, 1, memory_order_relaxed);
    } else {
        reclaim(value_ops[type]->release, box, form);
    }
}

void value_end_guard(enum value_type type, void *box, unsigned form)
{
    struct guard **place = value_guard_place(type, box);
    bool is_released = (*place)->owns_box;
    *place = nullptr;
    if (is_released) {
        value_release(type, box, form);
        atomic_fetch_sub_explicit(&pending_count, 1, memory_order_relaxed);
    }
}

bool reclaim_step(void)
{
    size_t budget = STEP_BUDGET + owed_budget;
    owed_budget = 0;
    while (queue && budget > 0) {
        /* Taken off first, because releasing a keyspace queues its large values. */
        struct garbage *garbage = queue;
        queue = garbage->next;
        if (!garbage->release(garbage->box, garbage->form, &budget)) {
            garbage->next = queue;
            queue = garbage;
            break;
        }
        mem_free(garbage);
        atomic_fetch_sub_explicit(&pending_count, 1, memory_order_relaxed);
        atomic_fetch_add_explicit(&finished_count, 1, memory_order_relaxed);
    }
    return queue != nullptr;
}

size_t reclaim_pending(void)
{
    return atomic_load_explicit(&pending_count, memory_order_relaxed);
}

size_t reclaim_finished(void)
{
    return atomic_load_explicit(&finished_count, memory_order_relaxed);
}
