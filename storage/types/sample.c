#include "storage/types/sample.h"

#include "storage/base/alloc.h"
#include "storage/base/random.h"

enum {
    /* Walking past this many items costs about as much as one independent pick. */
    STEPS_PER_PICK = 8,
    STACK_PLACES = 128,
};

static size_t first_place(const struct sample_source *source)
{
    return source->table ? table_next(source->table, 0).id : source->first;
}

static size_t next_place(const struct sample_source *source, size_t place)
{
    if (source->table)
        return table_next(source->table, (record_id)place).id;
    return source->next ? source->next(source->entry, place) : place + 1;
}

size_t sample_one(const struct sample_source *source)
{
    if (source->table)
        return table_random(source->table).id;

    size_t index = random_below(source->count);
    if (!source->next)
        return index;
    size_t place = source->first;
    while (index--)
        place = source->next(source->entry, place);
    return place;
}

/* One pass that takes each item with the chance "still wanted / still to come". */
static void select_in_order(const struct sample_source *source, size_t count, sample_visitor *visit,
                            void *context)
{
    size_t place = first_place(source);
    for (size_t left = source->count;; left--) {
        if (count >= left || random_below(left) < count) {
            if (!visit(context, place) || --count == 0 || left == 1)
                return;
        }
        place = next_place(source, place);
    }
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
        size_t place = sample_one(source);
        if (remember(seen, slots - 1, place))
            count = visit(context, place) ? count - 1 : 0;
    }
    if (seen != on_stack)
        mem_free(seen);
}

void sample_distinct(const struct sample_source *source, size_t count, sample_visitor *visit, void *context)
{
    if (count == 0)
        return;
    if (source->next || count >= source->count / STEPS_PER_PICK)
        select_in_order(source, count, visit, context);
    else
        pick_and_skip_repeats(source, count, visit, context);
}

void sample_repeating(const struct sample_source *source, size_t count, sample_visitor *visit, void *context)
{
    bool worth_listing = source->next ? count > 1 : source->table && count > source->count;
    if (!worth_listing) {
        while (count && visit(context, sample_one(source)))
            count--;
        return;
    }

    size_t on_stack[STACK_PLACES];
    size_t *places = source->count <= STACK_PLACES ? on_stack : mem_alloc(source->count * sizeof *places);
    places[0] = first_place(source);
    for (size_t i = 1; i < source->count; i++)
        places[i] = next_place(source, places[i - 1]);

    while (count && visit(context, places[random_below(source->count)]))
        count--;
    if (places != on_stack)
        mem_free(places);
}
