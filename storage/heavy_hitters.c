#include "storage/heavy_hitters.h"

#include <stdlib.h>

#include "storage/base/alloc.h"

struct tally {
    uint64_t seen;
    uint64_t missed; /* The most that it can have had before it was last added. */
};

static uint64_t upper_bound(const struct tally *tally)
{
    return tally->seen + tally->missed;
}

static int by_value(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void forget_up_to(struct heavy_hitters *hitters, uint64_t weight)
{
    for (struct map_item item = {}; map_next(&hitters->tallies, &item);) {
        if (upper_bound(item.value) <= weight)
            mem_free(map_remove(&hitters->tallies, item.name));
    }
}

static void forget_lighter_half(struct heavy_hitters *hitters)
{
    uint64_t bounds[HEAVY_HITTERS_MAX];
    size_t count = 0;
    for (struct map_item item = {}; map_next(&hitters->tallies, &item);)
        bounds[count++] = upper_bound(item.value);
    qsort(bounds, count, sizeof *bounds, by_value);
    hitters->forgotten_weight = bounds[HEAVY_HITTERS_MAX / 2];
    forget_up_to(hitters, hitters->forgotten_weight);
}

void heavy_hitters_add(struct heavy_hitters *hitters, struct slice name, uint64_t weight)
{
    struct tally *tally = map_get(&hitters->tallies, name);
    if (!tally) {
        if (map_count(&hitters->tallies) == HEAVY_HITTERS_MAX)
            forget_lighter_half(hitters);
        tally = mem_alloc(sizeof *tally);
        *tally = (struct tally){.missed = hitters->forgotten_weight};
        map_put(&hitters->tallies, name, tally);
    }
    tally->seen += weight;
}

size_t heavy_hitters_rank(const struct heavy_hitters *hitters, struct heavy_hitter *top, size_t count,
                          size_t capacity)
{
    for (struct map_item item = {}; map_next(&hitters->tallies, &item);) {
        uint64_t weight = ((const struct tally *)item.value)->seen;
        size_t place = count;
        for (; place > 0 && top[place - 1].weight < weight; place--) {
            if (place < capacity)
                top[place] = top[place - 1];
        }
        if (place < capacity)
            top[place] = (struct heavy_hitter){item.name, weight};
        count += count < capacity;
    }
    return count;
}

void heavy_hitters_clear(struct heavy_hitters *hitters)
{
    forget_up_to(hitters, UINT64_MAX);
    hitters->forgotten_weight = 0;
}
