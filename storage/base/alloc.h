/* Counted allocation from mimalloc. Allocate on any thread and free on any other.
 * Running out of memory aborts, so no caller checks for NULL: bound sizes that come from users first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Call once, before any thread starts. */
void mem_setup(void);

void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_realloc(void *block, size_t size) __attribute__((returns_nonnull));
/* Zeroed and aligned to a cache line. */
void *mem_zalloc_lines(size_t size) __attribute__((malloc, returns_nonnull));
char *mem_strndup(const char *bytes, size_t len) __attribute__((returns_nonnull));
void mem_free(void *block);

/* The bytes that `block` really occupies, all of which the caller may use. */
size_t mem_size(const void *block);

/* Bytes allocated by all threads. Other threads' latest few kilobytes may be missing. */
size_t mem_used(void);

/* Adds this thread's latest bytes to that count. Call it before a thread ends. */
void mem_settle(void);

enum { CACHE_LINE = 64 };

/* Makes room for `needed` items in a heap array, updating the array and its capacity. */
#define ARRAY_RESERVE(items, capacity, needed)                                         \
    do {                                                                               \
        if (__builtin_expect((size_t)(needed) > (capacity), 0)) {                      \
            (capacity) = (needed) + (needed) / 2 + 4;                                  \
            (items) = mem_realloc((items), (capacity) * sizeof(__typeof__(*(items)))); \
        }                                                                              \
    } while (0)
