/* Counted allocation: stored data that can be moved comes from extents.h, and all else from mimalloc.
 * Allocate on any thread and free on any other.
 * Running out of memory aborts, so no caller checks for nullptr: bound sizes that come from users first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Call once, before any thread starts. */
void mem_setup(void);

[[gnu::malloc, gnu::returns_nonnull]] void *mem_alloc(size_t size);
[[gnu::malloc, gnu::returns_nonnull]] void *mem_zalloc(size_t size);
[[gnu::returns_nonnull]] void *mem_realloc(void *block, size_t size);
/* Zeroed and aligned to a cache line. */
[[gnu::malloc, gnu::returns_nonnull]] void *mem_zalloc_lines(size_t size);
[[gnu::returns_nonnull]] char *mem_strndup(const char *bytes, size_t len);
void mem_free(void *block);

/* The bytes that `block` really has, all of which the caller may use. */
size_t mem_size(const void *block);

/* For stored data that defragmentation will offer to mem_relocate(). mem_size() and mem_free() apply.
 * But for whole lines, these are aligned to only 8 bytes. */
[[gnu::malloc, gnu::returns_nonnull]] void *mem_alloc_movable(size_t size);
[[gnu::malloc, gnu::returns_nonnull]] void *mem_zalloc_movable(size_t size);
[[gnu::returns_nonnull]] void *mem_realloc_movable(void *block, size_t size);
[[gnu::malloc, gnu::returns_nonnull]] void *mem_zalloc_movable_lines(size_t size);

/* For a caller that can use any size in a range, and so fill gaps that nothing else fits. Ask mem_size(). */
[[gnu::malloc, gnu::returns_nonnull]] void *mem_alloc_movable_between(size_t least, size_t most);

/* If the block keeps a sparse chunk from being returned, moves it. Returns where it is now. */
[[gnu::returns_nonnull]] void *mem_relocate(void *block);

/* Says that this many more bytes inside allocated blocks hold nothing, and are there for reuse. */
void mem_count_spare(int64_t bytes);

/* Bytes allocated by all threads, less the spare ones. Other threads' latest few kilobytes may be missing. */
size_t mem_used(void);
size_t mem_spare(void);

/* Adds this thread's latest bytes to those counts. Call it before a thread ends. */
void mem_settle(void);

/* What this thread has added to mem_used(). Only differences mean anything. */
int64_t mem_thread_balance(void);

/* Gives this thread's free memory back to the system, including what other threads have freed for it.
 * Returns false, having done nothing, if another thread is at it. */
bool mem_trim(void);

/* Trimming does not get all the pages of large blocks back from mimalloc. So once this much of them has been
 * freed and not replaced, each further one gives its pages back as it is freed. For those too long for the
 * heap of extents, the limit is never above 16 MB. */
void mem_limit_kept_blocks(size_t bytes);

const char *mem_allocator_name(void);

/* Passes the general allocator's own report to `write`, in pieces. */
void mem_report(void (*write)(const char *text, void *context), void *context);

enum { CACHE_LINE = 64 };

/* Makes room for `needed` items in a heap array, updating the array and its capacity. */
#define ARRAY_RESERVE(items, capacity, needed)                            \
    do {                                                                  \
        if (__builtin_expect((size_t)(needed) > (capacity), 0)) {         \
            (capacity) = (needed) + (needed) / 2 + 4;                     \
            (items) = mem_realloc((items), (capacity) * sizeof *(items)); \
        }                                                                 \
    } while (0)
