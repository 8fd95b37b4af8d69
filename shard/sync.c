#include "shard/sync.h"

#include <sched.h>

#ifdef SHERD_TSAN
#include <sanitizer/tsan_interface.h>
#define note_acquire(object) __tsan_acquire(object)
#define note_release(object) __tsan_release(object)
#else
#define note_acquire(object) ((void)0)
#define note_release(object) ((void)0)
#endif

/* After this many spins the holder has probably lost its core. */
enum { SPINS_BEFORE_YIELD = 128 };

void spin_pause(void)
{
    ck_pr_stall();
}

void short_lock_take(struct short_lock *lock)
{
    while (!ck_spinlock_fas_trylock(&lock->lock)) {
        for (unsigned spins = 0; ck_spinlock_fas_locked(&lock->lock); spins++) {
            if (spins < SPINS_BEFORE_YIELD)
                spin_pause();
            else
                sched_yield();
        }
    }
    note_acquire(lock);
}

void short_lock_release(struct short_lock *lock)
{
    note_release(lock);
    ck_spinlock_fas_unlock(&lock->lock);
}

void mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
    note_release(mailbox);
    ck_pr_fence_release();
    ck_stack_push_upmc(&mailbox->stack, &letter->entry);
}

struct letter *mailbox_collect(struct mailbox *mailbox)
{
    if (!ck_pr_load_ptr(&mailbox->stack.head))
        return nullptr;
    ck_stack_entry_t *newest = ck_stack_batch_pop_upmc(&mailbox->stack);
    ck_pr_fence_acquire();
    note_acquire(mailbox);

    ck_stack_entry_t *oldest = nullptr;
    while (newest) {
        ck_stack_entry_t *older = newest->next;
        newest->next = oldest;
        oldest = newest;
        newest = older;
    }
    return (struct letter *)oldest;
}
