/* Glob patterns: the usual cases against fnmatch(), and Redis's own rules by example. */
#include "storage/base/check.h"
#include "storage/base/glob.h"
#include "storage/base/random.h"

#include <criterion/criterion.h>
#include <fnmatch.h>

static void join_random(char *to, const char *const *parts, size_t part_count, uint64_t most)
{
    for (uint64_t left = 1 + random_below(most); left > 0; left--)
        to = slice_copy(to, slice_of(parts[random_below(part_count)]));
    *to = '\0';
}

Test(glob, agrees_with_fnmatch_on_well_formed_patterns)
{
    static const char *const items[] = {"*", "*", "?", "a", "b", "[ab]", "[^a]", "[b-c]", "\\*"};
    static const char *const letters[] = {"a", "a", "b", "c", "*"};
    random_seed(1);
    for (int round = 0; round < 5000; round++) {
        char pattern[64], text[16];
        join_random(pattern, items, COUNT_OF(items), 6);
        join_random(text, letters, COUNT_OF(letters), 7);
        cr_assert_eq(glob_match(slice_of(pattern), slice_of(text)), fnmatch(pattern, text, 0) == 0,
                     "%s on %s", pattern, text);
    }
}

Test(glob, follows_redis_on_odd_patterns)
{
    cr_assert(glob_match(SLICE("[c-a]"), SLICE("b")));
    cr_assert(glob_match(SLICE("x[ab"), SLICE("xb")));
    cr_assert(glob_match(SLICE("[\\]]"), SLICE("]")));
    cr_assert(glob_match(SLICE("[^]"), SLICE("x")));
    cr_assert(glob_match(SLICE("x\\"), SLICE("x\\")));
    cr_assert(glob_match(SLICE("a?b"), SLICE("a\0b")));
    cr_assert(glob_match_nocase(SLICE("[A-C]X*"), SLICE("bxy")));
    cr_assert_not(glob_match(SLICE("[A-C]X*"), SLICE("bxy")));
    cr_assert_not(glob_match(SLICE("[]"), SLICE("x")));
    cr_assert_not(glob_match(SLICE("*"), SLICE("")));
}
