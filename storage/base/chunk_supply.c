#include "storage/base/chunk_supply.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* The first chunks use ordinary pages, so that a small server stays small. */
    SMALL_CHUNKS = 2,
    KEPT_CHUNKS_MAX = 2,
    /* From this size on, chunks that are resident before they are needed add little. */
    PREPARING_HEAP_CHUNKS = 128,
    /* Only so many chunks, the newest, have their huge pages broken to return their free ends. */
    SHEDDING_CHUNKS = 128,
};

/* Kept apart from the chunk's memory, which may have been returned. */
struct note {
    struct note *next_unused;
    atomic_bool has_shed_tail;
};

/* The lock guards changes. The counts are atomic for readers that can do without the latest value. */
static struct {
    pthread_mutex_t lock;
    char *start;
    size_t chunk_count;
    struct note *notes;
    struct note *kept; /* Unused, but still resident. */
    struct note *returned;
    atomic_size_t kept_count;
    atomic_size_t in_use;
    atomic_size_t ever_used;
    void (*wake_preparer)(void);
} supply = {PTHREAD_MUTEX_INITIALIZER};

static void *reserve(size_t bytes, int protection)
{
    void *start = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void *supply_reserve_zeros(size_t bytes)
{
    return reserve(bytes, PROT_READ | PROT_WRITE);
}

char *supply_setup(size_t chunk_count)
{
    supply.notes = supply_reserve_zeros(chunk_count * sizeof *supply.notes);
    char *start = supply.notes ? reserve((chunk_count + 1) * CHUNK_BYTES, PROT_NONE) : NULL;
    if (!start)
        return NULL;
    supply.start = start + -(uintptr_t)start % CHUNK_BYTES;
    supply.chunk_count = chunk_count;
    return supply.start;
}

void supply_on_growth(void (*wake)(void))
{
    supply.wake_preparer = wake;
}

struct supply_counts supply_counts(void)
{
    return (struct supply_counts){supply.in_use, supply.kept_count, supply.ever_used};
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
        *list = note->next_unused;
    return note;
}

static void push(struct note **list, struct note *note)
{
    note->next_unused = *list;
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
    madvise(start, (size_t)(end - start), MADV_DONTNEED);
    note->has_shed_tail = true;
}

/* With the lock. */
static struct note *open_new_chunk(void)
{
    struct note *note = &supply.notes[supply.ever_used];
    if (supply.ever_used == supply.chunk_count ||
        mprotect(memory_of(note), CHUNK_BYTES, PROT_READ | PROT_WRITE) != 0)
        return NULL;
    madvise(memory_of(note), CHUNK_BYTES, supply.ever_used < SMALL_CHUNKS ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    supply.ever_used++;
    return note;
}

static struct note *take_from_system(void)
{
    pthread_mutex_lock(&supply.lock);
    restore_huge_pages();
    struct note *note = supply.returned ? pop(&supply.returned) : open_new_chunk();
    pthread_mutex_unlock(&supply.lock);
    if (note)
        *(volatile char *)memory_of(note) = 0; /* Takes the page fault. */
    return note;
}

static void return_to_system(struct note *note)
{
    madvise(memory_of(note), CHUNK_BYTES, MADV_DONTNEED);
    pthread_mutex_lock(&supply.lock);
    push(&supply.returned, note);
    pthread_mutex_unlock(&supply.lock);
}

static struct note *take_kept(void)
{
    pthread_mutex_lock(&supply.lock);
    struct note *note = pop(&supply.kept);
    supply.kept_count -= note != NULL;
    pthread_mutex_unlock(&supply.lock);
    return note;
}

/* A few are kept, or a block that comes and goes would cost a page fault each time. */
static void keep_or_return(struct note *note)
{
    pthread_mutex_lock(&supply.lock);
    bool is_kept = supply.kept_count < KEPT_CHUNKS_MAX;
    if (is_kept) {
        push(&supply.kept, note);
        supply.kept_count++;
    }
    pthread_mutex_unlock(&supply.lock);
    if (!is_kept)
        return_to_system(note);
}

char *supply_take(void)
{
    struct note *note = take_kept();
    if (!note)
        note = take_from_system();
    if (!note)
        return NULL;
    if (++supply.in_use >= PREPARING_HEAP_CHUNKS && supply.kept_count == 0 && supply.wake_preparer)
        supply.wake_preparer();
    return memory_of(note);
}

void supply_give_back(char *chunk)
{
    supply.in_use--;
    keep_or_return(note_of(chunk));
}

void supply_prepare(void)
{
    struct note *note = supply.kept_count == 0 ? take_from_system() : NULL;
    if (note)
        keep_or_return(note);
}

void supply_trim(void)
{
    struct note *note;
    for (unsigned i = 0; i < KEPT_CHUNKS_MAX && (note = take_kept()); i++)
        return_to_system(note);
}
