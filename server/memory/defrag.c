#include "server/memory/defrag.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "server/config.h"
#include "server/databases.h"
#include "server/persistence/persistence.h"
#include "server/persistence/snapshot_walk.h"
#include "server/stats.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/base/extents.h"

enum {
    SLICE_BUDGET = 8192,
    CHUNKS_PER_SLICE = 8,
    PERIOD_MS = 100,
    /* A pass that won less than this fraction of the waste shows that the rest cannot be won. */
    FRUITFUL_DIVISOR = 8,
    /* Past maxmemory a pass moves only this fraction of it, as what moves may be resident twice for a while.
     */
    MOVED_DIVISOR = 20,
    /* Near a small maxmemory, where chunks are short, no more than this fraction of the heap passes as the
     * natural room between long values. */
    TIGHT_NATURAL_DIVISOR = 40,
    /* Waste is urgent once it passes maxmemory by this fraction. */
    URGENT_DIVISOR = 24,
    /* A batch then brings a slice for each shard, and another for each further fraction like this. */
    EXTRA_SLICE_DIVISOR = 256,
    URGENT_SLICES_MAX = 8,
};

enum phase { IDLE, PACKING, CLOSING_CHUNKS, RELOCATING, REOPENING_CHUNKS };

/* A shard's part of the current walk. */
struct walker {
    alignas(CACHE_LINE) uint64_t finished_walk;
    int db;
    struct keyspace_defrag_cursor cursor;
    int64_t period;
    int64_t spent_us; /* In that period. */
};

/* Whoever holds shard 0 may use it. */
static struct {
    struct drain_plan plan;
    bool drains_all; /* Of what seemed worth it. */
    size_t waste_at_start;
    size_t chunk_bytes_at_start;
} pass;

/* What the last pass could not win. Only the leader changes it. */
static atomic_size_t lasting_waste;

/* Only the leader changes it. Within a pass it never falls, or the pass would slow down as it succeeded. */
static atomic_uint effort_percent;

static struct walker walkers[SHARDS_MAX];

/* A walk starts with the increment of its number, which publishes the other three to the shards. */
static _Atomic uint64_t walk_number;
static _Atomic enum phase phase;
static atomic_uint walkers_left;
static atomic_size_t packed_bytes;

static bool is_running(void)
{
    return phase != IDLE;
}

unsigned defrag_effort(void)
{
    return effort_percent;
}

size_t defrag_wasted_bytes(void)
{
    return mem_spare() + extents_usage().free_bytes;
}

static size_t winnable_bytes(void)
{
    struct extents_usage extents = extents_usage();
    size_t natural = MIN(extents.free_bytes, extents.natural_free_bytes);
    if (supply_chunk_bytes() < CHUNK_BYTES)
        natural = MIN(natural, extents.block_bytes / TIGHT_NATURAL_DIVISOR);
    return mem_spare() + extents.free_bytes - natural;
}

static void start_walk(enum phase kind)
{
    phase = kind;
    walkers_left = shard_count;
    walk_number++;
}

static bool passes_limit(size_t waste)
{
    return config.maxmemory && mem_used() + waste > (size_t)config.maxmemory;
}

/* A load whose records keep changing size makes new waste as fast as it is won, and takes much of it back
 * unaided. So a little waste gets little time. */
static unsigned effort_for(size_t waste)
{
    int64_t lower = config.active_defrag_threshold_lower, upper = config.active_defrag_threshold_upper;
    int64_t least = config.active_defrag_cycle_min, most = config.active_defrag_cycle_max;
    int64_t percent = (int64_t)(waste * 100 / (mem_used() + 1));
    if (passes_limit(waste) || percent >= upper || least > most)
        return (unsigned)most;
    return (unsigned)(percent <= lower ? least
                                       : least + (most - least) * (percent - lower) / (upper - lower));
}

static void raise_effort(void)
{
    unsigned effort = effort_for(winnable_bytes());
    if (effort > effort_percent || effort_percent > config.active_defrag_cycle_max)
        effort_percent = effort;
}

static bool calls_for_pass(size_t waste)
{
    size_t lasting = lasting_waste, fresh = waste > lasting ? waste - lasting : 0;
    size_t threshold = mem_used() / 100 * (size_t)config.active_defrag_threshold_lower;
    if (passes_limit(waste))
        threshold /= 2;
    /* The newest chunk may be nearly empty without any fragmentation. */
    size_t ignored =
        (size_t)config.active_defrag_ignore_bytes + MIN(extents_usage().free_bytes, supply_chunk_bytes());
    return config.activedefrag && fresh > ignored && fresh > threshold;
}

static void consider_pass(void)
{
    size_t waste = winnable_bytes();
    if (waste < lasting_waste)
        lasting_waste = waste;
    if (!calls_for_pass(waste))
        return;
    pass.waste_at_start = waste;
    pass.chunk_bytes_at_start = extents_usage().chunk_bytes;
    packed_bytes = 0;
    effort_percent = effort_for(waste);
    start_walk(PACKING);
}

static void plan_draining(void)
{
    size_t near_limit = (size_t)config.maxmemory / MOVED_DIVISOR;
    pass.drains_all =
        extents_plan_draining(&pass.plan, passes_limit(winnable_bytes()) ? near_limit : extents_space.bytes);
}

static void end_pass(void)
{
    size_t chunk_bytes = extents_usage().chunk_bytes;
    size_t returned = pass.chunk_bytes_at_start > chunk_bytes ? pass.chunk_bytes_at_start - chunk_bytes : 0;
    bool was_fruitful = packed_bytes + returned >= pass.waste_at_start / FRUITFUL_DIVISOR;
    was_fruitful |= !pass.drains_all && pass.plan.stuck < pass.plan.chosen;
    /* Writes may have used up the room meanwhile, and what is gone does not last. */
    lasting_waste = was_fruitful || !config.activedefrag ? 0 : MIN(pass.waste_at_start, winnable_bytes());
    phase = IDLE;
    effort_percent = 0;
}

/* Returns true if there is more for the leader to do at once. */
static bool lead(void)
{
    switch (atomic_load(&phase)) {
    case IDLE:
        consider_pass();
        return false;
    case PACKING:
        if (walkers_left > 0)
            return false;
        plan_draining();
        phase = CLOSING_CHUNKS;
        return true;
    case CLOSING_CHUNKS:
        if (!extents_start_draining(&pass.plan, CHUNKS_PER_SLICE))
            return true;
        /* A sanitizer's build has no chunks, and moves every block to test the walk. */
        if (pass.plan.chosen > 0 || !extents_space.bytes)
            start_walk(RELOCATING);
        else
            end_pass();
        return true;
    case RELOCATING:
        if (walkers_left > 0)
            return false;
        phase = REOPENING_CHUNKS;
        return true;
    default:
        if (!extents_stop_draining(&pass.plan, CHUNKS_PER_SLICE))
            return true;
        end_pass();
        return false;
    }
}

/* Returns true if the shard has more to walk. */
static bool walk(struct walker *walker, unsigned shard)
{
    uint64_t number = walk_number;
    if (walker->finished_walk == number)
        return false;
    struct defrag defrag = {.packs = phase == PACKING, .budget = SLICE_BUDGET};
    while (config.activedefrag && walker->db < database_count &&
           keyspace_defragment(database_share(shard, walker->db), &defrag, &walker->cursor))
        walker->db++;
    counters.defrag_moves += defrag.moves;
    packed_bytes += defrag.freed_bytes;
    if (config.activedefrag && walker->db < database_count)
        return true;

    walker->finished_walk = number;
    walker->db = 0;
    walker->cursor = (struct keyspace_defrag_cursor){};
    mem_settle();
    walkers_left--;
    return shard == 0;
}

static bool run_slice(unsigned shard)
{
    if (snapshot_pins_records(shard) || server_is_loading)
        return false;
    struct walker *walker = &walkers[shard];
    int64_t start_us = clock_steady_us();
    bool has_more = shard == 0 && lead();
    has_more |= walk(walker, shard);
    int64_t elapsed_us = clock_steady_us() - start_us;
    walker->spent_us += elapsed_us;
    counters.defrag_us += is_running() ? (uint64_t)elapsed_us : 0;
    return has_more;
}

bool defrag_step(struct call *call, unsigned shard)
{
    if (shard != 0 && likely(phase == IDLE))
        return false;
    struct walker *walker = &walkers[shard];
    if (walker->period != call->now_ms / PERIOD_MS) {
        walker->period = call->now_ms / PERIOD_MS;
        walker->spent_us = 0;
        if (shard == 0 && is_running())
            raise_effort();
    }
    int64_t allowed_us = (int64_t)effort_percent * PERIOD_MS * 1000 / 100;
    return walker->spent_us <= allowed_us && run_slice(shard);
}

static unsigned urgent_slices(void)
{
    size_t limit = (size_t)config.maxmemory, used = mem_used();
    if (used < limit / 2 || !config.activedefrag)
        return 0;
    size_t waste = winnable_bytes();
    size_t allowed = (used < limit ? limit - used : 0) + limit / URGENT_DIVISOR;
    if (waste <= allowed || !(is_running() || calls_for_pass(waste)))
        return 0;
    size_t slices = 1 + (waste - allowed) / (limit / EXTRA_SLICE_DIVISOR + 1);
    return slices < URGENT_SLICES_MAX ? (unsigned)slices : URGENT_SLICES_MAX;
}

static void run_urgent_slice(struct call *call)
{
    unsigned shard = (unsigned)((struct walker *)call->subject - walkers);
    if (snapshot_pins_records(shard))
        snapshot_step(shard);
    else
        run_slice(shard);
}

bool defrag_add_urgent_chores(struct batch *batch)
{
    static const struct command chore = {"defragment", run_urgent_slice};
    unsigned slices = urgent_slices();
    for (unsigned slice = 0; slice < slices; slice++) {
        for (unsigned shard = 0; shard < shard_count; shard++)
            batch_add_chore(batch, &chore, &walkers[shard], shard_bit(shard));
    }
    return slices > 0;
}
