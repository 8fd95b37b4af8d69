/* Bloom filters never lose an item, and keep to their error rate however they have grown. */
#include "storage/types/bloom.h"

#include <criterion/criterion.h>

static struct slice item_for(const uint64_t *number)
{
    return (struct slice){(const char *)number, sizeof *number};
}

/* Fills `layers` layers to the brim, which is when the rate is at its worst. */
static void check_rate(struct bloom_shape shape, uint32_t layers, uint64_t strangers)
{
    struct bloom *bloom = bloom_new(shape, SIZE_MAX);
    uint64_t added = 0;
    for (; bloom->layer_count < layers || bloom_items(bloom) < bloom_capacity(bloom); added++)
        cr_assert_leq(bloom_add(bloom, item_for(&added), SIZE_MAX), BLOOM_PRESENT);

    uint64_t remembered = 0, mistaken = 0;
    for (uint64_t number = 0; number < added; number++)
        remembered += bloom_contains(bloom, item_for(&number));
    for (uint64_t number = added; number < added + strangers; number++)
        mistaken += bloom_contains(bloom, item_for(&number));
    cr_assert_eq(remembered, added);

    double rate = (double)mistaken / (double)strangers;
    cr_assert_leq(rate, shape.error_rate, "measured %g for %g", rate, shape.error_rate);
    cr_assert_geq(rate, shape.error_rate / 20, "measured %g for %g: bits are wasted", rate, shape.error_rate);
    bloom_free(bloom);
}

Test(bloom, a_fixed_filter_keeps_to_its_rate)
{
    check_rate((struct bloom_shape){.error_rate = 0.25, .capacity = 5000}, 1, 20000);
    check_rate((struct bloom_shape){.error_rate = 0.01, .capacity = 5000}, 1, 50000);
    check_rate((struct bloom_shape){.error_rate = 0.001, .capacity = 5000}, 1, 200000);
}

Test(bloom, a_scaled_filter_keeps_to_its_rate)
{
    check_rate((struct bloom_shape){.error_rate = 0.01, .capacity = 100, .expansion = 2}, 7, 50000);
    check_rate((struct bloom_shape){.error_rate = 0.001, .capacity = 500, .expansion = 4}, 3, 100000);
    check_rate((struct bloom_shape){.error_rate = 0.1, .capacity = 50, .expansion = 1}, 40, 10000);
}

/* Saved filters depend on which bits an item sets. */
Test(bloom, an_item_always_sets_the_same_bits)
{
    struct bloom *bloom = bloom_new((struct bloom_shape){.error_rate = 0.01, .capacity = 1}, SIZE_MAX);
    bloom_add(bloom, SLICE("sherd"), SIZE_MAX);
    cr_assert_eq(bloom->size, 8);
    cr_assert_eq(load_u64(bloom->layers[0].bits), 0x10a10001028);
    bloom_free(bloom);
}
