#include <criterion/criterion.h>

#include "storage/base/alloc.h"
#include "storage/base/blob.h"

static struct blob *stored(size_t len)
{
    struct blob *blob = blob_new_movable(len);
    for (size_t i = 0; i < len; i++)
        blob->data[i] = (char)(i % 251);
    return blob;
}

static void check_start(const struct blob *blob, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        if (blob->data[i] != (char)(i % 251))
            cr_assert_fail("byte %zu of %zu differs", i, len);
    }
}

Test(blob, resizing_keeps_the_bytes_and_leaves_other_holders_alone)
{
    static const size_t lengths[] = {0, 1, 3000, 32767, 32768, 65536, 100000};
    for (size_t pair = 0; pair < 2 * COUNT_OF(lengths) * COUNT_OF(lengths); pair++) {
        size_t from = lengths[pair / 2 % COUNT_OF(lengths)], to = lengths[pair / 2 / COUNT_OF(lengths)];
        struct blob *blob = stored(from), *other = pair % 2 ? blob_retain(blob) : nullptr;
        cr_assert_eq(blob_len(blob), from);
        blob = blob_resize(blob, to);
        cr_assert(blob_len(blob) == to && blob_has_one_holder(blob));
        check_start(blob, from < to ? from : to);
        memset(blob->data, 0, to);
        blob_release(blob);
        if (other) {
            cr_assert(blob_len(other) == from && blob_has_one_holder(other));
            check_start(other, from);
            blob_release(other);
        }
    }
}

Test(blob, more_holders_than_a_compact_blob_can_count_get_copies)
{
    enum { HOLDERS = 70000, LEN = 9 };
    static struct blob *held[HOLDERS];
    int64_t balance = mem_thread_balance();
    struct blob *blob = stored(LEN);
    for (size_t i = 0; i < HOLDERS; i++)
        held[i] = blob_retain(blob);
    cr_assert(held[0] == blob && held[HOLDERS - 1] != blob);
    for (size_t i = HOLDERS; i-- > 0;) {
        if (blob_has_one_holder(blob) || blob_len(held[i]) != LEN)
            cr_assert_fail("holder %zu is not counted", i);
        check_start(held[i], LEN);
        blob_release(held[i]);
    }
    cr_assert(blob_has_one_holder(blob));
    blob_release(blob);
    cr_assert_eq(mem_thread_balance(), balance);
}
