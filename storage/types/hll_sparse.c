#include "storage/types/hll_sparse.h"

#include <endian.h>

#include "storage/types/limits.h"
#include "storage/types/string.h"

enum {
    SHORT_ZEROS_MAX = 64,
    VALUE_MAX = 32,
    VALUE_RUN_MAX = 4,
    SPLIT_BYTES_MAX = 5,
    /* Redis takes this many steps to join runs after a change, and the bytes depend on it. */
    JOIN_STEPS = 5,
};

/* What each code of one byte stands for. Zeros and values follow each other at random, so a branch is slow.
 */
#define RUN(code) {(code) & 0x80 ? ((code) >> 2 & 0x1f) + 1 : 0, ((code) & ((code) & 0x80 ? 3 : 0x3f)) + 1}
#define RUNS_4(code) RUN(code), RUN((code) + 1), RUN((code) + 2), RUN((code) + 3)
#define RUNS_16(code) RUNS_4(code), RUNS_4((code) + 4), RUNS_4((code) + 8), RUNS_4((code) + 12)
#define RUNS_64(code) RUNS_16(code), RUNS_16((code) + 16), RUNS_16((code) + 32), RUNS_16((code) + 48)

static const struct {
    uint8_t value, length; /* The length is 0 where the code takes two bytes. */
} short_runs[256] = {RUNS_64(0), [0x80] = RUNS_64(0x80), RUNS_64(0xc0)};

static unsigned long_run_length(const char *code)
{
    return (((uint8_t)code[0] & 0x3fU) << 8 | (uint8_t)code[1]) + 1;
}

[[gnu::always_inline]] inline bool hll_run_at(struct slice bytes, size_t offset, struct hll_run *run)
{
    if (offset >= bytes.len)
        return false;
    uint8_t code = (uint8_t)bytes.data[offset];
    if (likely(short_runs[code].length > 0))
        *run = (struct hll_run){short_runs[code].value, short_runs[code].length, 1};
    else if (offset + 1 < bytes.len)
        *run = (struct hll_run){0, long_run_length(bytes.data + offset), 2};
    else
        return false;
    return true;
}

char *hll_run_write(char *to, unsigned value, unsigned length)
{
    if (length == 0)
        return to;
    if (value > 0) {
        *to++ = (char)(0x80 | (value - 1) << 2 | (length - 1));
        return to;
    }
    if (length > SHORT_ZEROS_MAX)
        *to++ = (char)(0x40 | (length - 1) >> 8);
    *to++ = (char)(length - 1);
    return to;
}

/* Replaces `removed` bytes at `offset` with `added`. */
static void splice(struct entry *string, size_t offset, size_t removed, struct slice added)
{
    size_t old_len = string_bytes(string).len, new_len = old_len - removed + added.len;
    char *at = string_resize(string, new_len > old_len ? new_len : old_len) + offset;
    if (added.len != removed)
        memmove(at + added.len, at + removed, old_len - offset - removed);
    slice_copy(at, added);
    if (new_len < old_len)
        string_resize(string, new_len);
}

static void join_equal_runs(struct entry *string, size_t offset)
{
    struct hll_run run, next;
    for (int step = 0; step < JOIN_STEPS && hll_run_at(string_bytes(string), offset, &run); step++) {
        if (run.value > 0 && hll_run_at(string_bytes(string), offset + 1, &next) && next.value == run.value &&
            run.length + next.length <= VALUE_RUN_MAX) {
            char joined = 0;
            hll_run_write(&joined, run.value, run.length + next.length);
            splice(string, offset, 2, (struct slice){&joined, 1});
        } else {
            offset += run.size;
        }
    }
}

/* The place after the next eight codes, or after those that come before one of two bytes. */
static struct hll_place after_short_codes(struct hll_place at, uint64_t codes)
{
    const uint64_t each_byte = 0x0101010101010101, even_bytes = 0x00ff00ff00ff00ff;
    uint64_t is_value = codes >> 7 & each_byte, is_long = codes >> 6 & each_byte & ~is_value;
    uint64_t lengths = (codes & (each_byte * 0x3f - is_value * 0x3c)) + each_byte;
    unsigned count = 8;
    if (is_long) {
        count = (unsigned)__builtin_ctzll(is_long) / 8;
        lengths &= ((uint64_t)1 << 8 * count) - 1;
    }
    uint64_t pairs = (lengths & even_bytes) + (lengths >> 8 & even_bytes);
    return (struct hll_place){at.offset + count, at.first + (unsigned)(pairs * 0x0001000100010001 >> 48)};
}

/* Passes several codes at a time, for as long as they end before `index`: short ones, or a long run of zeros
 * and a value, of which a nearly empty HyperLogLog is made. The last code passed takes one byte. */
static struct hll_place skip_towards(struct slice bytes, struct hll_place at, unsigned index)
{
    while (at.offset + 8 <= bytes.len) {
        const uint8_t *codes = (const uint8_t *)bytes.data + at.offset;
        struct hll_place next;
        if (codes[0] >> 6 == 1 && codes[2] >> 7) {
            unsigned span = long_run_length(bytes.data + at.offset) + short_runs[codes[2]].length;
            next = (struct hll_place){at.offset + 3, at.first + span};
        } else {
            next = after_short_codes(at, le64toh(load_u64(codes)));
        }
        if (next.offset == at.offset || next.first > index)
            break;
        at = next;
    }
    return at;
}

/* Finds the run that holds register `index`. *before starts at or before it, and ends on the run before it,
 * or on the run itself if the search started there. */
static bool find_run(struct slice bytes, unsigned index, struct hll_place *before, struct hll_place *found,
                     struct hll_run *run)
{
    struct hll_place previous = *before, at = *before;
    while (hll_run_at(bytes, at.offset, run)) {
        if (index < at.first + run->length) {
            *before = previous;
            *found = at;
            return true;
        }
        previous = at;
        struct hll_place next = {at.offset + run->size, at.first + run->length};
        at = skip_towards(bytes, next, index);
        if (at.offset > next.offset && hll_run_at(bytes, at.offset - 1, run))
            previous = (struct hll_place){at.offset - 1, at.first - run->length};
    }
    return false;
}

enum hll_sparse_result hll_sparse_raise(struct entry *string, struct hll_place *place, unsigned index,
                                        unsigned value)
{
    if (value > VALUE_MAX)
        return SPARSE_TOO_SMALL;
    struct slice bytes = string_bytes(string);
    struct hll_place at;
    struct hll_run run;
    if (!find_run(bytes, index, place, &at, &run))
        return SPARSE_DAMAGED;
    if (run.value >= value)
        return SPARSE_UNCHANGED;
    if (place->offset == at.offset) {
        /* Joining starts at the run before, which this search did not pass. */
        *place = HLL_FIRST_PLACE;
        find_run(bytes, index, place, &at, &run);
    }

    char codes[SPLIT_BYTES_MAX];
    char *end = hll_run_write(codes, run.value, index - at.first);
    end = hll_run_write(end, value, 1);
    end = hll_run_write(end, run.value, at.first + run.length - index - 1);
    struct slice split = {codes, (size_t)(end - codes)};
    if (split.len > run.size && bytes.len + split.len - run.size > (uint64_t)type_limits.hll_sparse_max_bytes)
        return SPARSE_TOO_SMALL;
    splice(string, at.offset, run.size, split);
    join_equal_runs(string, place->offset);
    return SPARSE_CHANGED;
}

bool hll_sparse_tally(uint32_t tally[HLL_REGISTER_MAX + 1], struct slice bytes)
{
    size_t offset = HLL_HEADER_BYTES;
    uint64_t covered = 0;
    for (struct hll_run run; hll_run_at(bytes, offset, &run); offset += run.size) {
        tally[run.value] += run.length;
        covered += run.length;
    }
    return covered == HLL_REGISTERS && offset == bytes.len;
}

static void raise_value(uint8_t *value, unsigned least)
{
    *value = (uint8_t)(*value > least ? *value : least);
}

bool hll_sparse_merge_into(struct hll_registers *registers, struct slice bytes)
{
    size_t offset = HLL_HEADER_BYTES;
    unsigned first = 0;
    for (struct hll_run run; hll_run_at(bytes, offset, &run); offset += run.size, first += run.length) {
        if (first + run.length > HLL_REGISTERS)
            return false;
        /* Raising the first of some zeros does no harm, and longer runs of values are rare. */
        raise_value(&registers->values[first], run.value);
        if (unlikely(run.value * (run.length - 1) > 0)) {
            for (unsigned i = 1; i < run.length; i++)
                raise_value(&registers->values[first + i], run.value);
        }
    }
    return first == HLL_REGISTERS && offset == bytes.len;
}
