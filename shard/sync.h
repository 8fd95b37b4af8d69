/* Concurrency Kit's spin lock and lock-free stack, as the two things that threads here need. Both start
 * zeroed. */
#pragma once

#include <ck_spinlock.h>
#include <ck_stack.h>

/* For sections of a few dozen instructions. */
struct short_lock {
    ck_spinlock_fas_t lock;
};

void short_lock_take(struct short_lock *lock);
void short_lock_release(struct short_lock *lock);

/* Embedded in whatever is posted. */
struct letter {
    ck_stack_entry_t entry;
};

/* Any thread may post; one thread collects. It has no size limit, so posting never waits. */
struct mailbox {
    ck_stack_t stack;
};

void mailbox_post(struct mailbox *mailbox, struct letter *letter);

/* Takes all letters and returns the oldest, or nullptr. */
struct letter *mailbox_collect(struct mailbox *mailbox);

/* The next letter of those collected together. Ask before freeing or posting this one again. */
static inline struct letter *letter_next(const struct letter *letter)
{
    return (struct letter *)letter->entry.next;
}

/* One step of a spin, which lets the core's other hardware thread run. */
void spin_pause(void);
