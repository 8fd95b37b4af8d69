/* The simulation's one source of randomness. It is apart from the server's, which is per thread. */
#pragma once

#include <stdint.h>

void chance_seed(uint64_t seed);
unsigned chance_below(unsigned bound);

static inline bool chance_one_in(unsigned count)
{
    return chance_below(count) == 0;
}

#define CHANCE_PICK(array) ((array)[chance_below(sizeof(array) / sizeof *(array))])
