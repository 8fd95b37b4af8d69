/* The heap's side of giving memory back: choosing the chunks to drain, and shedding free ends. */
#include "storage/base/extent_chunk.h"

enum {
    SHED_LENGTH_MIN = CHUNK_BYTES / 8,
    /* A fuller chunk is not worth moving. In sixty-fourths. */
    LEVELS = 64,
    DRAINED_LEVEL_MAX = 58,
};

static void set_draining(struct chunk *chunk, bool draining)
{
    struct lane *lane = PEEK(chunk->lane);
    if (!lane || PEEK(chunk->draining) == draining)
        return;
    pthread_mutex_lock(&lane->lock);
    if (PEEK(chunk->lane) == lane && PEEK(chunk->draining) != draining) {
        POKE(chunk->draining, draining);
        for (char *at = start_of(chunk) + chunk->covered; at < end_of(chunk); at += length_of(at)) {
            if (tag_of(at) & TAG_HOLE) {
                bins_remove(&lane->bins, at);
                bins_add(&lane->bins, at, !draining);
            }
        }
    }
    pthread_mutex_unlock(&lane->lock);
}

static size_t bytes_of(const struct chunk *chunk)
{
    return PEEK(chunk->bytes);
}

/* Each chunk that is emptied uses up its length in free room: its own, and some for its blocks. So one that
 * is longer than all that room counts as full. */
static unsigned level_of(const struct chunk *chunk, const struct drain_plan *plan)
{
    size_t bytes = bytes_of(chunk), used_bytes = PEEK(chunk->used_bytes);
    if (!PEEK(chunk->lane) || used_bytes >= bytes || bytes > plan->free_bytes)
        return LEVELS;
    return (unsigned)(used_bytes * LEVELS / bytes);
}

bool extents_plan_draining(struct drain_plan *plan, size_t most_moved_bytes)
{
    *plan = (struct drain_plan){.chunk_count = supply_counts().ever_used,
                                .free_bytes = extents_usage().free_bytes};
    size_t bytes_at[LEVELS + 1] = {}, room = plan->free_bytes;
    for (size_t i = 0; i < plan->chunk_count; i++)
        bytes_at[level_of(&heap_chunks[i], plan)] += bytes_of(&heap_chunks[i]);
    for (;; plan->level++) {
        size_t wanted = bytes_at[plan->level] < room ? bytes_at[plan->level] : room;
        size_t allowed = most_moved_bytes / (plan->level + 1) * LEVELS;
        plan->bytes_at_level = wanted < allowed ? wanted : allowed;
        plan->owes_one = room == plan->free_bytes;
        if (wanted > allowed || wanted == room || plan->level == DRAINED_LEVEL_MAX)
            return wanted <= allowed;
        room -= wanted;
        plan->bytes_below_level += wanted;
        most_moved_bytes -= wanted / LEVELS * (plan->level + 1);
    }
}

/* Chunks may have become emptier since the plan was made, so only as many drain as it counted. */
static bool choose(struct drain_plan *plan, const struct chunk *chunk)
{
    unsigned level = level_of(chunk, plan);
    size_t bytes = bytes_of(chunk);
    if (level > plan->level)
        return false;
    if (level < plan->level && bytes <= plan->bytes_below_level) {
        plan->bytes_below_level -= bytes;
        return true;
    }
    if (bytes > plan->bytes_at_level && !plan->owes_one)
        return false;
    plan->bytes_at_level -= bytes < plan->bytes_at_level ? bytes : plan->bytes_at_level;
    plan->owes_one = false;
    return true;
}

bool extents_start_draining(struct drain_plan *plan, size_t most)
{
    for (; plan->next < plan->chunk_count && most > 0; plan->next++) {
        if (!choose(plan, &heap_chunks[plan->next]))
            continue;
        set_draining(&heap_chunks[plan->next], true);
        supply_prefer_runs(true);
        plan->chosen++;
        most--;
    }
    return plan->next == plan->chunk_count;
}

bool extents_stop_draining(struct drain_plan *plan, size_t most)
{
    supply_prefer_runs(false);
    for (; plan->next > 0 && most > 0; plan->next--) {
        struct chunk *chunk = &heap_chunks[plan->next - 1];
        bool is_stuck = PEEK(chunk->draining);
        plan->stuck += is_stuck;
        most -= is_stuck;
        set_draining(chunk, false);
    }
    return plan->next == 0;
}

bool extent_is_draining(const void *block)
{
    const struct chunk *chunk = chunk_of(block);
    return PEEK(chunk->draining) || (PEEK(chunk->spanning) == block && PEEK(chunk[1].draining));
}

/* A hole's first and last pages hold its lengths, so they stay. */
void extents_shed_tails(void)
{
    if (!extents_space.bytes)
        return;
    for (struct lane *lane = heap_lanes; lane < heap_lanes + lanes_in_use(); lane++) {
        pthread_mutex_lock(&lane->lock);
        for (unsigned bin = bin_of(SHED_LENGTH_MIN); bin < BINS; bin++) {
            for (struct hole *hole = lane->bins.heads[bin]; hole; hole = hole->next) {
                if ((char *)hole + length_of((char *)hole) == memory_of(chunk_of(hole)) + CHUNK_BYTES)
                    supply_shed_tail((char *)(hole + 1));
            }
        }
        pthread_mutex_unlock(&lane->lock);
    }
}
