/* Hashes against an array of values and deadlines, through every change of form. */
#include "storage/base/random.h"
#include "storage/types/hash_packed.h"
#include "storage/types/limits.h"
#include "storage/value.h"

#include <criterion/criterion.h>

enum { UNIVERSE = 200, VALUE_MAX_BYTES = 3000, DEADLINES = 1000, NAME_MAX_BYTES = 80 };

/* Half of the deadlines lie before this time, where a small hash stores them in their long form. */
static constexpr int64_t MIDDLE_MS = PACKED_EPOCH_MS;

/* A value is `len` copies of `byte`. */
struct model_field {
    bool present;
    char byte;
    size_t len;
    int64_t deadline_ms;
};

static void setup(void)
{
    random_seed(2);
    type_limits.hash_max_listpack_entries = 60;
    type_limits.hash_max_listpack_value = 300;
}

static void teardown(void)
{
    while (reclaim_step())
        continue;
}

TestSuite(hash, .init = setup, .fini = teardown);

/* The first byte is the number. Long names differ in nothing else. */
static struct slice name_for(size_t number, char text[NAME_MAX_BYTES])
{
    static const size_t lengths[] = {1, 4, 7, 12, 63, 64, NAME_MAX_BYTES};
    memset(text, 'n', NAME_MAX_BYTES);
    text[0] = (char)number;
    return (struct slice){text, lengths[number % COUNT_OF(lengths)]};
}

static int64_t random_deadline(void)
{
    if (random_below(20) == 0)
        return HASH_DEADLINE_MAX >> random_below(8);
    return MIDDLE_MS - DEADLINES / 2 + (int64_t)random_below(DEADLINES);
}

static void change_at_random(struct entry *hash, struct slice name, struct model_field *field, bool timed)
{
    char bytes[VALUE_MAX_BYTES];
    struct slice value = {bytes, random_below(random_below(400) ? 270 : sizeof bytes)};
    char byte = (char)random_next();
    memset(bytes, byte, value.len);
    int64_t deadline_ms = timed && random_below(4) ? random_deadline() : NO_DEADLINE;

    uint64_t choice = random_below(5);
    if (timed && choice == 0)
        hash_allow_deadlines(hash);
    struct hash_item item;
    CHECK(hash_find(hash, name, &item) == field->present);

    if (choice == 1) {
        CHECK(hash_put(hash, name, value) != field->present);
        *field = (struct model_field){true, byte, value.len, NO_DEADLINE};
    } else if (!field->present) {
        hash_add(hash, name, value, deadline_ms);
        *field = (struct model_field){true, byte, value.len, deadline_ms};
    } else if (timed && choice == 0) {
        hash_set_deadline(hash, &item, deadline_ms);
        field->deadline_ms = deadline_ms;
    } else if (choice == 2) {
        hash_remove(hash, &item);
        field->present = false;
    } else {
        hash_set_value(hash, &item, value);
        *field = (struct model_field){true, byte, value.len, field->deadline_ms};
    }
}

static void check_contents(const struct entry *hash, const struct model_field *model)
{
    size_t count = 0, due = 0;
    for (size_t i = 0; i < UNIVERSE; i++) {
        count += model[i].present;
        due += model[i].present && model[i].deadline_ms < MIDDLE_MS;
    }
    cr_assert_eq(hash_count(hash), count);
    cr_assert_eq(hash_count_due(hash, MIDDLE_MS), due);

    for (struct hash_item item = {}; hash_next(hash, &item); count--) {
        const struct model_field *field = &model[(uint8_t)item.field.data[0]];
        CHECK(field->present && field->len == item.value.len && field->deadline_ms == item.deadline_ms);
        for (size_t i = 0; i < item.value.len; i++)
            CHECK(item.value.data[i] == field->byte);
    }
    cr_assert_eq(count, 0);
}

static void check_a_group(const struct entry *hash, const struct model_field *model, size_t variety)
{
    char texts[NAME_INDEX_MAX][NAME_MAX_BYTES];
    struct slice names[NAME_INDEX_MAX];
    struct hash_item items[NAME_INDEX_MAX];
    size_t count = 1 + random_below(NAME_INDEX_MAX);
    for (size_t i = 0; i < count; i++)
        names[i] = name_for(random_below(variety), texts[i]);

    name_mask found = hash_find_group(hash, names, count, items);
    for (size_t i = 0; i < count; i++) {
        const struct model_field *field = &model[(uint8_t)texts[i][0]];
        CHECK((found >> i & 1) == field->present);
        CHECK(!field->present || (slice_equal(items[i].field, names[i]) && items[i].value.len == field->len));
    }
}

static void check_expiry_order(struct entry *hash)
{
    size_t timed = hash_count_due(hash, NO_DEADLINE);
    int64_t previous_ms = 0;
    for (struct hash_item item; hash_earliest(hash, &item); timed--) {
        CHECK(item.deadline_ms >= previous_ms && item.deadline_ms == hash_next_deadline(hash));
        previous_ms = item.deadline_ms;
        hash_remove(hash, &item);
    }
    cr_assert_eq(timed, 0);
}

Test(hash, follows_a_model_through_its_forms)
{
    bool forms_seen[3] = {};
    for (unsigned round = 0; round < 40; round++) {
        size_t variety = 1 + random_below(round % 2 ? 60 : UNIVERSE);
        struct model_field model[UNIVERSE] = {};
        struct entry hash;
        entry_init_detached(&hash, TYPE_HASH);
        for (unsigned step = 0; step < 600; step++) {
            size_t number = random_below(variety);
            char text[NAME_MAX_BYTES];
            change_at_random(&hash, name_for(number, text), &model[number], step > 8 * round);
            forms_seen[entry_form(&hash)] = true;
            if (step % 50 == 0) {
                check_contents(&hash, model);
                check_a_group(&hash, model, variety);
            }
        }

        struct entry copy;
        entry_init_copy(&copy, &hash);
        check_expiry_order(&hash);
        check_contents(&copy, model);
        check_expiry_order(&copy);
        entry_discard(&copy);
        entry_discard(&hash);
    }
    cr_assert(forms_seen[HASH_PACKED] && forms_seen[HASH_TIMED] && forms_seen[HASH_TABLE]);
}
