#include "storage/types/block.h"

enum { FILTER_WORDS = 16 };

/* A bit for each name's length and ends spares most of the comparisons. */
static bool has_repeated_name(const struct slice *items, size_t count, size_t step)
{
    uint64_t seen[FILTER_WORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        struct slice name = items[i * step];
        uint64_t sample = name.len;
        if (name.len >= 4)
            sample ^= (uint64_t)load_u32(name.data) << 8 ^ (uint64_t)load_u32(name.data + name.len - 4) << 32;
        for (size_t at = 0; name.len < 4 && at < name.len; at++)
            sample = sample << 8 | (uint8_t)name.data[at];
        size_t bit = sample * UINT64_C(0x9e3779b97f4a7c15) >> 54;
        for (size_t earlier = 0; seen[bit / 64] >> bit % 64 & 1 && earlier < i; earlier++) {
            if (slice_equal(items[earlier * step], name))
                return true;
        }
        seen[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return false;
}

bool block_load(struct entry *entry, const struct slice *items, size_t count, size_t step,
                int64_t count_setting, int64_t len_setting)
{
    if (count == 0 || (int64_t)count > count_setting || count > BLOCK_COUNT_MAX)
        return false;
    size_t bytes = BLOCK_HEADER_BYTES;
    for (size_t i = 0; i < count * step; i++) {
        if ((int64_t)items[i].len > len_setting)
            return false;
        bytes += packed_size(items[i]);
    }
    if (bytes > BLOCK_BYTES_MAX || has_repeated_name(items, count, step))
        return false;

    char *to = entry_resize(entry, bytes) + BLOCK_HEADER_BYTES;
    block_set_header(entry, count);
    for (size_t i = 0; i < count * step; i++)
        to = packed_write(to, items[i]);
    return true;
}
