#include "storage/base/random.h"

#include <sys/random.h>

#include "storage/base/check.h"

static thread_local uint64_t state;
static thread_local bool seeded;

void random_seed(uint64_t seed)
{
    state = seed;
    seeded = true;
}

/* SplitMix64. */
uint64_t random_next(void)
{
    if (unlikely(!seeded)) {
        random_secure(&state, sizeof state);
        seeded = true;
    }
    uint64_t mixed = state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t bound)
{
    return (uint64_t)((unsigned __int128)random_next() * bound >> 64);
}

void random_secure(void *to, size_t len)
{
    /* The kernel serves up to this many bytes without interruption. */
    const size_t most = 256;
    for (size_t done = 0; done < len; done += most) {
        size_t part = len - done < most ? len - done : most;
        CHECK(getrandom((char *)to + done, part, 0) == (ssize_t)part);
    }
}
