/* Fast random numbers, from one generator per thread. Not for secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Makes this thread's numbers repeatable. Without it they are seeded by the system. */
void random_seed(uint64_t seed);

uint64_t random_next(void);
uint64_t random_below(uint64_t bound);

/* Bytes from the kernel, fit for secrets. */
void random_secure(void *to, size_t len);
