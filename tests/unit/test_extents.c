#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

#include "storage/base/alloc.h"
#include "storage/base/extents.h"
#include "storage/base/random.h"
#include "storage/base/slice.h"

enum { BLOCKS = 3000, SHORT_CHUNK_BYTES = 128 * 1024, LONG_BYTES = 256 * 1024 };

static struct block {
    char *data;
    size_t size;
} blocks[BLOCKS];

static void keep_block(size_t index, char *data, size_t size)
{
    size_t room = extent_size(data);
    if (room < size || room >= size + EXTENT_GRAIN || (uintptr_t)data % EXTENT_GRAIN != 0)
        cr_assert_fail("%zu bytes at %p were given for %zu", room, (void *)data, size);
    blocks[index] = (struct block){memset(data, (char)index, room), room};
}

static void make_block(size_t index, size_t size)
{
    keep_block(index, extent_alloc(size, size), size);
    if (extent_starts_line(blocks[index].data))
        cr_assert_fail("block %zu is marked as whole lines", index);
}

static void make_lines(size_t index, size_t count)
{
    char *data = extent_alloc_lines(count * CACHE_LINE);
    if ((uintptr_t)data % CACHE_LINE != 0 || !extent_starts_line(data))
        cr_assert_fail("block %zu does not start a line", index);
    keep_block(index, data, count * CACHE_LINE);
}

static void check_and_free(size_t index)
{
    struct block block = blocks[index];
    if (block.data[0] != (char)index || memcmp(block.data, block.data + 1, block.size - 1) != 0)
        cr_assert_fail("block %zu was overwritten", index);
    if (extent_free(block.data) != block.size)
        cr_assert_fail("block %zu changed its size", index);
    blocks[index].data = nullptr;
}

static void free_all(void)
{
    for (size_t index = 0; index < BLOCKS; index++) {
        if (blocks[index].data)
            check_and_free(index);
    }
}

static size_t random_size(size_t longest)
{
    size_t most = random_below(50) ? 6400 : longest;
    return EXTENT_BYTES_MIN + random_below(most - EXTENT_BYTES_MIN + 1);
}

Test(extents, blocks_never_overlap_and_all_memory_goes_back)
{
    random_seed(1);
    extents_setup((size_t)1024 * CHUNK_BYTES);
    for (int step = 0; step < 10 * BLOCKS; step++) {
        supply_set_chunk_bytes(random_below(2) ? SHORT_CHUNK_BYTES : CHUNK_BYTES);
        size_t index = random_below(BLOCKS);
        if (blocks[index].data)
            check_and_free(index);
        else if (random_below(4) == 0)
            make_lines(index, 1 + random_below(20));
        else
            make_block(index, random_size(step % 8 ? LONG_BYTES : EXTENT_BYTES_MAX));
    }
    free_all();
    supply_trim();
    cr_assert_eq(extents_usage().chunk_bytes, 0);
    cr_assert_eq(extents_usage().block_bytes, 0);
}

static int wake_ups;

static void count_wake_up(void)
{
    wake_ups++;
}

Test(extents, only_a_large_heap_has_its_next_chunk_prepared)
{
    supply_setup(200);
    supply_on_growth(count_wake_up);
    while (wake_ups == 0)
        cr_assert(supply_take(CACHE_LINE).memory);
    cr_assert_geq(supply_counts().bytes_in_use, (size_t)100 * CHUNK_BYTES);

    supply_prepare();
    supply_prepare();
    struct supply_counts prepared = supply_counts();
    cr_assert_eq(prepared.bytes_kept, CHUNK_BYTES);
    cr_assert(supply_take(CACHE_LINE).memory);
    cr_assert_eq(supply_counts().ever_used, prepared.ever_used);
    cr_assert_eq(wake_ups, 2);
}

/* Returns how many chunks were stuck. */
static size_t drain(void)
{
    struct drain_plan plan;
    cr_assert(extents_plan_draining(&plan, extents_space.bytes));
    while (!extents_start_draining(&plan, 1))
        continue;
    for (size_t index = 0; index < BLOCKS; index++) {
        if (blocks[index].data && extent_is_draining(blocks[index].data)) {
            check_and_free(index);
            make_block(index, blocks[index].size);
            cr_assert_not(extent_is_draining(blocks[index].data));
        }
    }
    while (!extents_stop_draining(&plan, 1))
        continue;
    return plan.stuck;
}

static void check_draining(size_t chunk_bytes, size_t most_left_bytes)
{
    random_seed(2);
    extents_setup((size_t)1024 * CHUNK_BYTES);
    supply_set_chunk_bytes(chunk_bytes);
    for (size_t index = 0; index < BLOCKS; index++)
        make_block(index, random_size(LONG_BYTES));
    for (size_t index = 0; index < BLOCKS; index++) {
        if (index % 5)
            check_and_free(index);
    }
    cr_assert_gt(extents_usage().free_bytes, (size_t)4 * CHUNK_BYTES);

    cr_assert_not(extents_plan_draining(&(struct drain_plan){}, 0));
    cr_assert_eq(drain(), 0);
    cr_assert_lt(extents_usage().free_bytes, most_left_bytes);
    free_all();
}

Test(extents, moving_the_blocks_of_draining_chunks_makes_the_heap_dense)
{
    check_draining(CHUNK_BYTES, (size_t)2 * CHUNK_BYTES);
}

Test(extents, short_chunks_leave_less_free_room)
{
    check_draining(SHORT_CHUNK_BYTES, CHUNK_BYTES / 2);
}

Test(extents, draining_packs_blocks_of_over_half_a_chunk)
{
    const size_t count = 200, size = CHUNK_BYTES / 2 + 100;
    extents_setup((size_t)1024 * CHUNK_BYTES);
    for (size_t index = 0; index < count; index++)
        make_block(index, size);
    for (size_t index = 0; index < count; index++) {
        if (index % 5)
            check_and_free(index);
    }
    for (int pass = 0; pass < 4; pass++)
        drain();
    cr_assert_lt(extents_usage().free_bytes, extents_usage().block_bytes / 5);
    free_all();
}

Test(extents, a_plan_drains_no_more_because_chunks_have_become_emptier)
{
    extents_setup((size_t)1024 * CHUNK_BYTES);
    for (size_t index = 0; index < BLOCKS; index++)
        make_block(index, 16000);
    for (size_t index = 0; index < BLOCKS; index += 8)
        check_and_free(index);
    struct drain_plan plan;
    extents_plan_draining(&plan, extents_space.bytes);

    for (size_t index = 1; index < BLOCKS; index += 8)
        check_and_free(index);
    cr_assert(extents_start_draining(&plan, SIZE_MAX));
    cr_assert_gt(plan.chosen, 0);
    cr_assert_leq(plan.chosen, plan.free_bytes / CHUNK_BYTES + 1);
    free_all();
}

Test(extents, a_long_chunk_is_not_kept_while_chunks_are_short)
{
    extents_setup((size_t)4 * CHUNK_BYTES);
    make_block(0, CACHE_LINE);
    supply_set_chunk_bytes(SHORT_CHUNK_BYTES);
    free_all();
    cr_assert_eq(extents_usage().chunk_bytes, 0);

    make_block(0, 1024 - EXTENT_TAG_BYTES);
    free_all();
    cr_assert_eq(extents_usage().chunk_bytes, SHORT_CHUNK_BYTES + CHUNK_EDGE_BYTES);
    make_block(0, LONG_BYTES - EXTENT_TAG_BYTES);
    cr_assert_eq(extents_usage().chunk_bytes, LONG_BYTES + CHUNK_EDGE_BYTES);
    free_all();
}

Test(extents, blocks_fill_the_address_space_but_for_their_tags)
{
    extents_setup(CHUNK_BYTES);
    size_t size = 2500, count = (CHUNK_BYTES - CHUNK_EDGE_BYTES) / (size + EXTENT_TAG_BYTES);
    for (size_t index = 0; index < count; index++)
        make_block(index, size);
    cr_assert_null(extent_alloc(size, size));
    cr_assert_eq(extents_usage().block_bytes, count * (size + EXTENT_TAG_BYTES));
    free_all();
}

Test(extents, long_blocks_leave_no_ends_in_chunks)
{
    extents_setup((size_t)1024 * CHUNK_BYTES);
    /* With the last size, the first spanning block ends within the second chunk's edge. */
    static const size_t sizes[] = {131072, 100000, LONG_BYTES - 4000, 131068};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        for (size_t index = 0; index < 300; index++)
            make_block(index, sizes[i]);
        cr_assert_lt(extents_usage().free_bytes, CHUNK_BYTES);
        cr_assert_eq(extents_usage().chunk_bytes / CHUNK_BYTES, (300 * sizes[i]) / CHUNK_BYTES + 1);
        free_all();
        supply_trim();
        cr_assert_eq(extents_usage().chunk_bytes, 0);
    }
}

/* Returns the free room, in percent of the blocks, once they have been replaced a few times over. */
static size_t free_percent_after_churn(size_t count, size_t least, size_t most)
{
    random_seed(3);
    extents_setup((size_t)1024 * CHUNK_BYTES);
    for (size_t step = 0; step < 6 * count; step++) {
        size_t index = step < count ? step : random_below(count);
        if (blocks[index].data)
            extent_free(blocks[index].data);
        size_t size = least + random_below(most - least + 1);
        blocks[index].data = extent_alloc(size, size);
    }
    return extents_usage().free_bytes * 100 / extents_usage().block_bytes;
}

Test(extents, the_room_of_a_block_that_spanned_chunks_is_used_again)
{
    cr_assert_leq(free_percent_after_churn(500, 300000, 300000), 1);
}

Test(extents, long_blocks_that_go_several_at_a_time_leave_no_scraps)
{
    const size_t count = 300, size = 600000, burst = 4;
    random_seed(4);
    extents_setup((size_t)1024 * CHUNK_BYTES);
    for (size_t index = 0; index < count; index++)
        blocks[index].data = extent_alloc(size, size);
    for (size_t step = 0; step < 4 * count; step++) {
        size_t first = random_below(count - burst);
        for (size_t index = first; index < first + burst; index++)
            extent_free(blocks[index].data);
        for (size_t index = first; index < first + burst; index++)
            blocks[index].data = extent_alloc(size, size);
    }
    cr_assert_leq(extents_usage().free_bytes, extents_usage().block_bytes / 25);
}

static void *make_long_blocks(void *unused)
{
    for (int i = 0; i < 60; i++)
        extent_alloc(700000, 700000);
    return unused;
}

Test(extents, threads_that_grow_the_heap_together_leave_no_ends_in_chunks)
{
    extents_setup((size_t)1024 * CHUNK_BYTES);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], nullptr, make_long_blocks, nullptr), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], nullptr);
    cr_assert_lt(extents_usage().free_bytes, CHUNK_BYTES);
}

Test(extents, blocks_of_varied_lengths_find_holes_that_fit_closely)
{
    cr_assert_leq(free_percent_after_churn(BLOCKS, 8000, 40000), 6);
}

Test(extents, a_block_that_spans_into_a_draining_chunk_must_move)
{
    extents_setup((size_t)4 * CHUNK_BYTES);
    size_t size = 250000, count = CHUNK_BYTES / size + 1;
    for (size_t index = 0; index < count; index++)
        make_block(index, size);
    check_and_free(0);

    struct drain_plan plan;
    extents_plan_draining(&plan, extents_space.bytes);
    cr_assert(extents_start_draining(&plan, 2));
    for (size_t index = 1; index < count; index++)
        cr_assert_eq(extent_is_draining(blocks[index].data), index == count - 1);
    check_and_free(count - 1);
    cr_assert(extents_stop_draining(&plan, 2));
    cr_assert_eq(plan.stuck, 0);
    free_all();
}

Test(extents, a_request_with_a_range_fills_a_gap)
{
    extents_setup(CHUNK_BYTES);
    void *gap = extent_alloc(2044, 2044);
    make_block(0, CACHE_LINE);
    extent_free(gap);
    cr_assert_eq(extent_alloc(1024, 4092), gap);
    cr_assert_eq(extent_free(extent_alloc(1024, 4092)), 4092);
    cr_assert_eq(extent_free(gap), 2044);
    free_all();
}
