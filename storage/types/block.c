#include "storage/types/block.h"

#include "storage/types/name_index.h"

enum { FILTER_BITS = 10 };

/* A bit for each name's print spares most of the comparisons. */
static bool has_repeated_name(const struct slice *items, size_t count, size_t step)
{
    uint64_t seen[(1 << FILTER_BITS) / 64] = {};
    for (size_t i = 0; i < count; i++) {
        struct slice name = items[i * step];
        size_t bit = name_print(name, FILTER_BITS);
        for (size_t earlier = 0; seen[bit / 64] >> bit % 64 & 1 && earlier < i; earlier++) {
            if (slice_equal(items[earlier * step], name))
                return true;
        }
        seen[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return false;
}

unsigned block_admit_all(const struct slice *items, size_t count, size_t step, int64_t count_setting,
                         int64_t len_setting)
{
    if ((int64_t)count > count_setting || count > BLOCK_COUNT_MAX)
        return 0;
    size_t bytes = 0;
    bool has_long_item = false;
    for (size_t i = 0; i < count * step; i++) {
        has_long_item |= (int64_t)items[i].len > len_setting;
        bytes += items[i].len;
    }
    bool fits = has_long_item ? block_may_be_oversized(count, bytes) : bytes <= BLOCK_BYTES_MAX;
    if (!fits || has_repeated_name(items, count, step))
        return 0;
    return (unsigned)count | (has_long_item ? BLOCK_OVERSIZED : 0);
}
