#include "storage/types/intset.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A search for one value costs about as much as passing this many members. */
enum { MEMBERS_PER_SEARCH = 32 };

/* The payload, taken apart so that a loop that writes memory need not read it again. */
struct view {
    char *integers;
    size_t width;
    size_t count;
};

static struct view view_of(const struct entry *set)
{
    return (struct view){set->payload + INTSET_HEADER_BYTES, intset_width(set), intset_count(set)};
}

static inline int64_t member_at(struct view view, size_t index)
{
    return intset_load(view.integers, view.width, index);
}

static size_t width_for(int64_t value)
{
    if (value == (int16_t)value)
        return sizeof(int16_t);
    return value == (int32_t)value ? sizeof(int32_t) : sizeof(int64_t);
}

static void store(char *integers, size_t width, size_t index, int64_t value)
{
    char *to = integers + index * width;
    if (width == sizeof(int16_t))
        memcpy(to, &(int16_t){(int16_t)value}, sizeof(int16_t));
    else if (width == sizeof(int32_t))
        memcpy(to, &(int32_t){(int32_t)value}, sizeof(int32_t));
    else
        memcpy(to, &value, sizeof value);
}

/* Sets *index to where the value is or belongs. The halving has no branch to mispredict. */
static inline bool search(struct view view, int64_t value, size_t *index)
{
    *index = 0;
    if (view.count == 0)
        return false;

    size_t low = 0;
    for (size_t span = view.count; span > 1; span -= span / 2)
        low += member_at(view, low + span / 2) <= value ? span / 2 : 0;
    int64_t nearest = member_at(view, low);
    *index = low + (nearest < value);
    return nearest == value;
}

bool intset_contains(const struct entry *set, int64_t value)
{
    size_t index;
    return search(view_of(set), value, &index);
}

/* Makes room at the end for `count` ascending values, and widens the members if those need it. The view's
 * count is still the old one. */
static struct view make_room(struct entry *set, const int64_t *values, size_t count)
{
    struct view view = view_of(set);
    size_t old_width = view.width;
    if (width_for(values[0]) > view.width)
        view.width = width_for(values[0]);
    if (width_for(values[count - 1]) > view.width)
        view.width = width_for(values[count - 1]);

    char *payload = entry_resize(set, INTSET_HEADER_BYTES + (view.count + count) * view.width);
    payload[0] = (char)view.width;
    view.integers = payload + INTSET_HEADER_BYTES;
    if (view.width != old_width) {
        for (size_t i = view.count; i-- > 0;)
            store(view.integers, view.width, i, intset_load(view.integers, old_width, i));
    }
    return view;
}

static void move_members(struct view view, size_t to, size_t from, size_t count)
{
    if (count)
        memmove(view.integers + to * view.width, view.integers + from * view.width, count * view.width);
}

bool intset_add(struct entry *set, int64_t value)
{
    size_t index;
    if (search(view_of(set), value, &index))
        return false;
    struct view view = make_room(set, &value, 1);
    move_members(view, index + 1, index, view.count - index);
    store(view.integers, view.width, index, value);
    return true;
}

bool intset_remove(struct entry *set, int64_t value)
{
    struct view view = view_of(set);
    size_t index;
    if (!search(view, value, &index))
        return false;
    entry_splice(set, INTSET_HEADER_BYTES + index * view.width, view.width, 0);
    return true;
}

/* From the highest value down, so that each member moves once. */
void intset_insert(struct entry *set, const int64_t *values, size_t count)
{
    struct view unmoved = make_room(set, values, count);
    for (size_t left = count; left > 0; left--) {
        size_t index;
        search(unmoved, values[left - 1], &index);
        move_members(unmoved, index + left, index, unmoved.count - index);
        store(unmoved.integers, unmoved.width, index + left - 1, values[left - 1]);
        unmoved.count = index;
    }
}

/* The holes gather into one gap, which moves up to each next member that goes. */
void intset_erase(struct entry *set, const int64_t *values, size_t count)
{
    struct view view = view_of(set);
    size_t gap_end = 0;
    for (size_t gap = 0; gap < count; gap++) {
        struct view rest = {view.integers + gap_end * view.width, view.width, view.count - gap_end};
        size_t between;
        search(rest, values[gap], &between);
        if (gap > 0)
            move_members(view, gap_end - gap, gap_end, between);
        gap_end += between + 1;
    }
    entry_splice(set, INTSET_HEADER_BYTES + (gap_end - count) * view.width, count * view.width, 0);
}

size_t intset_unpack(const struct entry *set, int64_t *values)
{
    struct view view = view_of(set);
    for (size_t i = 0; i < view.count; i++)
        values[i] = member_at(view, i);
    return view.count;
}

/* A filter under way: values before `read` have been sought, and the first `kept` are those that stay.
 * The set's members before `passed` are below every value that is left. */
struct progress {
    size_t read;
    size_t kept;
    size_t passed;
};

#ifdef __x86_64__
/* Skips whole vectors of members that are too low, then compares a value with a whole vector at once.
 * It stops where less than a vector is left. */
[[gnu::target("avx2")]] static struct progress filter_by_vectors(struct view view, int64_t *values,
                                                                 size_t count, bool present)
{
    size_t lanes = sizeof(__m256i) / view.width;
    struct progress at = {};

    while (at.read < count && at.passed + lanes <= view.count) {
        int64_t value = values[at.read];
        if (member_at(view, at.passed + lanes - 1) < value) {
            at.passed += lanes;
            continue;
        }
        __m256i vector = _mm256_loadu_si256((const void *)(view.integers + at.passed * view.width)), equal;
        if (view.width == sizeof(int16_t))
            equal = _mm256_cmpeq_epi16(vector, _mm256_set1_epi16((int16_t)value));
        else if (view.width == sizeof(int32_t))
            equal = _mm256_cmpeq_epi32(vector, _mm256_set1_epi32((int32_t)value));
        else
            equal = _mm256_cmpeq_epi64(vector, _mm256_set1_epi64x(value));

        /* A value below the lowest member may be too wide for a lane, and match only in its low bits. */
        bool in_range = value >= member_at(view, 0);
        bool found = in_range & (_mm256_movemask_epi8(equal) != 0);
        values[at.kept] = value;
        at.kept += found == present;
        at.read++;
    }
    return at;
}
#endif

static size_t filter_by_searching(struct view view, int64_t *values, size_t count, bool present)
{
    size_t kept = 0;
    for (size_t i = 0, index; i < count; i++) {
        values[kept] = values[i];
        kept += search(view, values[i], &index) == present;
    }
    return kept;
}

size_t intset_filter(const struct entry *set, int64_t *values, size_t count, bool present)
{
    struct view view = view_of(set);
    if (count < view.count / MEMBERS_PER_SEARCH)
        return filter_by_searching(view, values, count, present);

    struct progress at = {};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        at = filter_by_vectors(view, values, count, present);
#endif
    while (at.read < count && at.passed < view.count) {
        int64_t value = values[at.read], member = member_at(view, at.passed);
        values[at.kept] = value;
        at.kept += present ? value == member : value < member;
        at.read += value <= member;
        at.passed += value >= member;
    }
    while (!present && at.read < count)
        values[at.kept++] = values[at.read++];
    return at.kept;
}

size_t intset_merge(const struct entry *set, int64_t *values, size_t count)
{
    /* With the values moved up by the number of members, writing never overtakes reading. */
    struct view view = view_of(set);
    const int64_t *old = memmove(values + view.count, values, count * sizeof *values);
    size_t read = 0, passed = 0, written = 0;
    while (read < count && passed < view.count) {
        int64_t value = old[read], member = member_at(view, passed);
        values[written++] = value < member ? value : member;
        read += value <= member;
        passed += value >= member;
    }
    while (read < count)
        values[written++] = old[read++];
    while (passed < view.count)
        values[written++] = member_at(view, passed++);
    return written;
}
