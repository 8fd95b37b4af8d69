#include <criterion/criterion.h>
#include <string.h>

#include "storage/base/alloc.h"
#include "storage/base/extents.h"
#include "storage/base/random.h"

enum { BLOCKS = 3000, SHORT_CHUNK_BYTES = 128 * 1024 };

static struct block {
    char *data;
    size_t size;
} blocks[BLOCKS];

static void make_block(size_t index, size_t size)
{
    blocks[index] = (struct block){memset(extent_alloc(size, size), (char)index, size), size};
}

/* Each line is looked at, since an overlap or a stray link would be at least one line's start or end. */
static void check_and_free(size_t index)
{
    struct block block = blocks[index];
    for (size_t offset = 0; offset < block.size; offset += CACHE_LINE) {
        if (block.data[offset] != (char)index || block.data[offset + CACHE_LINE - 1] != (char)index)
            cr_assert_fail("block %zu was overwritten", index);
    }
    if (extent_free(block.data) != block.size)
        cr_assert_fail("block %zu changed its size", index);
    blocks[index].data = NULL;
}

static void free_all(void)
{
    for (size_t index = 0; index < BLOCKS; index++) {
        if (blocks[index].data)
            check_and_free(index);
    }
}

static size_t random_size(void)
{
    return CACHE_LINE * (1 + random_below(random_below(50) ? 100 : EXTENT_BYTES_MAX / CACHE_LINE));
}

Test(extents, blocks_never_overlap_and_all_memory_goes_back)
{
    random_seed(1);
    extents_setup((size_t)1024 * CHUNK_BYTES);
    for (int step = 0; step < 10 * BLOCKS; step++) {
        supply_set_chunk_bytes(random_below(16) ? SHORT_CHUNK_BYTES : CHUNK_BYTES);
        size_t index = random_below(BLOCKS);
        if (blocks[index].data)
            check_and_free(index);
        else
            make_block(index, random_size());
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

static void check_draining(size_t chunk_bytes, size_t most_left_bytes)
{
    random_seed(2);
    extents_setup((size_t)1024 * CHUNK_BYTES);
    supply_set_chunk_bytes(chunk_bytes);
    for (size_t index = 0; index < BLOCKS; index++)
        make_block(index, random_size());
    for (size_t index = 0; index < BLOCKS; index++) {
        if (index % 5)
            check_and_free(index);
    }
    cr_assert_gt(extents_usage().free_bytes, (size_t)4 * CHUNK_BYTES);

    struct drain_plan plan;
    cr_assert_not(extents_plan_draining(&plan, 0));
    cr_assert(extents_plan_draining(&plan, extents_space.bytes));
    while (!extents_start_draining(&plan, 1))
        continue;
    for (size_t index = 0; index < BLOCKS; index += 5) {
        if (extent_is_draining(blocks[index].data)) {
            check_and_free(index);
            make_block(index, blocks[index].size);
            cr_assert_not(extent_is_draining(blocks[index].data));
        }
    }
    while (!extents_stop_draining(&plan, 1))
        continue;
    cr_assert_eq(plan.stuck, 0);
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

Test(extents, a_long_chunk_is_not_kept_while_chunks_are_short)
{
    extents_setup((size_t)4 * CHUNK_BYTES);
    make_block(0, CACHE_LINE);
    supply_set_chunk_bytes(SHORT_CHUNK_BYTES);
    free_all();
    cr_assert_eq(extents_usage().chunk_bytes, 0);

    make_block(0, CACHE_LINE);
    free_all();
    cr_assert_eq(extents_usage().chunk_bytes, SHORT_CHUNK_BYTES);
    make_block(0, EXTENT_BYTES_MAX);
    cr_assert_eq(extents_usage().chunk_bytes, EXTENT_BYTES_MAX);
    free_all();
}

Test(extents, long_blocks_fill_the_address_space_and_need_few_marks)
{
    extents_setup(CHUNK_BYTES);
    int64_t balance = mem_thread_balance();
    for (size_t index = 0; index < CHUNK_BYTES / EXTENT_BYTES_MAX; index++)
        make_block(index, EXTENT_BYTES_MAX);
    cr_assert_null(extent_alloc(CACHE_LINE, CACHE_LINE));
    cr_assert_lt(mem_thread_balance() - balance, CHUNK_BYTES / 900);
    free_all();
    cr_assert_eq(mem_thread_balance(), balance);
}

Test(extents, a_request_with_a_range_fills_a_gap)
{
    extents_setup(CHUNK_BYTES);
    void *gap = extent_alloc(2048, 2048);
    make_block(0, CACHE_LINE);
    extent_free(gap);
    cr_assert_eq(extent_alloc(1024, 4096), gap);
    cr_assert_eq(extent_free(extent_alloc(1024, 4096)), 4096);
    cr_assert_eq(extent_free(gap), 2048);
    free_all();
}
