/* Redis sorts a whole result stably, but a part of one with Bentley and McIlroy's quicksort. Members often
 * share a position, and only the same pivots and exchanges pick the same ones for COUNT. */
#include "server/commands/geo/matches.h"

#include <stdlib.h>

enum { QUICKSORT_MIN = 7, NINTHER_ABOVE = 40, DEPTH_MAX = 64 };

static int compare_matches(const void *a, const void *b)
{
    const struct geo_match *first = a, *second = b;
    if (first->sort_key != second->sort_key)
        return first->sort_key < second->sort_key ? -1 : 1;
    return first->sequence < second->sequence ? -1 : 1;
}

static void exchange(struct geo_match *a, struct geo_match *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct geo_match held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

static struct geo_match *median(struct geo_match *a, struct geo_match *b, struct geo_match *c)
{
    bool ends_rise = a->sort_key < c->sort_key;
    if (a->sort_key < b->sort_key) {
        if (b->sort_key < c->sort_key)
            return b;
        return ends_rise ? c : a;
    }
    if (b->sort_key > c->sort_key)
        return b;
    return ends_rise ? a : c;
}

static struct geo_match *choose_pivot(struct geo_match *first, size_t count)
{
    struct geo_match *middle = first + count / 2, *last = first + count - 1;
    if (count == QUICKSORT_MIN)
        return middle;
    if (count <= NINTHER_ABOVE)
        return median(first, middle, last);
    size_t gap = count / 8;
    return median(median(first, first + gap, first + 2 * gap), median(middle - gap, middle, middle + gap),
                  median(last - 2 * gap, last - gap, last));
}

/* Leaves | lower | equal | higher |. Those equal to the pivot gather at both ends first. */
static void partition(struct geo_match *items, size_t count, size_t *lower, size_t *higher)
{
    exchange(items, choose_pivot(items, count), 1);
    double pivot = items[0].sort_key;
    size_t equal_left = 1, equal_right = 0, left = 1, right = count - 1;
    for (;;) {
        for (; left <= right && items[left].sort_key <= pivot; left++) {
            if (items[left].sort_key == pivot)
                exchange(&items[equal_left++], &items[left], 1);
        }
        for (; left <= right && items[right].sort_key >= pivot; right--) {
            if (items[right].sort_key == pivot)
                exchange(&items[count - ++equal_right], &items[right], 1);
        }
        if (left > right)
            break;
        exchange(&items[left++], &items[right--], 1);
    }

    *lower = left - equal_left;
    *higher = count - left - equal_right;
    size_t moved = equal_left < *lower ? equal_left : *lower;
    exchange(items, items + left - moved, moved);
    moved = equal_right < *higher ? equal_right : *higher;
    exchange(items + left, items + count - moved, moved);
}

static void sort_front(struct geo_match *items, size_t count, size_t wanted, int depth)
{
    /* Only input built to defeat the pivots gets this deep. */
    if (depth == DEPTH_MAX) {
        qsort(items, count, sizeof *items, compare_matches);
        return;
    }
    if (count < QUICKSORT_MIN) {
        for (size_t i = 1; i < count; i++) {
            for (size_t at = i; at > 0 && items[at - 1].sort_key > items[at].sort_key; at--)
                exchange(&items[at - 1], &items[at], 1);
        }
        return;
    }
    size_t lower, higher;
    partition(items, count, &lower, &higher);
    sort_front(items, lower, wanted, depth + 1);
    size_t settled = count - higher;
    if (settled < wanted)
        sort_front(items + settled, higher, wanted - settled, depth + 1);
}

static void restore_sequence_of_ties(struct geo_match *matches, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && matches[end].sort_key == matches[first].sort_key;)
            end++;
        if (end - first > 1)
            qsort(matches + first, end - first, sizeof *matches, compare_matches);
    }
}

void geo_matches_sort(struct geo_match *matches, size_t count, size_t wanted)
{
    sort_front(matches, count, wanted, 0);
    if (wanted >= count)
        restore_sequence_of_ties(matches, count);
}
