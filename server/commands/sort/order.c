#include "server/commands/sort/order.h"

#include "storage/base/alloc.h"

uint64_t sort_rank_of_text(struct slice text)
{
    uint64_t rank = 0;
    for (size_t i = 0; i < sizeof rank; i++)
        rank = rank << 8 | (i < text.len ? (uint8_t)text.data[i] : 0);
    return rank;
}

static int compare_rows(const struct sort_row *a, const struct sort_row *b, struct sort_rules rules)
{
    int order = a->text.data && b->text.data ? slice_compare(a->text, b->text)
                                             : (a->text.data != nullptr) - (b->text.data != nullptr);
    return order == 0 && rules.ties_by_element ? slice_compare(a->element, b->element) : order;
}

static bool goes_before(const struct sort_key *a, const struct sort_key *b, struct sort_rules rules)
{
    if (a->rank != b->rank)
        return (a->rank < b->rank) != rules.descending;
    int order = compare_rows(a->row, b->row, rules);
    return rules.descending ? order > 0 : order < 0;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct run {
    const struct sort_key *next;
    const struct sort_key *end;
};

static void merge(struct sort_key *to, struct run left, struct run right, size_t wanted,
                  struct sort_rules rules)
{
    for (; wanted > 0 && left.next < left.end && right.next < right.end; wanted--) {
        bool from_right = goes_before(right.next, left.next, rules);
        *to++ = *(from_right ? right.next : left.next);
        right.next += from_right;
        left.next += !from_right;
    }
    struct run rest = left.next < left.end ? left : right;
    for (; wanted > 0 && rest.next < rest.end; wanted--)
        *to++ = *rest.next++;
}

/* A merge sort in which no run is carried past `wanted` keys, so that a LIMIT saves most of the work. */
void sort_keys(struct sort_key *keys, size_t count, size_t wanted, struct sort_rules rules)
{
    struct sort_key *scratch = mem_alloc(count * sizeof *keys);
    struct sort_key *from = keys, *to = scratch;
    for (size_t width = 1; width < count; width *= 2) {
        size_t kept = smaller(width, wanted);
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = smaller(start + width, count);
            struct run left = {from + start, from + smaller(start + kept, count)};
            struct run right = {from + middle, from + smaller(middle + kept, count)};
            merge(to + start, left, right, wanted, rules);
        }
        struct sort_key *merged = to;
        to = from;
        from = merged;
    }
    if (from != keys)
        memcpy(keys, from, wanted * sizeof *keys);
    mem_free(scratch);
}
