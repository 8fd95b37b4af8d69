/*     free extent    | struct hole | ... | its length:4 |
 *
 * A block has no header: chunk_marks.h knows where extents end. Free extents are listed by length in their
 * chunk's "lane", which has the lock; threads are spread over the lanes, but use any lane's room before they
 * take a new chunk. */
#include "storage/base/extents.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "storage/base/check.h"
#include "storage/base/chunk_marks.h"

enum {
    LANES = 8,
    EXACT_BINS = 16,
    BINS = 64,
    SHED_LINES_MIN = CHUNK_LINES / 8,
    /* A fuller chunk is not worth moving. In sixty-fourths. */
    LEVELS = 64,
    DRAINED_LEVEL_MAX = 58,
};

struct hole {
    struct hole *next;
    struct hole **link; /* What points to it; NULL in a draining chunk, whose holes are in no list. */
    uint32_t lines;
};

/* Kept apart from the chunk's memory, which may have been returned. Its lane's lock guards changes. */
struct chunk {
    _Alignas(CACHE_LINE) struct lane *_Atomic lane; /* NULL while it is not in use. */
    _Atomic uint32_t lines;
    _Atomic uint32_t used_lines;
    atomic_bool draining;
    struct chunk_marks marks;
};

struct lane {
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    _Atomic uint64_t filled_bins; /* A bit for each. Read without the lock only as a hint. */
    atomic_size_t used_lines;
    struct hole *bins[BINS];
};

struct extents_space extents_space;

static struct chunk *chunks;
static struct lane lanes[LANES];
static atomic_uint threads_seen;
static _Thread_local struct lane *own_lane;

/* Locks order everything here; the atomics are for readers that can do without the latest value. */
#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), (value), memory_order_relaxed)

void extents_setup(size_t most_bytes)
{
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++)
        pthread_mutex_init(&lane->lock, NULL);
    size_t count = most_bytes / CHUNK_BYTES;
    chunks = supply_reserve_zeros(count * sizeof *chunks);
    char *start = chunks ? supply_setup(count) : NULL;
    if (start)
        extents_space = (struct extents_space){start, count * CHUNK_BYTES};
}

/* Addresses and marks. */

static struct chunk *chunk_of(const void *block)
{
    return &chunks[(size_t)((const char *)block - extents_space.start) / CHUNK_BYTES];
}

static char *memory_of(const struct chunk *chunk)
{
    return extents_space.start + (size_t)(chunk - chunks) * CHUNK_BYTES;
}

static unsigned line_of(const void *address)
{
    return (unsigned)((uintptr_t)address % CHUNK_BYTES / CACHE_LINE);
}

static char *lines_after(const void *address, size_t lines)
{
    return (char *)address + lines * CACHE_LINE;
}

static bool is_hole_edge(const void *address)
{
    return marks_test(&chunk_of(address)->marks, MARK_HOLE_EDGE, line_of(address));
}

static void mark_hole(struct hole *hole, bool on)
{
    struct chunk_marks *marks = &chunk_of(hole)->marks;
    marks_set(marks, MARK_HOLE_EDGE, line_of(hole), on);
    marks_set(marks, MARK_HOLE_EDGE, line_of(hole) + hole->lines - 1, on);
}

static void mark_block(void *block, uint32_t lines, bool on)
{
    struct chunk *chunk = chunk_of(block);
    marks_set(&chunk->marks, MARK_BLOCK_END, line_of(block) + lines - 1, on);
    struct lane *lane = PEEK(chunk->lane);
    size_t change = on ? lines : -(size_t)lines;
    POKE(chunk->used_lines, PEEK(chunk->used_lines) + (uint32_t)change);
    POKE(lane->used_lines, PEEK(lane->used_lines) + change);
}

size_t extent_size(const void *block)
{
    return (size_t)marks_block_lines(&chunk_of(block)->marks, line_of(block)) * CACHE_LINE;
}

/* Holes. All of these need the lane's lock. */

/* A bin for each of the shortest lengths, then four for each doubling. */
static unsigned bin_of(unsigned lines)
{
    if (lines < EXACT_BINS)
        return lines;
    unsigned shift = 29 - (unsigned)__builtin_clz(lines);
    return 4 * shift + (lines >> shift) + 4;
}

static void list_hole(struct lane *lane, struct hole *hole)
{
    unsigned bin = bin_of(hole->lines);
    hole->link = &lane->bins[bin];
    hole->next = lane->bins[bin];
    if (hole->next)
        hole->next->link = &hole->next;
    lane->bins[bin] = hole;
    POKE(lane->filled_bins, PEEK(lane->filled_bins) | (uint64_t)1 << bin);
}

static void unlist_hole(struct lane *lane, struct hole *hole)
{
    if (!hole->link)
        return;
    *hole->link = hole->next;
    if (hole->next)
        hole->next->link = hole->link;
    hole->link = NULL;
    unsigned bin = bin_of(hole->lines);
    if (!lane->bins[bin])
        POKE(lane->filled_bins, PEEK(lane->filled_bins) & ~((uint64_t)1 << bin));
}

static void make_hole(struct lane *lane, void *start, uint32_t lines)
{
    struct hole *hole = start;
    *hole = (struct hole){.lines = lines};
    memcpy(lines_after(start, lines) - sizeof lines, &lines, sizeof lines);
    mark_hole(hole, true);
    if (!PEEK(chunk_of(start)->draining))
        list_hole(lane, hole);
}

/* Returns its length. */
static uint32_t unmake_hole(struct lane *lane, struct hole *hole)
{
    unlist_hole(lane, hole);
    mark_hole(hole, false);
    return hole->lines;
}

static void *carve(struct lane *lane, struct hole *hole, uint32_t most_lines)
{
    uint32_t lines = hole->lines < most_lines ? hole->lines : most_lines;
    uint32_t left = unmake_hole(lane, hole) - lines;
    if (left > 0)
        make_hole(lane, lines_after(hole, lines), left);
    mark_block(hole, lines, true);
    return hole;
}

static struct hole *find_hole(const struct lane *lane, uint32_t lines)
{
    unsigned bin = bin_of(lines);
    if (lane->bins[bin] && lane->bins[bin]->lines >= lines)
        return lane->bins[bin];
    uint64_t longer = PEEK(lane->filled_bins) >> (bin + 1);
    return longer ? lane->bins[bin + 1 + (unsigned)__builtin_ctzll(longer)] : NULL;
}

/* A hole's first and last pages hold its lengths, so they stay. */
void extents_shed_tails(void)
{
    if (!extents_space.bytes)
        return;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        pthread_mutex_lock(&lane->lock);
        for (unsigned bin = bin_of(SHED_LINES_MIN); bin < BINS; bin++) {
            for (struct hole *hole = lane->bins[bin]; hole; hole = hole->next) {
                if (line_of(hole) + hole->lines == CHUNK_LINES)
                    supply_shed_tail(lines_after(hole, 1));
            }
        }
        pthread_mutex_unlock(&lane->lock);
    }
}

/* Blocks. */

static void *alloc_in_lane(struct lane *lane, uint32_t lines, uint32_t most_lines)
{
    if (!(PEEK(lane->filled_bins) >> bin_of(lines)))
        return NULL;
    pthread_mutex_lock(&lane->lock);
    struct hole *hole = find_hole(lane, lines);
    void *block = hole ? carve(lane, hole, most_lines) : NULL;
    pthread_mutex_unlock(&lane->lock);
    return block;
}

static void *alloc_in_new_chunk(struct lane *lane, uint32_t lines)
{
    struct supply_chunk taken = supply_take((size_t)lines * CACHE_LINE);
    char *block = taken.memory;
    if (!block)
        return NULL;
    uint32_t chunk_lines = (uint32_t)(taken.bytes / CACHE_LINE);
    pthread_mutex_lock(&lane->lock);
    POKE(chunk_of(block)->lines, chunk_lines);
    POKE(chunk_of(block)->lane, lane);
    if (lines < chunk_lines)
        make_hole(lane, lines_after(block, lines), chunk_lines - lines);
    mark_block(block, lines, true);
    pthread_mutex_unlock(&lane->lock);
    return block;
}

void *extent_alloc(size_t least, size_t most)
{
    if (unlikely(!extents_space.bytes))
        return NULL;
    if (unlikely(!own_lane))
        own_lane = &lanes[threads_seen++ % LANES];
    uint32_t lines = (uint32_t)(least / CACHE_LINE), most_lines = (uint32_t)(most / CACHE_LINE);
    for (size_t i = 0; i < LANES; i++) {
        void *block = alloc_in_lane(&lanes[((size_t)(own_lane - lanes) + i) % LANES], lines, most_lines);
        if (block)
            return block;
    }
    return alloc_in_new_chunk(own_lane, most_lines);
}

size_t extent_free(void *block)
{
    size_t size = extent_size(block);
    uint32_t lines = (uint32_t)(size / CACHE_LINE);
    struct chunk *chunk = chunk_of(block);
    struct lane *lane = PEEK(chunk->lane);
    uint32_t chunk_lines = PEEK(chunk->lines);
    char *start = block;

    pthread_mutex_lock(&lane->lock);
    mark_block(block, lines, false);
    if (line_of(block) + lines < chunk_lines && is_hole_edge(start + size))
        lines += unmake_hole(lane, (struct hole *)(start + size));
    if (line_of(block) > 0 && is_hole_edge(start - CACHE_LINE)) {
        uint32_t before;
        memcpy(&before, start - sizeof before, sizeof before);
        start -= (size_t)before * CACHE_LINE;
        lines += unmake_hole(lane, (struct hole *)start);
    }
    if (lines < chunk_lines) {
        make_hole(lane, start, lines);
    } else {
        POKE(chunk->lane, NULL);
        POKE(chunk->draining, false);
    }
    pthread_mutex_unlock(&lane->lock);

    if (lines == chunk_lines) {
        marks_clear(&chunk->marks);
        supply_give_back(start);
    }
    return size;
}

struct extents_usage extents_usage(void)
{
    struct supply_counts supply = supply_counts();
    size_t block_bytes = 0;
    for (const struct lane *lane = lanes; lane < lanes + LANES; lane++)
        block_bytes += PEEK(lane->used_lines) * CACHE_LINE;
    size_t free_bytes = supply.bytes_in_use > block_bytes ? supply.bytes_in_use - block_bytes : 0;
    return (struct extents_usage){supply.bytes_in_use + supply.bytes_kept, block_bytes, free_bytes};
}

/* Draining. */

static void set_draining(struct chunk *chunk, bool draining)
{
    struct lane *lane = PEEK(chunk->lane);
    if (!lane || PEEK(chunk->draining) == draining)
        return;
    pthread_mutex_lock(&lane->lock);
    if (PEEK(chunk->lane) == lane && PEEK(chunk->draining) != draining) {
        POKE(chunk->draining, draining);
        for (size_t line = 0; line < PEEK(chunk->lines);) {
            void *extent = lines_after(memory_of(chunk), line);
            if (!is_hole_edge(extent)) {
                line += extent_size(extent) / CACHE_LINE;
                continue;
            }
            line += ((struct hole *)extent)->lines;
            (draining ? unlist_hole : list_hole)(lane, extent);
        }
    }
    pthread_mutex_unlock(&lane->lock);
}

static size_t bytes_of(const struct chunk *chunk)
{
    return (size_t)PEEK(chunk->lines) * CACHE_LINE;
}

/* Each chunk that is emptied uses up its length in free room: its own, and some for its blocks. So one that
 * is longer than all that room counts as full. */
static unsigned level_of(const struct chunk *chunk, const struct drain_plan *plan)
{
    size_t lines = PEEK(chunk->lines), used_lines = PEEK(chunk->used_lines);
    if (!PEEK(chunk->lane) || used_lines >= lines || bytes_of(chunk) > plan->free_bytes)
        return LEVELS;
    return (unsigned)(used_lines * LEVELS / lines);
}

bool extents_plan_draining(struct drain_plan *plan, size_t most_moved_bytes)
{
    *plan = (struct drain_plan){.chunk_count = supply_counts().ever_used,
                                .free_bytes = extents_usage().free_bytes};
    size_t bytes_at[LEVELS + 1] = {0}, room = plan->free_bytes;
    for (size_t i = 0; i < plan->chunk_count; i++)
        bytes_at[level_of(&chunks[i], plan)] += bytes_of(&chunks[i]);
    for (;; plan->level++) {
        size_t wanted = bytes_at[plan->level] < room ? bytes_at[plan->level] : room;
        size_t allowed = most_moved_bytes / (plan->level + 1) * LEVELS;
        plan->bytes_at_level = wanted < allowed ? wanted : allowed;
        plan->owes_one = room == plan->free_bytes;
        if (wanted > allowed || wanted == room || plan->level == DRAINED_LEVEL_MAX)
            return wanted <= allowed;
        room -= wanted;
        most_moved_bytes -= wanted / LEVELS * (plan->level + 1);
    }
}

static bool choose(struct drain_plan *plan, const struct chunk *chunk)
{
    unsigned level = level_of(chunk, plan);
    if (level != plan->level)
        return level < plan->level;
    size_t bytes = bytes_of(chunk);
    if (bytes > plan->bytes_at_level && !plan->owes_one)
        return false;
    plan->bytes_at_level -= bytes < plan->bytes_at_level ? bytes : plan->bytes_at_level;
    plan->owes_one = false;
    return true;
}

bool extents_start_draining(struct drain_plan *plan, size_t most)
{
    for (; plan->next < plan->chunk_count && most > 0; plan->next++) {
        if (!choose(plan, &chunks[plan->next]))
            continue;
        set_draining(&chunks[plan->next], true);
        plan->chosen++;
        most--;
    }
    return plan->next == plan->chunk_count;
}

bool extents_stop_draining(struct drain_plan *plan, size_t most)
{
    for (; plan->next > 0 && most > 0; plan->next--) {
        struct chunk *chunk = &chunks[plan->next - 1];
        bool is_stuck = PEEK(chunk->draining);
        plan->stuck += is_stuck;
        most -= is_stuck;
        set_draining(chunk, false);
    }
    return plan->next == 0;
}

bool extent_is_draining(const void *block)
{
    return PEEK(chunk_of(block)->draining);
}
