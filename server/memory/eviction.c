#include "server/memory/eviction.h"

#include <math.h>

#include "server/config.h"
#include "server/expiry.h"
#include "server/memory/defrag.h"
#include "server/memory/exempt.h"
#include "server/memory/held_data.h"
#include "server/memory/policy.h"
#include "server/memory/trim.h"
#include "server/memory/victims.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/pause.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "storage/base/clock.h"
#include "storage/base/random.h"
#include "storage/value.h"

enum {
    /* All homes' batches together may take input that passes the limit by this fraction of it. */
    OVERSHOOT_DIVISOR = 128,
    /* While deleted values are still being freed, memory may grow by this fraction before eviction. */
    GRACE_DIVISOR = 40,

    INPUT_BYTES_WHILE_URGENT = 8192,

    SURVEY_LIFE_US = 10000,
    SHARDS_COMPARED = 4,
    /* A chore stops after choosing victims this often, so that other batches get the shard. */
    CHOICES_PER_CHORE = 32,
    /* It also takes only about this fraction of the shard's keys, as other shards may have better victims. */
    CHORE_SHARE_DIVISOR = 64,
};

/* What a shard's last chore found. Relaxed: it only steers the choice of a shard. */
struct offer {
    alignas(CACHE_LINE) atomic_size_t possible;
    _Atomic int64_t best_rank;
};

/* A home's own. Its chores write `freed_bytes` while it waits for them. */
struct round {
    alignas(CACHE_LINE) bool is_due;
    bool is_open;
    bool just_surveyed;
    bool exhausted;  /* The last round found nothing to evict... */
    bool unfinished; /* ...or ended over the limit for another reason. */
    bool is_waiting; /* It ended so because the memory of deleted data has yet to come back. */
    int64_t end_us;
    size_t garbage; /* How many values were being freed when it chose not to wait for them. */
    size_t freed_bytes;
    size_t added_bytes;  /* What the last batch can have added. */
    size_t lowest_bytes; /* Since the server was last seen within the limit. */
    struct hurry hurry;
};

atomic_size_t exempt_total;
atomic_size_t exempt_kept_bytes_max = EXEMPT_KEPT_BYTES_MAX;

static struct offer offers[SHARDS_MAX];
static struct round rounds[SHARDS_MAX];
static _Atomic int64_t surveyed_us;

size_t eviction_counted_bytes(void)
{
    size_t used = mem_used(), exempt = exempt_bytes();
    return used > exempt ? used - exempt : 0;
}

static bool is_over_limit(void)
{
    return config.maxmemory && eviction_counted_bytes() > (size_t)config.maxmemory;
}

/* As in Redis, a server that may not change its data does not refuse commands for lack of memory either. */
static bool limit_is_suspended(void)
{
    return pause_stops_writes() || server_is_loading || server_is_replica();
}

static bool should_evict(void)
{
    return is_over_limit() && policy_now()->order != EVICT_NOTHING && !limit_is_suspended();
}

void eviction_reconsider(void)
{
    atomic_store_explicit(&surveyed_us, 0, memory_order_relaxed);
    for (struct round *round = rounds; round < rounds + SHARDS_MAX; round++)
        round->exhausted = false;
}

/* The chores. */

static void publish_offer(unsigned shard, const struct victim *best)
{
    atomic_store_explicit(&offers[shard].possible, victims_possible(shard), memory_order_relaxed);
    if (best)
        atomic_store_explicit(&offers[shard].best_rank, best->rank, memory_order_relaxed);
}

static void run_survey(struct call *call)
{
    unsigned shard = (unsigned)((struct offer *)call->subject - offers);
    struct victims victims;
    victims_choose(&victims, shard, call->now_ms);
    publish_offer(shard, victims.count ? &victims.items[0] : nullptr);
}

static void evict(struct call *call, unsigned shard, const struct victim *victim, struct buffer *key)
{
    struct keyspace *keyspace = database_share(shard, victim->db);
    struct entry entry;
    keyspace_entry_at(keyspace, table_get(&keyspace->table, victim->id), &entry);
    key->len = 0;
    buffer_append(key, entry_key(&entry));
    call->db = victim->db;
    if (entry_deadline(&entry) < call->now_ms) {
        expiry_remove(call, buffer_slice(key), &entry);
        return;
    }
    call_delete(call, &entry);
    counters.evicted_keys++;
    call_side_effect(call, (struct slice[]){SLICE("DEL"), buffer_slice(key)}, 2, EVENT_EVICTED, "evicted");
}

static void run_eviction(struct call *call)
{
    unsigned shard = (unsigned)((struct offer *)call->subject - offers);
    struct round *round = &rounds[call->runner->plan->home];
    struct victims victims = {};
    struct buffer key = {};
    int64_t balance = mem_thread_balance();

    /* What a large value gives back shows only later, so the chore stops once any home has evicted one. */
    bool goes_on = should_evict();
    size_t keys_left = victims_possible(shard) / CHORE_SHARE_DIVISOR + 1;
    for (unsigned choices = 0; goes_on && choices < CHOICES_PER_CHORE; choices++) {
        victims_choose(&victims, shard, call->now_ms);
        for (unsigned i = 0; goes_on && i < victims.count; i++) {
            goes_on = reclaim_pending() <= round->garbage;
            if (goes_on)
                evict(call, shard, &victims.items[i], &key);
            goes_on &= --keys_left > 0 && is_over_limit();
        }
        goes_on &= victims.count > 0;
    }
    buffer_free(&key);
    publish_offer(shard, victims.count ? &victims.items[0] : nullptr);
    round->freed_bytes += balance > mem_thread_balance() ? (size_t)(balance - mem_thread_balance()) : 0;
    mem_settle();
}

static const struct command survey_chore = {"survey", run_survey};
static const struct command eviction_chore = {"eviction", run_eviction};

/* The rounds. */

/* Draws a few shards, each as likely as its share of the evictable keys, and takes the one with the best
 * victims. Always taking the best of all would send every home to the same shard. */
static bool choose_shard(unsigned *chosen)
{
    size_t ends[SHARDS_MAX] = {}, total = 0;
    for (unsigned shard = 0; shard < shard_count; shard++)
        ends[shard] = total += atomic_load_explicit(&offers[shard].possible, memory_order_relaxed);
    if (total == 0)
        return false;

    int64_t best_rank = INT64_MAX;
    for (unsigned draw = 0; draw < SHARDS_COMPARED; draw++) {
        size_t key = random_below(total);
        unsigned shard = 0;
        while (shard + 1 < shard_count && key >= ends[shard])
            shard++;
        int64_t rank = atomic_load_explicit(&offers[shard].best_rank, memory_order_relaxed);
        if (rank <= best_rank) {
            best_rank = rank;
            *chosen = shard;
        }
    }
    return true;
}

/* Redis's scale: half a millisecond at the default of 10, two minutes at 99, and no limit at 100. */
static int64_t round_time_us(void)
{
    int64_t tenacity = config.maxmemory_eviction_tenacity;
    if (tenacity <= 10)
        return 50 * tenacity;
    return tenacity < 100 ? (int64_t)(500 * pow(1.15, (double)(tenacity - 10))) : INT64_MAX / 2;
}

static size_t grace_bytes(void)
{
    return (size_t)config.maxmemory / GRACE_DIVISOR + 1;
}

static void open_round(struct round *round)
{
    round->is_open = true;
    round->just_surveyed = false;
    round->end_us = clock_steady_us() + round_time_us();
    round->freed_bytes = 0;
    double excess = (double)eviction_counted_bytes() - (double)config.maxmemory;
    held_data_set_pace(&round->hurry, round->added_bytes, fmin(fmax(excess / (double)grace_bytes(), 0), 1));
}

/* Frees what this thread has queued, and says whether to wait for the rest instead of evicting. */
static bool awaits_garbage(struct round *round)
{
    while (reclaim_step() && is_over_limit() && clock_steady_us() < round->end_us)
        continue;
    size_t bytes = eviction_counted_bytes();
    if (!round->lowest_bytes || bytes < round->lowest_bytes)
        round->lowest_bytes = bytes;
    round->garbage = reclaim_pending();
    return round->garbage > 0 && bytes <= round->lowest_bytes + grace_bytes();
}

static bool add_eviction_chores(struct round *round, struct batch *batch)
{
    /* When the time is up it still frees twice what was added, so that writes cannot outrun eviction. */
    int64_t now_us = clock_steady_us();
    if (now_us >= round->end_us && round->freed_bytes > 2 * round->added_bytes)
        return false;

    unsigned shard = 0;
    bool found = choose_shard(&shard);
    bool is_stale = now_us - atomic_load_explicit(&surveyed_us, memory_order_relaxed) > SURVEY_LIFE_US;
    if (!round->just_surveyed && (!found || is_stale)) {
        for (shard = 0; shard < shard_count; shard++)
            batch_add_chore(batch, &survey_chore, &offers[shard], shard_bit(shard));
        round->just_surveyed = true;
        return true;
    }
    if (round->just_surveyed)
        atomic_store_explicit(&surveyed_us, now_us, memory_order_relaxed);
    round->just_surveyed = false;
    round->exhausted = !found;
    if (found)
        batch_add_chore(batch, &eviction_chore, &offers[shard], shard_bit(shard))->flags |= TASK_ANY_KEY;
    return found;
}

static bool add_next_chores(struct round *round, struct batch *batch)
{
    round->is_waiting = false;
    if (!is_over_limit())
        return false;
    if (!limit_is_suspended() && held_data_find(&round->hurry, batch->home)) {
        round->is_waiting = true;
        round->lowest_bytes = 0;
        reclaim_step();
        return held_data_add_chore(&round->hurry, batch);
    }
    round->is_waiting = awaits_garbage(round);
    return !round->is_waiting && should_evict() && add_eviction_chores(round, batch);
}

void eviction_begin_turn(const struct home *home)
{
    /* A survey makes homes ring each other. With nothing to evict, one in every turn could keep all awake. */
    struct round *round = &rounds[home->index];
    round->is_due = !round->exhausted || home->upkeep_due;
}

bool eviction_add_chores(struct batch *batch)
{
    struct round *round = &rounds[batch->home->index];
    if (!round->is_open) {
        if (!round->is_due && !batch->home->first_ready)
            return false;
        round->is_due = round->exhausted = round->unfinished = round->is_waiting = false;
        if (likely(!is_over_limit())) {
            round->lowest_bytes = 0;
            return false;
        }
        open_round(round);
    }
    if (add_next_chores(round, batch))
        return true;

    round->is_open = false;
    round->added_bytes = 0;
    round->unfinished = !round->exhausted && should_evict();
    if (!is_over_limit())
        round->lowest_bytes = 0;
    return false;
}

void eviction_limit_batch(struct batch *batch)
{
    batch->out_of_memory = false;
    batch->input_allowance = INT64_MAX;
    if (likely(!config.maxmemory) || limit_is_suspended())
        return;
    mem_settle();
    size_t bytes = eviction_counted_bytes(), limit = (size_t)config.maxmemory;
    const struct round *round = &rounds[batch->home->index];
    bool cannot_evict = policy_now()->order == EVICT_NOTHING || round->exhausted;
    batch->out_of_memory = bytes > limit && cannot_evict && !round->is_waiting;
    trim_near_limit(batch->home->index, batch->home->now_us);
    if (batch->out_of_memory)
        return;
    size_t room = bytes < limit ? limit - bytes : 0;
    batch->input_allowance = (int64_t)((room / 2 + limit / OVERSHOOT_DIVISOR) / shard_count + 1);
    bool is_urgent = !batch->refusing && defrag_add_urgent_chores(batch);
    if ((is_urgent || round->is_waiting) && batch->input_allowance > INPUT_BYTES_WHILE_URGENT)
        batch->input_allowance = INPUT_BYTES_WHILE_URGENT;
}

void eviction_note_input(const struct batch *batch)
{
    rounds[batch->home->index].added_bytes = (size_t)batch->input_bytes;
}

bool eviction_is_unfinished(const struct home *home)
{
    return rounds[home->index].unfinished;
}
