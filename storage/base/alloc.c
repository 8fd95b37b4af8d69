#include "storage/base/alloc.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "storage/base/check.h"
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

/* Each thread keeps a signed balance, and adds it to the total only when it has grown this large. */
enum { SETTLE_BYTES = 8192 };

static _Thread_local int64_t unsettled_bytes;
static _Alignas(CACHE_LINE) atomic_int_fast64_t settled_bytes;

void mem_settle(void)
{
    atomic_fetch_add_explicit(&settled_bytes, unsettled_bytes, memory_order_relaxed);
    unsettled_bytes = 0;
}

static void count(int64_t bytes)
{
    unsettled_bytes += bytes;
    if (unlikely(unsettled_bytes > SETTLE_BYTES || unsettled_bytes < -SETTLE_BYTES))
        mem_settle();
}

static void *counted(void *block, size_t size)
{
    if (unlikely(!block)) {
        log_write(LOG_WARNING, "Out of memory allocating %zu bytes", size);
        abort();
    }
    count((int64_t)raw_size(block));
    return block;
}

void mem_setup(void)
{
#ifndef SHERD_SYSTEM_MALLOC
    /* Huge pages spare random lookups a TLB miss each. With no fork, they cost no copying. */
    mi_option_set_default(mi_option_large_os_pages, 1);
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
    if (block)
        count(-(int64_t)raw_size(block));
    return counted(raw_realloc(block, size ? size : 1), size);
}

void *mem_zalloc_lines(size_t size)
{
    size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return memset(counted(raw_aligned_alloc(CACHE_LINE, size), size), 0, size);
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
    count(-(int64_t)raw_size(block));
    raw_free(block);
}

size_t mem_size(const void *block)
{
    return block ? raw_size(block) : 0;
}

size_t mem_used(void)
{
    int64_t bytes = atomic_load_explicit(&settled_bytes, memory_order_relaxed) + unsettled_bytes;
    return bytes > 0 ? (size_t)bytes : 0;
}

#ifdef SHERD_SYSTEM_MALLOC
/* Records are packed, so the leak checker must look for pointers at every byte. */
const char *__lsan_default_options(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_options(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "use_unaligned=1";
}
#endif
