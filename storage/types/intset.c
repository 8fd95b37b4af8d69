#include "storage/types/intset.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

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
static bool search(const struct entry *set, int64_t value, size_t *index)
{
    size_t count = intset_count(set), low = 0;
    *index = 0;
    if (count == 0)
        return false;

    for (; count > 1; count -= count / 2)
        low += intset_at(set, low + count / 2) <= value ? count / 2 : 0;
    int64_t nearest = intset_at(set, low);
    *index = low + (nearest < value);
    return nearest == value;
}

bool intset_contains(const struct entry *set, int64_t value)
{
    size_t index;
    return search(set, value, &index);
}

static char *resize(struct entry *set, size_t width, size_t count)
{
    char *payload = entry_resize(set, INTSET_HEADER_BYTES + count * width);
    payload[0] = (char)width;
    return payload + INTSET_HEADER_BYTES;
}

bool intset_add(struct entry *set, int64_t value)
{
    size_t index;
    if (search(set, value, &index))
        return false;

    size_t count = intset_count(set), old_width = intset_width(set);
    size_t width = width_for(value) > old_width ? width_for(value) : old_width;
    char *integers = resize(set, width, count + 1);
    if (width != old_width) {
        for (size_t i = count; i-- > 0;)
            store(integers, width, i, intset_load(integers, old_width, i));
    }
    memmove(integers + (index + 1) * width, integers + index * width, (count - index) * width);
    store(integers, width, index, value);
    return true;
}

bool intset_remove(struct entry *set, int64_t value)
{
    size_t index, width = intset_width(set);
    if (!search(set, value, &index))
        return false;
    entry_splice(set, INTSET_HEADER_BYTES + index * width, width, 0);
    return true;
}

void intset_assign(struct entry *set, const int64_t *values, size_t count)
{
    size_t width = sizeof(int16_t);
    if (count) {
        size_t lowest = width_for(values[0]), highest = width_for(values[count - 1]);
        width = lowest > highest ? lowest : highest;
    }
    char *integers = resize(set, width, count);
    for (size_t i = 0; i < count; i++)
        store(integers, width, i, values[i]);
}

/* An intersection under way: values before `read` have been sought, and the first `kept` are those found.
 * The set's members before `passed` are below every value that is left. */
struct merge {
    size_t read;
    size_t kept;
    size_t passed;
};

#ifdef __x86_64__
/* Skips whole vectors of members that are too low, then compares a value with a whole vector at once.
 * It stops where less than a vector is left. */
__attribute__((target("avx2"))) static struct merge merge_vectors(const struct entry *set, int64_t *values,
                                                                  size_t count)
{
    const char *integers = set->payload + INTSET_HEADER_BYTES;
    size_t width = intset_width(set), members = intset_count(set), lanes = sizeof(__m256i) / width;
    struct merge merge = {0};

    while (merge.read < count && merge.passed + lanes <= members) {
        int64_t value = values[merge.read];
        if (intset_load(integers, width, merge.passed + lanes - 1) < value) {
            merge.passed += lanes;
            continue;
        }
        __m256i vector = _mm256_loadu_si256((const void *)(integers + merge.passed * width)), equal;
        if (width == sizeof(int16_t))
            equal = _mm256_cmpeq_epi16(vector, _mm256_set1_epi16((int16_t)value));
        else if (width == sizeof(int32_t))
            equal = _mm256_cmpeq_epi32(vector, _mm256_set1_epi32((int32_t)value));
        else
            equal = _mm256_cmpeq_epi64(vector, _mm256_set1_epi64x(value));

        /* A value below the lowest member may be too wide for a lane, and match only in its low bits. */
        bool in_range = value >= intset_load(integers, width, 0);
        values[merge.kept] = value;
        merge.kept += in_range & (_mm256_movemask_epi8(equal) != 0);
        merge.read++;
    }
    return merge;
}
#endif

size_t intset_keep_common(const struct entry *set, int64_t *values, size_t count)
{
    struct merge merge = {0};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        merge = merge_vectors(set, values, count);
#endif

    size_t members = intset_count(set);
    while (merge.read < count && merge.passed < members) {
        int64_t value = values[merge.read], member = intset_at(set, merge.passed);
        values[merge.kept] = value;
        merge.kept += value == member;
        merge.read += value <= member;
        merge.passed += value >= member;
    }
    return merge.kept;
}
