#include "tests/simulation/chance.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t current_seed;
static uint64_t draws;

void chance_seed(uint64_t seed)
{
    current_seed = XXH3_64bits(&seed, sizeof seed);
    draws = 0;
}

unsigned chance_below(unsigned bound)
{
    draws++;
    return (unsigned)(XXH3_64bits_withSeed(&draws, sizeof draws, current_seed) % bound);
}
