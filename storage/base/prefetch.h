/* Starts loading a cache line. Use this rather than the builtin: GCC takes a function that only prefetches for
 * one with no effect, and removes the calls to it. */
#pragma once

__attribute__((always_inline)) static inline void prefetch_line(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}
