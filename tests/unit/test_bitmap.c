/* The bulk bit functions against loops over single bits, at every alignment. */
#include "storage/base/random.h"
#include "storage/types/bitmap.h"

#include <criterion/criterion.h>

enum { BYTES = 4300, SOURCES = 4 };

/* Random bytes, or equal ones with a few bits flipped. */
static struct slice random_bytes(char *to, size_t len)
{
    uint64_t kind = random_below(3);
    for (size_t i = 0; i < len; i++)
        to[i] = (char)(kind == 2 ? random_next() : kind * 0xff);
    for (int flips = 0; flips < 2 && len > 0; flips++)
        bitmap_flip(to, random_below(len * 8));
    return (struct slice){to, len};
}

Test(bitmap, counts_and_finds_within_any_range)
{
    random_seed(1);
    for (int round = 0; round < 500; round++) {
        char data[BYTES];
        struct slice bytes = random_bytes(data, BYTES);
        uint64_t first = random_below(BYTES * 8), reach = BYTES * 8 - first;
        uint64_t last = first + random_below(round % 4 == 0 && reach > 20 ? 20 : reach);

        uint64_t ones = 0;
        int64_t earliest[2] = {-1, -1};
        for (int64_t bit = (int64_t)last; bit >= (int64_t)first; bit--) {
            ones += bitmap_get(bytes, (uint64_t)bit);
            earliest[bitmap_get(bytes, (uint64_t)bit)] = bit;
        }
        cr_assert_eq(bitmap_count(data, first, last), ones);
        cr_assert_eq(bitmap_find(data, first, last, false), earliest[0]);
        cr_assert_eq(bitmap_find(data, first, last, true), earliest[1]);
    }
}

static bool combined_bit(enum bitmap_op op, const struct slice *sources, size_t count, uint64_t bit)
{
    bool first = bitmap_get(sources[0], bit);
    size_t others = 0;
    for (size_t i = 1; i < count; i++)
        others += bitmap_get(sources[i], bit);
    const bool results[] = {
        [BITMAP_AND] = first + others == count, [BITMAP_OR] = first || others,
        [BITMAP_XOR] = (first + others) % 2,    [BITMAP_NOT] = !first,
        [BITMAP_DIFF] = first && !others,       [BITMAP_DIFF1] = !first && others,
        [BITMAP_ANDOR] = first && others,       [BITMAP_ONE] = first + others == 1,
    };
    return results[op];
}

Test(bitmap, combines_sources_of_unequal_length)
{
    random_seed(2);
    for (int round = 0; round < 160; round++) {
        enum bitmap_op op = round % (BITMAP_ONE + 1);
        size_t count = op == BITMAP_NOT ? 1 : 2 + random_below(SOURCES - 1), len = 0;
        char data[SOURCES][BYTES], result[BYTES];
        struct slice sources[SOURCES];
        for (size_t i = 0; i < count; i++) {
            sources[i] = random_bytes(data[i], random_below(round % 3 ? BYTES : 5));
            len = sources[i].len > len ? sources[i].len : len;
        }
        struct slice used_up[SOURCES];
        memcpy(used_up, sources, count * sizeof *sources);
        bitmap_combine(op, result, len, used_up, count);
        size_t wrong = 0;
        for (uint64_t bit = 0; bit < len * 8; bit++)
            wrong += bitmap_get((struct slice){result, len}, bit) != combined_bit(op, sources, count, bit);
        cr_assert_eq(wrong, 0, "operator %d", op);
    }
}

Test(bitmap, a_field_changes_only_its_own_bits)
{
    random_seed(3);
    for (unsigned width = 1; width <= 64; width++) {
        for (uint64_t first = 0; first < 9; first++) {
            char data[10], expected[10];
            struct slice bytes = random_bytes(data, sizeof data);
            memcpy(expected, data, sizeof data);
            uint64_t value = random_next();
            for (unsigned i = 0; i < width; i++) {
                if (bitmap_get(bytes, first + i) != (value >> (width - 1 - i) & 1))
                    bitmap_flip(expected, first + i);
            }
            bitmap_write_field(data, first, width, value);
            cr_assert_arr_eq(data, expected, sizeof data);
            cr_assert_eq(bitmap_read_field(bytes, first, width), value << (64 - width) >> (64 - width));
        }
    }
}
