#include "storage/types/sample.h"

#include "storage/base/alloc.h"
#include "storage/base/random.h"
#include "storage/types/table_prefetch.h"

enum {
    /* Walking past this many items costs about as much as one independent pick. */
    STEPS_PER_PICK = 8,
    /* For more picks than this, listing the places of a packed block is quicker than skipping to each. */
    SKIPPING_PICKS_MAX = 4,
    DRAWS_MAX = 16,
    STACK_PLACES = 128,
    STACK_WORDS = 8,
};

static size_t first_place(const struct sample_source *source)
{
    return source->table ? table_next(source->table, 0).id : source->first;
}

static size_t skip_places(const struct sample_source *source, size_t place, size_t count)
{
    if (!source->table)
        return source->skip ? source->skip(source->entry, place, count) : place + count;
    for (; count > 0; count--)
        place = table_next(source->table, (record_id)place).id;
    return place;
}

size_t sample_one(const struct sample_source *source)
{
    if (!source->table)
        return skip_places(source, source->first, random_below(source->count));
    struct record record = table_random(source->table);
    record_prefetch(record);
    return record.id;
}

/* Makes some of `wanted` independent picks before any is read, so that their cache misses overlap. Returns
 * how many. */
static size_t draw(const struct sample_source *source, size_t wanted, size_t places[DRAWS_MAX])
{
    size_t count = wanted < DRAWS_MAX ? wanted : DRAWS_MAX;
    for (size_t i = 0; i < count; i++)
        places[i] = sample_one(source);
    return count;
}

/* Sets `count` random bits among the first `total`, in as many draws (Floyd's method). */
static void choose_bits(uint64_t *bits, size_t total, size_t count)
{
    for (size_t top = total - count; top < total; top++) {
        size_t bit = random_below(top + 1);
        if (bits[bit / 64] >> bit % 64 & 1)
            bit = top;
        bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

/* Chooses the indexes, then visits their items in one pass. */
static void select_in_order(const struct sample_source *source, size_t count, sample_visitor *visit,
                            void *context)
{
    size_t total = source->count, words = (total + 63) / 64;
    uint64_t on_stack[STACK_WORDS] = {};
    uint64_t *bits = words <= STACK_WORDS ? on_stack : mem_zalloc(words * sizeof *bits);
    bool mark_the_rest = count > total / 2;
    choose_bits(bits, total, mark_the_rest ? total - count : count);

    size_t place = first_place(source), index = 0;
    for (size_t word = 0; count > 0; word++) {
        for (uint64_t chosen = mark_the_rest ? ~bits[word] : bits[word]; chosen && count > 0;
             chosen &= chosen - 1) {
            size_t next_index = word * 64 + (size_t)__builtin_ctzll(chosen);
            place = skip_places(source, place, next_index - index);
            index = next_index;
            count = visit(context, place) ? count - 1 : 0;
        }
    }
    if (bits != on_stack)
        mem_free(bits);
}

/* `seen` is an open-addressed set of places plus one. Returns false if the place was in it. */
static bool remember(size_t *seen, size_t mask, size_t place)
{
    size_t slot = (place * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    for (; seen[slot]; slot = (slot + 1) & mask) {
        if (seen[slot] == place + 1)
            return false;
    }
    seen[slot] = place + 1;
    return true;
}

static void pick_and_skip_repeats(const struct sample_source *source, size_t count, sample_visitor *visit,
                                  void *context)
{
    size_t slots = 4;
    while (slots < 2 * count)
        slots *= 2;
    size_t on_stack[STACK_PLACES];
    size_t *seen = slots <= STACK_PLACES ? on_stack : mem_alloc(slots * sizeof *seen);
    memset(seen, 0, slots * sizeof *seen);

    while (count) {
        size_t places[DRAWS_MAX], drawn = draw(source, count, places);
        for (size_t i = 0; i < drawn && count; i++) {
            if (remember(seen, slots - 1, places[i]))
                count = visit(context, places[i]) ? count - 1 : 0;
        }
    }
    if (seen != on_stack)
        mem_free(seen);
}

void sample_distinct(const struct sample_source *source, size_t count, sample_visitor *visit, void *context)
{
    if (count > source->count)
        count = source->count;
    if (count == 0)
        return;
    if (source->skip || count >= source->count / STEPS_PER_PICK)
        select_in_order(source, count, visit, context);
    else
        pick_and_skip_repeats(source, count, visit, context);
}

void sample_repeating(const struct sample_source *source, size_t count, sample_visitor *visit, void *context)
{
    bool worth_listing = source->skip ? count > SKIPPING_PICKS_MAX : source->table && count > source->count;
    if (!worth_listing) {
        while (count) {
            size_t places[DRAWS_MAX], drawn = draw(source, count, places);
            for (size_t i = 0; i < drawn && count; i++)
                count = visit(context, places[i]) ? count - 1 : 0;
        }
        return;
    }

    size_t on_stack[STACK_PLACES];
    size_t *places = source->count <= STACK_PLACES ? on_stack : mem_alloc(source->count * sizeof *places);
    places[0] = first_place(source);
    for (size_t i = 1; i < source->count; i++)
        places[i] = skip_places(source, places[i - 1], 1);

    while (count && visit(context, places[random_below(source->count)]))
        count--;
    if (places != on_stack)
        mem_free(places);
}
