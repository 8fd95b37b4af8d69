#include "storage/base/alloc.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "storage/base/check.h"
#include "storage/base/extents.h"
#include "storage/base/log.h"

#ifdef SHERD_SYSTEM_MALLOC
#include <malloc.h>
#define raw_alloc malloc
#define raw_calloc calloc
#define raw_realloc realloc
#define raw_aligned_alloc aligned_alloc
#define raw_free free
#define raw_size(block) malloc_usable_size((void *)(block))
#else
#include <mimalloc.h>
#define raw_alloc mi_malloc
#define raw_calloc mi_calloc
#define raw_realloc mi_realloc
#define raw_aligned_alloc mi_aligned_alloc
#define raw_free mi_free
#define raw_size mi_usable_size
#endif

enum {
    /* Each thread keeps signed balances, and adds one to its total only when it has grown this large. */
    SETTLE_BYTES = 8192,
    /* Long blocks start a cache line: vector loops over several are quicker if they lie alike. */
    LINED_BYTES_MIN = 32 * 1024,
    /* See mem_limit_kept_blocks(). */
    LARGE_BYTES_MIN = 256 * 1024,
    KEPT_HUGE_BYTES_MAX = 16 * 1024 * 1024,
};

enum account { ALLOCATED, SPARE, ACCOUNTS };

static thread_local int64_t unsettled_bytes[ACCOUNTS];
static thread_local int64_t own_settled_bytes[ACCOUNTS];
static alignas(CACHE_LINE) atomic_int_fast64_t settled_bytes[ACCOUNTS];

/* Of large blocks that were freed and not replaced since. An estimate, so a lost update does no harm. */
static atomic_size_t kept_bytes;
static atomic_size_t kept_bytes_max = SIZE_MAX;

static void settle(enum account account)
{
    atomic_fetch_add_explicit(&settled_bytes[account], unsettled_bytes[account], memory_order_relaxed);
    own_settled_bytes[account] += unsettled_bytes[account];
    unsettled_bytes[account] = 0;
}

static inline void count(enum account account, int64_t bytes)
{
    unsettled_bytes[account] += bytes;
    if (unlikely(unsettled_bytes[account] > SETTLE_BYTES || unsettled_bytes[account] < -SETTLE_BYTES))
        settle(account);
}

static int64_t total(enum account account)
{
    return atomic_load_explicit(&settled_bytes[account], memory_order_relaxed) + unsettled_bytes[account];
}

/* For long bitmaps and Bloom filters, which are read at random. */
static void advise_huge_pages(char *block, size_t size)
{
    size_t skipped = -(uintptr_t)block % CHUNK_BYTES;
    madvise(block + skipped, (size - skipped) / CHUNK_BYTES * CHUNK_BYTES, MADV_HUGEPAGE);
}

void mem_limit_kept_blocks(size_t bytes)
{
    atomic_store_explicit(&kept_bytes_max, bytes, memory_order_relaxed);
}

[[gnu::noinline]] static void keep_or_return_pages(char *block, size_t size)
{
    if (kept_bytes + size <= kept_bytes_max &&
        (size <= EXTENT_BYTES_MAX || kept_bytes < KEPT_HUGE_BYTES_MAX)) {
        kept_bytes += size;
        return;
    }
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t skipped = -(uintptr_t)block % page_bytes;
    madvise(block + skipped, (size - skipped) / page_bytes * page_bytes, MADV_DONTNEED);
}

[[gnu::noinline]] static void note_large_block(void *block, size_t size, size_t wanted)
{
    size_t kept = kept_bytes;
    kept_bytes = kept > size ? kept - size : 0;
    if (wanted >= (size_t)2 * CHUNK_BYTES)
        advise_huge_pages(block, wanted);
}

static void *counted(void *block, size_t wanted)
{
    if (unlikely(!block)) {
        log_write(LOG_WARNING, "Out of memory allocating %zu bytes", wanted);
        abort();
    }
    size_t size = raw_size(block);
    if (unlikely(size >= LARGE_BYTES_MIN))
        note_large_block(block, size, wanted);
    count(ALLOCATED, (int64_t)size);
    return block;
}

static size_t whole_lines(size_t size)
{
    return (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

/* mimalloc's own option for huge pages stays off, because it never gives such memory back. */
void mem_setup(void)
{
#ifndef SHERD_SYSTEM_MALLOC
    extents_setup(2 * (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE));
#endif
}

void *mem_alloc(size_t size)
{
    return counted(raw_alloc(size), size);
}

void *mem_zalloc(size_t size)
{
    return counted(raw_calloc(1, size), size);
}

void *mem_realloc(void *block, size_t size)
{
    if (unlikely(extents_hold(block)))
        return mem_realloc_movable(block, size);
    size_t old_size = block ? raw_size(block) : 0;
    if (unlikely(old_size > EXTENT_BYTES_MAX) && size > old_size) {
        /* mimalloc would copy it too, but keep the old pages. */
        void *moved = memcpy(mem_alloc(size), block, old_size);
        mem_free(block);
        return moved;
    }
    count(ALLOCATED, -(int64_t)old_size);
    return counted(raw_realloc(block, size ? size : 1), size);
}

void *mem_zalloc_lines(size_t size)
{
    size = whole_lines(size);
    return memset(counted(raw_aligned_alloc(CACHE_LINE, size), size), 0, size);
}

/* mimalloc would do for short blocks, but a few survivors among them would pin all its pages. */
static bool suits_extents(size_t size)
{
    return size <= EXTENT_BYTES_MAX;
}

static void *counted_extent(void *block)
{
    if (block)
        count(ALLOCATED, (int64_t)extent_size(block) + EXTENT_TAG_BYTES);
    return block;
}

/* nullptr if the heap of extents cannot hold it. */
static void *lines_in_extents(size_t size)
{
    return suits_extents(size) ? counted_extent(extent_alloc_lines(size)) : nullptr;
}

/* It ends where the next such block's tag can go. */
static void *alloc_lined(size_t size)
{
    void *block = lines_in_extents(whole_lines(size + EXTENT_TAG_BYTES) - EXTENT_TAG_BYTES);
    return block ? block : mem_alloc(size);
}

void *mem_alloc_movable_between(size_t least, size_t most)
{
    void *block = nullptr;
    if (suits_extents(most))
        block = counted_extent(extent_alloc(MAX(least, EXTENT_BYTES_MIN), MAX(most, EXTENT_BYTES_MIN)));
    return block ? block : mem_alloc(most);
}

void *mem_alloc_movable(size_t size)
{
    if (size >= LINED_BYTES_MIN)
        return alloc_lined(size);
    return mem_alloc_movable_between(size, size);
}

void *mem_zalloc_movable(size_t size)
{
    /* A huge block's pages stay untouched until they are used. */
    return suits_extents(size) ? memset(mem_alloc_movable(size), 0, size) : mem_zalloc(size);
}

void *mem_zalloc_movable_lines(size_t size)
{
    void *block = lines_in_extents(size);
    return block ? memset(block, 0, size) : mem_zalloc_lines(size);
}

void *mem_realloc_movable(void *block, size_t size)
{
    if (!extents_hold(block) && !suits_extents(size))
        return mem_realloc(block, size);
    size_t old_size = mem_size(block);
    if (size <= old_size && size >= old_size - old_size / 8)
        return block;
    /* A large block that grows a little at a time must not be copied each time. */
    size_t roomy = old_size + old_size / 16;
    void *moved = mem_alloc_movable(size > old_size && size < roomy ? roomy : size);
    if (block)
        memcpy(moved, block, size < old_size ? size : old_size);
    mem_free(block);
    return moved;
}

void *mem_relocate(void *block)
{
#ifdef SHERD_SYSTEM_MALLOC
    /* Moving every block lets the sanitizers find any pointer that is left behind. */
    size_t size = raw_size(block);
    void *moved = size % CACHE_LINE == 0 ? mem_zalloc_lines(size) : mem_alloc(size);
#else
    if (!extents_hold(block) || !extent_is_draining(block))
        return block;
    size_t size = extent_size(block);
    void *moved = extent_starts_line(block) ? lines_in_extents(size) : mem_alloc_movable_between(size, size);
    if (!moved)
        return block;
#endif
    memcpy(moved, block, size);
    mem_free(block);
    return moved;
}

char *mem_strndup(const char *bytes, size_t len)
{
    char *copy = mem_alloc(len + 1);
    if (len)
        memcpy(copy, bytes, len);
    copy[len] = '\0';
    return copy;
}

void mem_free(void *block)
{
    if (!block)
        return;
    if (extents_hold(block)) {
        count(ALLOCATED, -(int64_t)extent_free(block) - EXTENT_TAG_BYTES);
        return;
    }
    size_t size = raw_size(block);
    count(ALLOCATED, -(int64_t)size);
    if (unlikely(size >= LARGE_BYTES_MIN))
        keep_or_return_pages(block, size);
    raw_free(block);
}

size_t mem_size(const void *block)
{
    if (!block)
        return 0;
    return extents_hold(block) ? extent_size(block) : raw_size(block);
}

void mem_count_spare(int64_t bytes)
{
    count(SPARE, bytes);
}

size_t mem_used(void)
{
    int64_t bytes = total(ALLOCATED) - total(SPARE);
    return bytes > 0 ? (size_t)bytes : 0;
}

size_t mem_spare(void)
{
    int64_t bytes = total(SPARE);
    return bytes > 0 ? (size_t)bytes : 0;
}

void mem_settle(void)
{
    for (enum account account = 0; account < ACCOUNTS; account++) {
        if (unsettled_bytes[account])
            settle(account);
    }
}

int64_t mem_thread_balance(void)
{
    return own_settled_bytes[ALLOCATED] + unsettled_bytes[ALLOCATED] - own_settled_bytes[SPARE] -
           unsettled_bytes[SPARE];
}

bool mem_trim(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    supply_trim();
#if defined(MI_MALLOC_VERSION) && MI_MALLOC_VERSION <= 209
    /* These versions carry out a delayed release only at some later allocation, which may never come. */
    long delay_ms = mi_option_get(mi_option_decommit_delay);
    mi_option_set(mi_option_decommit_delay, 0);
    mi_collect(true);
    mi_option_set(mi_option_decommit_delay, delay_ms);
#elif defined(MI_MALLOC_VERSION)
    mi_collect(true);
#endif
    pthread_mutex_unlock(&lock);
    return true;
}

const char *mem_allocator_name(void)
{
#ifdef SHERD_SYSTEM_MALLOC
    return "libc";
#else
    return "mimalloc";
#endif
}

void mem_report(void (*write)(const char *text, void *context), void *context)
{
#ifdef SHERD_SYSTEM_MALLOC
    write("This build uses the C library's allocator, which gives no report.\n", context);
#else
    mi_stats_print_out(write, context);
#endif
}

#ifdef SHERD_SYSTEM_MALLOC
/* Records are packed, so the leak checker must look for pointers at every byte. */
const char *__lsan_default_options(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_options(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "use_unaligned=1";
}
#endif
