/* Starts loading a cache line. Use this rather than the builtin: GCC takes a function that only prefetches
 * for one with no effect, and removes the calls to it. */
#pragma once

[[gnu::always_inline]] static inline void prefetch_line(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* For a tight loop over many lines, where the core would drop prefetches beyond a dozen or so. Loads are
 * never dropped, and overlap as long as little else is between them. The address must be readable. */
[[gnu::always_inline]] static inline void touch_line(const void *address)
{
    (void)*(const volatile char *)address;
}
