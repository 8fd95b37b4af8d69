/* Finding, adding, removing and scanning records. table_growth.c sizes the segments. */
#include "storage/table.h"

#include "storage/base/prefetch.h"
#include "storage/base/random.h"
#include "storage/table_bucket.h"

static_assert(sizeof(struct bucket) == 64, "a bucket is one cache line");

[[gnu::always_inline]] inline struct record table_find(const struct table *table, struct slice key,
                                                       uint64_t hash)
{
    if (unlikely(!table->directory))
        return (struct record){};
    const struct table_segment *segment = &table->directory[place_of(table, hash)];
    uint8_t tag = tag_of(hash);
    unsigned index = home_bucket(segment, hash);

    for (unsigned probes = segment->bucket_count; probes > 0; probes--) {
        const struct bucket *bucket = &segment->buckets[index];
        for (unsigned matches = bucket_match(bucket, tag); matches; matches &= matches - 1) {
            struct record record = table_get(table, bucket->ids[__builtin_ctz(matches)]);
            if (likely(slice_equal(table_key(table, record), key)))
                return record;
        }
        if (likely(!(bucket->passed_tags & passed_bit(tag))))
            break;
        index = next_bucket(segment, index);
    }
    return (struct record){};
}

bool table_may_contain(const struct table *table, uint64_t hash)
{
    if (unlikely(!table->directory))
        return false;
    const struct table_segment *segment = &table->directory[place_of(table, hash)];
    const struct bucket *bucket = &segment->buckets[home_bucket(segment, hash)];
    return bucket_match(bucket, tag_of(hash)) | (bucket->passed_tags & passed_bit(tag_of(hash)));
}

struct record table_insert(struct table *table, struct slice key, uint64_t hash, size_t tail)
{
    if (unlikely(!table->directory))
        table_reserve(table, 1);
    if (unlikely(segment_is_crowded(segment_head(table, hash))))
        segment_grow(table, hash);

    size_t length_bytes = table->layout.sized ? varint_size(key.len) : 0;
    struct record record = pool_alloc(&table->pool, table->layout.prefix + length_bytes + key.len + tail);
    char *position = record.data + table->layout.prefix;
    if (table->layout.sized)
        position = varint_write(position, key.len);
    slice_copy(position, key);
    segment_place(segment_head(table, hash), record.id, hash);
    return record;
}

/* The slot of `bucket` that holds the record, or -1. */
static int slot_of(const struct bucket *bucket, uint8_t tag, record_id id)
{
    for (unsigned matches = bucket_match(bucket, tag); matches; matches &= matches - 1) {
        if (bucket->ids[__builtin_ctz(matches)] == id)
            return __builtin_ctz(matches);
    }
    return -1;
}

void table_replace_id(struct table *table, uint64_t hash, record_id old_id, record_id new_id)
{
    const struct table_segment *segment = &table->directory[place_of(table, hash)];
    for (unsigned index = home_bucket(segment, hash);; index = next_bucket(segment, index)) {
        struct bucket *bucket = &segment->buckets[index];
        int slot = slot_of(bucket, tag_of(hash), old_id);
        if (slot >= 0) {
            bucket->ids[slot] = new_id;
            return;
        }
        CHECK(bucket->passed_count > 0);
    }
}

struct record table_resize(struct table *table, struct record record, uint64_t hash, size_t size, size_t kept)
{
    table_before_change(table, record.id);
    struct record resized = pool_resize(&table->pool, record, size, kept);
    if (resized.id != record.id)
        table_replace_id(table, hash, record.id, resized.id);
    return resized;
}

void table_remove(struct table *table, record_id id, uint64_t hash)
{
    table_before_change(table, id);
    struct table_segment *head = segment_head(table, hash);
    for (unsigned index = home_bucket(head, hash);; index = next_bucket(head, index)) {
        struct bucket *bucket = &head->buckets[index];
        int slot = slot_of(bucket, tag_of(hash), id);
        if (slot >= 0) {
            bucket->tags[slot] = EMPTY_TAG;
            break;
        }
        CHECK(bucket->passed_count > 0);
        if (--bucket->passed_count == 0)
            bucket->passed_tags = 0;
    }
    head->count--;
    pool_free(&table->pool, id);
    if (unlikely(segment_is_sparse(head)))
        segment_shrink(table, hash);
}

/* A segment with fewer buckets than others for its share of hash space would have each of its slots drawn
 * more often. Passing over it in proportion makes up for that. */
static bool is_passed_over(const struct table *table, const struct table_segment *segment)
{
    size_t buckets = table->index_bytes / sizeof(struct bucket);
    return table->depth > 0 && random_below(buckets + buckets / 4) >= (size_t)segment->bucket_count
                                                                          << segment->depth;
}

struct record table_random(const struct table *table)
{
    CHECK(table_count(table) > 0);
    for (;;) {
        uint64_t hash = random_next();
        const struct table_segment *segment = &table->directory[place_of(table, hash)];
        if (is_passed_over(table, segment))
            continue;
        const struct bucket *bucket = &segment->buckets[home_bucket(segment, hash)];
        unsigned slot = (unsigned)((hash & 0xffffff) * BUCKET_SLOTS >> 24);
        if (bucket->tags[slot] != EMPTY_TAG)
            return table_get(table, bucket->ids[slot]);
    }
}

static unsigned used_slots(const struct bucket *bucket)
{
    return ~bucket_match(bucket, EMPTY_TAG) & ((1U << BUCKET_SLOTS) - 1);
}

void table_sample(const struct table *table, size_t wanted, void (*visit)(void *context, struct record),
                  void *context)
{
    enum { BUCKETS_MAX = 12, USUAL_LOAD = 8 };
    const struct bucket *buckets[BUCKETS_MAX];
    size_t bucket_count = wanted / USUAL_LOAD < BUCKETS_MAX ? wanted / USUAL_LOAD + 1 : BUCKETS_MAX;
    for (size_t i = 0; i < bucket_count; i++) {
        uint64_t hash = random_next();
        const struct table_segment *segment = &table->directory[place_of(table, hash)];
        buckets[i] = &segment->buckets[home_bucket(segment, hash)];
        prefetch_line(buckets[i]);
    }
    record_id ids[BUCKETS_MAX * BUCKET_SLOTS];
    size_t count = 0;
    for (size_t i = 0; i < bucket_count; i++) {
        for (unsigned used = used_slots(buckets[i]); used; used &= used - 1) {
            ids[count] = buckets[i]->ids[__builtin_ctz(used)];
            prefetch_line(pool_slot(&table->pool, ids[count++]));
        }
    }
    for (size_t i = 0; i < count; i++)
        visit(context, table_get(table, ids[i]));
}

enum { CURSOR_SHIFT = 64 - TABLE_CURSOR_BITS };

/* The first position that belongs to a later bucket than `index` of the segment that holds `cursor`. */
static uint64_t bucket_end(const struct table_segment *segment, unsigned index, uint64_t cursor)
{
    unsigned segment_bits = TABLE_CURSOR_BITS - segment->depth;
    uint64_t segment_start = cursor >> segment_bits << segment_bits;
    uint64_t fraction = (((uint64_t)(index + 1) << 16) + segment->bucket_count - 1) / segment->bucket_count;
    return segment_start + (fraction << (segment_bits - 16));
}

static void prefetch_records(const struct table *table, const struct bucket *bucket)
{
    for (unsigned used = used_slots(bucket); used; used &= used - 1)
        pool_prefetch(&table->pool, bucket->ids[__builtin_ctz(used)]);
}

static bool lies_between(const struct table *table, struct record record, uint64_t start, uint64_t end)
{
    uint64_t position = keyed_hash(table_key(table, record)) >> CURSOR_SHIFT;
    return position >= start && position < end;
}

uint64_t table_scan(const struct table *table, uint64_t cursor, size_t wanted,
                    void (*visit)(void *context, struct record), void *context)
{
    if (table_count(table) == 0)
        return 0;
    const uint64_t cursor_mask = ((uint64_t)1 << TABLE_CURSOR_BITS) - 1;
    cursor &= cursor_mask;
    const struct table_segment *segment = &table->directory[place_of(table, cursor << CURSOR_SHIFT)];
    unsigned index = home_bucket(segment, cursor << CURSOR_SHIFT);
    size_t homes = wanted > BUCKET_SLOTS ? wanted / BUCKET_SLOTS : 1;
    homes = homes < segment->bucket_count - index ? homes : segment->bucket_count - index;
    uint64_t end = bucket_end(segment, index + (unsigned)homes - 1, cursor);

    /* After a bucket that no record has passed, all are at home after the cursor, and need no hashing. */
    bool are_after_cursor = false, goes_on = true;
    prefetch_records(table, &segment->buckets[index]);
    for (unsigned probe = 0; goes_on; probe++) {
        const struct bucket *bucket = &segment->buckets[index];
        index = next_bucket(segment, index);
        goes_on = probe + 1 < segment->bucket_count && (probe + 1 < homes || bucket->passed_count > 0);
        if (goes_on)
            prefetch_records(table, &segment->buckets[index]);
        for (unsigned used = used_slots(bucket); used; used &= used - 1) {
            struct record record = table_get(table, bucket->ids[__builtin_ctz(used)]);
            if ((are_after_cursor && probe < homes) || lies_between(table, record, cursor, end))
                visit(context, record);
        }
        are_after_cursor |= bucket->passed_count == 0;
    }
    return end & cursor_mask;
}

void table_prefetch_bucket(const struct table *table, uint64_t hash)
{
    if (unlikely(!table->directory))
        return;
    const struct table_segment *segment = &table->directory[place_of(table, hash)];
    prefetch_line(&segment->buckets[home_bucket(segment, hash)]);
}

/* The first record with the tag, or 0. It takes no branch, which a cache miss would make costly. */
static inline record_id first_with_tag(const struct bucket *bucket, uint8_t tag)
{
    unsigned matches = bucket_match(bucket, tag);
    unsigned slot = (unsigned)__builtin_ctz(matches | 1U << (BUCKET_SLOTS - 1));
    return bucket->ids[slot] & -(record_id)(matches != 0);
}

record_id table_prefetch_record(const struct table *table, uint64_t hash)
{
    if (unlikely(!table->directory))
        return 0;
    const struct table_segment *segment = &table->directory[place_of(table, hash)];
    unsigned index = home_bucket(segment, hash);
    uint8_t tag = tag_of(hash);
    record_id id = first_with_tag(&segment->buckets[index], tag);
    if (!id && segment->buckets[index].passed_tags & passed_bit(tag))
        id = first_with_tag(&segment->buckets[next_bucket(segment, index)], tag);
    if (id)
        pool_prefetch(&table->pool, id);
    return id;
}

/* Returns whether the key may still lie beyond the bucket. */
static inline bool guess_in_bucket(struct table_guess *guess, const struct bucket *bucket)
{
    uint8_t tag = tag_of(guess->hash);
    unsigned matches = bucket_match(bucket, tag);
    bool passed = bucket->passed_tags & passed_bit(tag);
    guess->id = first_with_tag(bucket, tag);
    if (unlikely(matches & (matches - 1)))
        pool_prefetch(&guess->table->pool, bucket->ids[__builtin_ctz(matches & (matches - 1))]);
    return (matches == 0) & passed;
}

void table_guess_records(struct table_guess *guesses, size_t count)
{
    static const alignas(64) struct bucket no_bucket;
    const struct bucket *buckets[TABLE_GUESSES_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct table *table = guesses[i].table;
        buckets[i] = &no_bucket;
        if (likely(table->directory)) {
            const struct table_segment *segment = &table->directory[place_of(table, guesses[i].hash)];
            buckets[i] = &segment->buckets[home_bucket(segment, guesses[i].hash)];
        }
    }
    for (size_t i = 0; i < count; i++)
        touch_line(buckets[i]);
    uint64_t open = 0;
    for (size_t i = 0; i < count; i++)
        open |= (uint64_t)guess_in_bucket(&guesses[i], buckets[i]) << i;

    /* The few keys that overflowed are followed a bucket at a time, all together. */
    for (int rounds_left = 3; open && rounds_left > 0; rounds_left--) {
        for (uint64_t rest = open; rest; rest &= rest - 1) {
            int i = __builtin_ctzll(rest);
            const struct table *table = guesses[i].table;
            const struct table_segment *segment = &table->directory[place_of(table, guesses[i].hash)];
            buckets[i] = &segment->buckets[next_bucket(segment, (unsigned)(buckets[i] - segment->buckets))];
            prefetch_line(buckets[i]);
        }
        for (uint64_t rest = open; rest; rest &= rest - 1) {
            int i = __builtin_ctzll(rest);
            open ^= (uint64_t)!guess_in_bucket(&guesses[i], buckets[i]) << i;
        }
    }
}
