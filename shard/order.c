#include "shard/order.h"

#include "shard/sync.h"
#include "storage/base/check.h"

/* The log never fills: once this few slots are left, each home's next batch waits for all before it. */
enum { LOG_SLOTS = 1024, LOG_RESERVE = 2 * SHARDS_MAX };

/* Enough lookups for their cache misses to overlap. More would keep too many shards from other threads. */
enum { LOOK_AHEAD_TASKS = 8 };

/* A slot is reused once the finished mark has passed it, perhaps while a shard that had no work in it is
 * still reading it. That is why its fields are atomic. */
struct slot {
    _Atomic shard_set shards;
    atomic_uint home;
    struct plan *plan;      /* Once the batch has ended: nullptr if it has been handed back. */
    _Atomic uint64_t ended; /* The batch's position plus one, once all its parts have run. */
};

struct shard_state {
    /* Taking it acquires, and letting go releases, the shard's data and the fields below. It stays set while
     * the shard is on loan to a joint. */
    alignas(CACHE_LINE) atomic_bool held;
    uint64_t position;
    uint32_t item;        /* How far into its part of the batch at `position` it is. */
    uint64_t changes_end; /* The position after the latest batch that changed it, until that is retired. */
};

struct order {
    struct order_hooks hooks;
    _Atomic uint64_t epoch;

    alignas(CACHE_LINE) struct short_lock append_lock;
    /* A publisher stores this and then tries `held`; a holder clears `held` and then loads this. Both are
     * sequentially consistent, so one of the two sees that there is work. */
    _Atomic uint64_t tail;

    /* Every batch before this has ended and been handed back. `retiring` guards moving it, and pairs with
     * the slots' `ended` as `held` does with `tail`. */
    alignas(CACHE_LINE) _Atomic uint64_t finished_mark;
    atomic_bool retiring;

    struct shard_state shards[SHARDS_MAX];
    struct slot slots[LOG_SLOTS];
};

struct order *order_new(const struct order_hooks *hooks)
{
    struct order *order = mem_zalloc_lines(sizeof *order);
    order->hooks = *hooks;
    return order;
}

void order_free(struct order *order)
{
    mem_free(order);
}

uint64_t order_epoch(const struct order *order)
{
    return order->epoch;
}

void order_start_epoch(struct order *order)
{
    order->epoch++;
}

uint64_t order_finished_mark(const struct order *order)
{
    return order->finished_mark;
}

void order_note_run(struct order *order, struct plan *plan, shard_set held, bool changed)
{
    while (held) {
        uint64_t *changes_end = &order->shards[shard_set_take(&held)].changes_end;
        if (changed)
            *changes_end = plan->position + 1;
        else if (*changes_end && *changes_end > order->finished_mark)
            plan_keep_in_order(plan);
        else
            *changes_end = 0;
    }
}

static struct slot *slot_at(struct order *order, uint64_t position)
{
    return &order->slots[position % LOG_SLOTS];
}

static bool has_ended(struct order *order, uint64_t position)
{
    return slot_at(order, position)->ended == position + 1;
}

static void move_finished_mark(struct order *order)
{
    while (has_ended(order, order->finished_mark) && !atomic_exchange(&order->retiring, true)) {
        for (uint64_t position = order->finished_mark; has_ended(order, position); position++) {
            struct plan *plan = slot_at(order, position)->plan;
            if (plan)
                order->hooks.retire(plan);
            atomic_store_explicit(&order->finished_mark, position + 1, memory_order_release);
            if (plan)
                order->hooks.hand_back(plan);
        }
        order->retiring = false;
    }
}

static void end_batch(struct order *order, struct plan *plan)
{
    uint64_t position = plan->position;
    struct slot *slot = slot_at(order, position);
    if (!atomic_load_explicit(&plan->in_order, memory_order_relaxed)) {
        slot->plan = nullptr;
        order->hooks.hand_back(plan);
    }
    slot->ended = position + 1;
    move_finished_mark(order);
}

bool order_publish(struct order *order, struct plan *plan)
{
    shard_set shards = plan->shards;
    atomic_store_explicit(&plan->unfinished, shards, memory_order_relaxed);

    short_lock_take(&order->append_lock);
    if (unlikely(plan->epoch != order->epoch)) {
        short_lock_release(&order->append_lock);
        return false;
    }
    uint64_t position = atomic_load_explicit(&order->tail, memory_order_relaxed);
    uint64_t length = position - atomic_load_explicit(&order->finished_mark, memory_order_acquire);
    CHECK(length < LOG_SLOTS);
    if (unlikely(length >= LOG_SLOTS - LOG_RESERVE))
        plan_keep_in_order(plan);
    plan->position = position;
    /* Read under the lock, so that time runs with the log. */
    plan->now_ms = order->hooks.now_ms();

    struct slot *slot = slot_at(order, position);
    slot->plan = plan;
    atomic_store_explicit(&slot->home, plan->home, memory_order_relaxed);
    atomic_store_explicit(&slot->shards, shards, memory_order_release);
    order->tail = position + 1;
    short_lock_release(&order->append_lock);

    if (!shards)
        end_batch(order, plan);
    return true;
}

/* The first position from `position` on, and before `end`, that has work for the shard; or else at least
 * `end`. */
static uint64_t next_work(struct order *order, unsigned shard, uint64_t position, uint64_t end)
{
    while (position < end) {
        shard_set shards = atomic_load_explicit(&slot_at(order, position)->shards, memory_order_acquire);
        /* Loaded second: if the slot has been reused, the mark is seen to be past it. */
        uint64_t mark = atomic_load_explicit(&order->finished_mark, memory_order_acquire);
        if (mark > position)
            position = mark;
        else if (shards & shard_bit(shard))
            break;
        else
            position++;
    }
    return position;
}

static bool try_to_take(struct order *order, unsigned shard)
{
    atomic_bool *held = &order->shards[shard].held;
    return !*held && !atomic_exchange(held, true);
}

/* Nudges the home of the shard's next work, unless that is before `end`: the caller comes back for those. */
static void let_go(struct order *order, unsigned shard, uint64_t end)
{
    uint64_t position = order->shards[shard].position;
    order->shards[shard].held = false;
    uint64_t tail = order->tail;
    position = next_work(order, shard, position, tail);
    if (position >= end && position < tail)
        order->hooks.nudge(atomic_load_explicit(&slot_at(order, position)->home, memory_order_relaxed));
}

/* Runs the shard's part from where it stands. Returns false if the shard has been left on loan. The shards
 * that come with a joint are added to `*gained`. */
static bool run_part(struct order *order, unsigned shard, struct plan *plan, shard_set *gained)
{
    struct shard_state *state = &order->shards[shard];
    const struct task_list *part = &plan->parts[shard];
    while (state->item < part->count) {
        const uint32_t *items = &part->items[state->item];
        if (!(items[0] & ITEM_IS_JOINT)) {
            uint32_t left = part->count - state->item;
            uint32_t count = plan->joint_count ? 1 : left;
            while (count < left && !(items[count] & ITEM_IS_JOINT))
                count++;
            state->item += count;
            order->hooks.run(plan, items, count, shard_bit(shard));
            continue;
        }
        struct joint *joint = &plan->joints[items[0] & ~ITEM_IS_JOINT];
        state->item++;
        if (atomic_fetch_sub_explicit(&joint->missing, 1, memory_order_acq_rel) > 1)
            return false;
        order->hooks.run(plan, &plan->joint_tasks.items[joint->first_item], joint->item_count, joint->shards);
        *gained |= joint->shards & ~shard_bit(shard);
    }
    return true;
}

/* Runs a held shard through the batches before `end`. Returns the other shards that this thread has come to
 * hold. */
static shard_set run_shard(struct order *order, unsigned shard, uint64_t end)
{
    struct shard_state *state = &order->shards[shard];
    shard_set gained = 0;
    while ((state->position = next_work(order, shard, state->position, end)) < end) {
        struct plan *plan = slot_at(order, state->position)->plan;
        if (!run_part(order, shard, plan, &gained))
            return gained;
        state->position++;
        state->item = 0;
        shard_set bit = shard_bit(shard);
        if (atomic_fetch_sub_explicit(&plan->unfinished, bit, memory_order_acq_rel) == bit)
            end_batch(order, plan);
    }
    let_go(order, shard, end);
    return gained;
}

/* Takes from `*wanted` its first shard, and more while their parts are small. */
static shard_set next_group(const struct plan *plan, shard_set *wanted)
{
    shard_set group = 0;
    for (uint32_t tasks = 0; *wanted && tasks < LOOK_AHEAD_TASKS;) {
        tasks += plan->parts[shard_set_first(*wanted)].count;
        if (group && tasks >= 2 * LOOK_AHEAD_TASKS)
            break;
        group |= shard_bit(shard_set_take(wanted));
    }
    return group;
}

/* With many shards a part is a task or two, which would wait for one cache miss after another. So several are
 * prefetched together. The shards are let go again at once, because a task may run for long. */
static void look_ahead(struct order *order, struct plan *plan, shard_set group)
{
    shard_set held = 0;
    while (group) {
        unsigned shard = shard_set_take(&group);
        held |= try_to_take(order, shard) ? shard_bit(shard) : 0;
    }
    order->hooks.prefetch(plan, held);
    while (held)
        let_go(order, shard_set_take(&held), plan->position + 1);
}

void order_advance(struct order *order, struct plan *plan)
{
    shard_set wanted = atomic_load_explicit(&plan->unfinished, memory_order_relaxed);
    shard_set group = 0;
    while (wanted | group) {
        if (!group) {
            group = next_group(plan, &wanted);
            if (shard_set_is_several(group) && plan->joint_count == 0)
                look_ahead(order, plan, group);
        }
        unsigned shard = shard_set_take(&group);
        for (shard_set in_hand = try_to_take(order, shard) ? shard_bit(shard) : 0; in_hand;) {
            unsigned next = shard_set_take(&in_hand);
            wanted &= ~shard_bit(next);
            group &= ~shard_bit(next);
            in_hand |= run_shard(order, next, plan->position + 1);
        }
    }
}
