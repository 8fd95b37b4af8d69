#include "storage/base/chunk_supply.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* The first chunks use ordinary pages, so that a small server stays small. */
    SMALL_CHUNKS = 2,
    KEPT_CHUNKS_MAX = 2,
    /* A short chunk has room for few such blocks, so that varied lengths would waste much of it. They get
     * whole chunks, unless the steps must be finer than such a block. */
    MIDDLING_BYTES_MIN = CHUNK_BYTES / 32,
    MIDDLING_BYTES_MAX = CHUNK_BYTES / 4,
    RUN_BLOCK_BYTES_MIN = CHUNK_BYTES / 8,
    RUN_CHUNKS_MIN = 16,
    /* From this size on, chunks that are resident before they are needed add little. */
    PREPARING_HEAP_BYTES = 128 * CHUNK_BYTES,
    /* Only so many chunks, the newest, have their huge pages broken to return their free ends. */
    SHEDDING_CHUNKS = 128,
};

/* Kept apart from the chunk's memory, which may have been returned. */
struct note {
    struct note *next_kept;
    size_t bytes;
    bool is_taken; /* From the system. */
    atomic_bool has_shed_tail;
};

/* The lock guards changes. The counts are atomic for readers that can do without the latest value. */
static struct {
    pthread_mutex_t lock;
    char *start;
    size_t chunk_count;
    struct note *notes;
    struct note *kept;      /* Unused, but still resident. */
    struct note *preparing; /* Being made resident. Whoever needs a chunk meanwhile takes it as it is. */
    size_t first_untaken;   /* All before it are taken. */
    size_t run_end;         /* The place after the latest run. */
    atomic_bool prefers_runs;
    atomic_size_t chunk_bytes;
    atomic_size_t latest_block_bytes;
    atomic_size_t bytes_kept;
    atomic_size_t bytes_in_use;
    atomic_size_t ever_used;
    void (*wake_preparer)(void);
} supply = {PTHREAD_MUTEX_INITIALIZER, .chunk_bytes = CHUNK_BYTES};

static void *reserve(size_t bytes, int protection)
{
    void *start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? nullptr : start;
}

void *supply_reserve_zeros(size_t bytes)
{
    return reserve(bytes, PROT_READ | PROT_WRITE);
}

char *supply_setup(size_t chunk_count)
{
    supply.notes = supply_reserve_zeros(chunk_count * sizeof *supply.notes);
    char *start = supply.notes ? reserve((chunk_count + 1) * CHUNK_BYTES, PROT_NONE) : nullptr;
    if (!start)
        return nullptr;
    supply.start = start + -(uintptr_t)start % CHUNK_BYTES;
    supply.chunk_count = chunk_count;
    return supply.start;
}

void supply_on_growth(void (*wake)(void))
{
    supply.wake_preparer = wake;
}

void supply_set_chunk_bytes(size_t bytes)
{
    if (supply.chunk_bytes != bytes)
        supply.chunk_bytes = bytes;
}

void supply_prefer_runs(bool prefers_runs)
{
    supply.prefers_runs = prefers_runs;
}

size_t supply_chunk_bytes(void)
{
    return supply.chunk_bytes;
}

struct supply_counts supply_counts(void)
{
    return (struct supply_counts){supply.bytes_in_use, supply.bytes_kept, supply.ever_used};
}

static char *memory_of(const struct note *note)
{
    return supply.start + (size_t)(note - supply.notes) * CHUNK_BYTES;
}

static struct note *note_of(const char *address)
{
    return &supply.notes[(size_t)(address - supply.start) / CHUNK_BYTES];
}

static struct note *pop(struct note **list)
{
    struct note *note = *list;
    if (note)
        *list = note->next_kept;
    return note;
}

static void push(struct note **list, struct note *note)
{
    note->next_kept = *list;
    *list = note;
}

/* The first chunk that may shed its end. */
static size_t first_shedding(void)
{
    size_t count = supply.ever_used;
    return count > SMALL_CHUNKS + SHEDDING_CHUNKS ? count - SHEDDING_CHUNKS : SMALL_CHUNKS;
}

/* When the heap grows, the old chunks' ends have been used, so they may become huge pages again. */
static void restore_huge_pages(void)
{
    for (size_t i = first_shedding(); i < supply.ever_used; i++) {
        if (supply.notes[i].has_shed_tail && atomic_exchange(&supply.notes[i].has_shed_tail, false))
            madvise(memory_of(&supply.notes[i]), CHUNK_BYTES, MADV_HUGEPAGE);
    }
}

void supply_shed_tail(char *start)
{
    struct note *note = note_of(start);
    if (note < supply.notes + first_shedding() || note->has_shed_tail)
        return;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *end = memory_of(note) + CHUNK_BYTES - page_bytes;
    start += -(uintptr_t)start % page_bytes;
    madvise(memory_of(note), CHUNK_BYTES, MADV_NOHUGEPAGE);
    /* The first call splits the huge page, which the second would leave whole until memory is short. */
    madvise(start, (size_t)(end - start), MADV_FREE);
    madvise(start, (size_t)(end - start), MADV_DONTNEED);
    note->has_shed_tail = true;
}

/* The next three need the lock. With the lowest place, a growing heap's next chunk follows its last. */
static size_t lowest_place(void)
{
    while (supply.first_untaken < supply.ever_used && supply.notes[supply.first_untaken].is_taken)
        supply.first_untaken++;
    return supply.first_untaken;
}

static size_t place_in_run(void)
{
    bool is_in_range = supply.run_end > 0 && supply.run_end <= MIN(supply.ever_used, supply.chunk_count - 1);
    if (is_in_range && !supply.notes[supply.run_end].is_taken)
        return supply.run_end++;
    size_t start = lowest_place();
    for (size_t place = start; place < supply.ever_used && place < start + RUN_CHUNKS_MIN; place++) {
        if (supply.notes[place].is_taken)
            start = place + 1;
    }
    supply.run_end = start + 1;
    return start < supply.chunk_count ? start : lowest_place();
}

static struct note *take_place(size_t place)
{
    struct note *note = &supply.notes[place];
    if (place == supply.ever_used) {
        if (place == supply.chunk_count ||
            mprotect(memory_of(note), CHUNK_BYTES, PROT_READ | PROT_WRITE) != 0)
            return nullptr;
        supply.ever_used++;
    }
    note->is_taken = true;
    return note;
}

static struct note *take_from_system(size_t bytes, bool is_in_run)
{
    pthread_mutex_lock(&supply.lock);
    restore_huge_pages();
    struct note *note = take_place(is_in_run ? place_in_run() : lowest_place());
    pthread_mutex_unlock(&supply.lock);
    if (!note)
        return nullptr;
    note->bytes = bytes;
    bool is_huge = bytes == CHUNK_BYTES && note >= supply.notes + SMALL_CHUNKS;
    madvise(memory_of(note), CHUNK_BYTES, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return note;
}

static void return_to_system(struct note *note)
{
    madvise(memory_of(note), CHUNK_BYTES, MADV_DONTNEED);
    pthread_mutex_lock(&supply.lock);
    note->is_taken = false;
    supply.first_untaken = MIN(supply.first_untaken, (size_t)(note - supply.notes));
    pthread_mutex_unlock(&supply.lock);
}

static struct note *take_kept(void)
{
    pthread_mutex_lock(&supply.lock);
    struct note *note = pop(&supply.kept);
    if (note) {
        supply.bytes_kept -= note->bytes;
    } else {
        /* Passing over it would put chunks out of order, and blocks could not span them. */
        note = supply.preparing;
        supply.preparing = nullptr;
    }
    pthread_mutex_unlock(&supply.lock);
    return note;
}

/* A few are kept, or a block that comes and goes would cost a page fault each time. While chunks are short,
 * there is still room for one that about fits the latest block. */
static void keep_or_return(struct note *note)
{
    pthread_mutex_lock(&supply.lock);
    size_t most_bytes = MAX(KEPT_CHUNKS_MAX * supply.chunk_bytes, supply.latest_block_bytes * 3 / 2);
    bool is_kept = supply.bytes_kept + note->bytes <= most_bytes;
    if (is_kept) {
        push(&supply.kept, note);
        supply.bytes_kept += note->bytes;
    }
    pthread_mutex_unlock(&supply.lock);
    if (!is_kept)
        return_to_system(note);
}

/* A short chunk is made a multiple of its first block, as the next ones are often of the same size. */
static size_t new_chunk_bytes(size_t block_bytes)
{
    bool is_middling = block_bytes >= MIDDLING_BYTES_MIN && block_bytes <= MIDDLING_BYTES_MAX;
    if (is_middling && supply.chunk_bytes >= MIDDLING_BYTES_MAX)
        return CHUNK_BYTES;
    size_t bytes = (supply.chunk_bytes + block_bytes - 1) / block_bytes * block_bytes + CHUNK_EDGE_BYTES;
    return bytes < CHUNK_BYTES ? bytes : CHUNK_BYTES;
}

struct supply_chunk supply_take(size_t block_bytes)
{
    supply.latest_block_bytes = block_bytes;
    size_t bytes = new_chunk_bytes(block_bytes);
    bool is_in_run = supply.prefers_runs && block_bytes >= RUN_BLOCK_BYTES_MIN && bytes == CHUNK_BYTES;
    struct note *note = is_in_run ? nullptr : take_kept();
    if (!note)
        note = take_from_system(bytes, is_in_run);
    if (!note)
        return (struct supply_chunk){};
    if (note->bytes < block_bytes + CHUNK_EDGE_BYTES)
        note->bytes = block_bytes + CHUNK_EDGE_BYTES;
    *(volatile char *)memory_of(note) = 0; /* Takes any page fault while no lock is held. */
    supply.bytes_in_use += note->bytes;
    if (supply.bytes_in_use >= PREPARING_HEAP_BYTES && supply.bytes_kept == 0 && supply.wake_preparer)
        supply.wake_preparer();
    return (struct supply_chunk){memory_of(note), note->bytes};
}

void supply_give_back(char *memory)
{
    struct note *note = note_of(memory);
    supply.bytes_in_use -= note->bytes;
    keep_or_return(note);
}

/* Returns the one that was being prepared until now. */
static struct note *set_preparing(struct note *note)
{
    pthread_mutex_lock(&supply.lock);
    struct note *old = supply.preparing;
    supply.preparing = note;
    pthread_mutex_unlock(&supply.lock);
    return old;
}

void supply_prepare(void)
{
    struct note *note = supply.bytes_kept == 0 ? take_from_system(CHUNK_BYTES, false) : nullptr;
    if (!note)
        return;
    set_preparing(note);
    madvise(memory_of(note), CHUNK_BYTES, MADV_POPULATE_WRITE);
    if (set_preparing(nullptr))
        keep_or_return(note);
}

/* It takes all at once, or chunks that other threads keep meanwhile could hold it up. */
void supply_trim(void)
{
    pthread_mutex_lock(&supply.lock);
    struct note *kept = supply.kept;
    supply.kept = nullptr;
    supply.bytes_kept = 0;
    pthread_mutex_unlock(&supply.lock);
    while (kept)
        return_to_system(pop(&kept));
}
