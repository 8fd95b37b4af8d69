/* Sets against an array of flags, through every change of form. */
#include "storage/base/random.h"
#include "storage/types/intset.h"
#include "storage/types/limits.h"
#include "storage/types/set.h"
#include "storage/value.h"

#include <criterion/criterion.h>
#include <stdio.h>

enum { UNIVERSE = 300, NAME_MAX_BYTES = 100 };

static void setup(void)
{
    random_seed(1);
    type_limits.set_max_intset_entries = 64;
    type_limits.set_max_listpack_entries = 40;
    type_limits.set_max_listpack_value = 32;
}

static void teardown(void)
{
    while (reclaim_step())
        continue;
}

TestSuite(set, .init = setup, .fini = teardown);

/* Numbers below `first_word` are integers of all widths; the rest are words, a few of them long. */
static struct slice member_for(unsigned number, unsigned first_word, char text[NAME_MAX_BYTES])
{
    if (number < first_word)
        return (struct slice){
            text, int_format(text, ((int64_t)number - 8) * (INT64_C(1) << number % 5 * 12) * 2 + number % 2)};
    return (struct slice){text,
                          (size_t)snprintf(text, NAME_MAX_BYTES, "w%0*u", number % 17 ? 1 : 50, number)};
}

Test(set, follows_a_model_through_its_forms)
{
    bool forms_seen[3] = {};
    for (unsigned round = 0; round < 60; round++) {
        unsigned variety = 4 + (unsigned)random_below(round % 2 ? 40 : UNIVERSE - 4);
        unsigned first_word = round % 3 ? variety - 2 : (unsigned)random_below(variety);
        bool model[UNIVERSE] = {};
        size_t count = 0;
        struct entry set;
        entry_init_detached(&set, TYPE_SET);

        for (int step = 0; step < 400; step++) {
            char text[NAME_MAX_BYTES];
            unsigned number = (unsigned)random_below(variety);
            struct slice member = member_for(number, first_word, text);
            bool adding = random_below(3);
            CHECK(set_contains(&set, member) == model[number]);
            CHECK((adding ? set_add(&set, member) : set_remove(&set, member)) == (model[number] != adding));
            count += (size_t)(adding - model[number]);
            model[number] = adding;
            CHECK(set_count(&set) == count);
            forms_seen[entry_form(&set)] = true;
        }

        struct entry copy;
        entry_init_copy(&copy, &set);
        struct set_group group;
        for (set_group_start(&group); set_next_group(&set, &group); count -= group.count)
            cr_assert_eq(set_remove_group(&copy, &group, set_group_all(&group)), set_group_all(&group));
        cr_assert(count == 0 && set_count(&copy) == 0);
        entry_discard(&copy);
        entry_discard(&set);
    }
    cr_assert(forms_seen[SET_INTEGERS] && forms_seen[SET_PACKED] && forms_seen[SET_TABLE]);
}

static size_t count_marked(const bool *model)
{
    size_t count = 0;
    for (size_t i = 0; i < UNIVERSE; i++)
        count += model[i];
    return count;
}

/* Adds or removes some members of a random group, in which repeats are likely. */
static void change_a_group(struct entry *set, bool *model, unsigned variety, unsigned first_word)
{
    char texts[SET_GROUP_MAX][NAME_MAX_BYTES];
    struct slice members[SET_GROUP_MAX];
    unsigned numbers[SET_GROUP_MAX];
    size_t count = 1 + random_below(random_below(2) ? 4 : SET_GROUP_MAX);
    name_mask present = 0;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = (unsigned)random_below(variety);
        members[i] = member_for(numbers[i], first_word, texts[i]);
        present |= (name_mask)model[numbers[i]] << i;
    }
    struct set_group group;
    set_group_fill(&group, members, count);
    name_mask mask = set_group_all(&group) & (random_below(2) ? (name_mask)random_next() : UINT32_MAX);
    CHECK(set_contains_group(set, &group, mask) == (present & mask));

    bool adding = random_below(2);
    name_mask changed = 0;
    for (name_mask left = mask; left;) {
        unsigned i = name_mask_take(&left);
        changed |= (name_mask)(model[numbers[i]] != adding) << i;
        model[numbers[i]] = adding;
    }
    CHECK((adding ? set_add_group(set, &group, mask) : set_remove_group(set, &group, mask)) == changed);
    CHECK(set_count(set) == count_marked(model));
}

Test(set, groups_follow_a_model_through_its_forms)
{
    bool forms_seen[3] = {};
    for (unsigned round = 0; round < 90; round++) {
        unsigned variety = 4 + (unsigned)random_below(round % 2 ? 50 : UNIVERSE - 4);
        unsigned first_word = round % 3 ? variety : (unsigned)random_below(variety);
        if (round % 9 == 3) { /* No long words, so that the set stays packed. */
            variety = 16;
            first_word = 3;
        }
        bool model[UNIVERSE] = {};
        struct entry set;
        entry_init_detached(&set, TYPE_SET);
        for (int step = 0; step < 60; step++) {
            change_a_group(&set, model, variety, first_word);
            forms_seen[entry_form(&set)] = true;
        }
        entry_discard(&set);
    }
    cr_assert(forms_seen[SET_INTEGERS] && forms_seen[SET_PACKED] && forms_seen[SET_TABLE]);
}

/* A third of the values are in the set's range. The others match its members in their low bits. */
static size_t values_around(int64_t scale, size_t most_step, int64_t *values)
{
    size_t count = 0;
    for (int64_t wrap = -1; wrap <= 1; wrap++) {
        for (int64_t i = -50; i < 50; i += 1 + (int64_t)random_below(most_step))
            values[count++] = i * scale + wrap * (INT64_C(1) << 48);
    }
    return count;
}

static void check_filter(const struct entry *set, const int64_t *values, size_t count, bool present)
{
    int64_t filtered[UNIVERSE];
    memcpy(filtered, values, count * sizeof *values);
    size_t kept = intset_filter(set, filtered, count, present), expected = 0;
    for (size_t i = 0; i < count; i++) {
        if (intset_contains(set, values[i]) == present)
            CHECK(expected < kept && filtered[expected++] == values[i]);
    }
    cr_assert_eq(kept, expected);
}

Test(set, integer_algebra_agrees_with_single_lookups)
{
    const int64_t scales[] = {1, 1 << 16, INT64_C(1) << 32};
    for (size_t round = 0; round < 90; round++) {
        struct entry set;
        entry_init_detached(&set, TYPE_SET);
        for (size_t i = random_below(round % 2 ? 100 : 600); i > 0; i--)
            intset_add(&set, ((int64_t)random_below(400) - 200) * scales[round % 3]);

        int64_t values[UNIVERSE], merged[UNIVERSE + 400], expected[UNIVERSE + 400];
        size_t count = values_around(scales[round % 3], round % 4 ? 3 : 100, values);
        check_filter(&set, values, count, true);
        check_filter(&set, values, count, false);

        memcpy(merged, values, count * sizeof *values);
        size_t merged_count = intset_merge(&set, merged, count);
        for (size_t i = 0; i < count; i++)
            intset_add(&set, values[i]);
        cr_assert_eq(merged_count, intset_unpack(&set, expected));
        cr_assert_arr_eq(merged, expected, merged_count * sizeof *merged);
        entry_discard(&set);
    }
}

static bool tally(void *counts, size_t place)
{
    ((unsigned *)counts)[place]++;
    return true;
}

Test(set, distinct_picks_are_even)
{
    enum { ITEMS = 64, ROUNDS = 4000 };
    struct sample_source source = {.count = ITEMS};
    const size_t few_and_many[] = {4, 20, 50};
    for (size_t i = 0; i < COUNT_OF(few_and_many); i++) {
        unsigned counts[ITEMS] = {};
        for (int round = 0; round < ROUNDS; round++)
            sample_distinct(&source, few_and_many[i], tally, counts);
        size_t mean = ROUNDS * few_and_many[i] / ITEMS;
        for (size_t place = 0; place < ITEMS; place++)
            cr_assert(counts[place] > mean * 3 / 4 && counts[place] < mean * 5 / 4);
    }
}
