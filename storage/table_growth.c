/* The table's memory: making, growing, splitting, shrinking, merging and freeing segments. */
#include "storage/base/alloc.h"
#include "storage/base/prefetch.h"
#include "storage/table_bucket.h"

/* A rebuilt segment gets at most this many records a bucket, which is 75% full. */
enum { REBUILT_LOAD = 9, PREFETCH_AHEAD = 16, STAGGER_DEPTH = 3 };

/* The records taken out of segments that are being rebuilt. */
struct refugees {
    struct refugee {
        uint64_t hash;
        record_id id;
    } *items;
    size_t count;
};

void table_init(struct table *table, struct table_layout layout)
{
    *table = (struct table){.layout = layout, .pool.mixes_sizes = layout.mixes_sizes};
}

/* 1, 2, 3, 4, 6, 8, 12...: steps of at most a half keep the load even. */
static unsigned unstaggered_buckets_for(size_t count)
{
    unsigned buckets = 1;
    while ((size_t)buckets * REBUILT_LOAD < count && buckets < SEGMENT_BUCKETS_MAX) {
        bool power_of_two = (buckets & (buckets - 1)) == 0;
        buckets += power_of_two ? (buckets + 1) / 2 : buckets / 3;
    }
    return buckets;
}

/* Segments fill at the same rate, so if they had the same sizes they would all grow together, and the whole
 * table would be at its emptiest just after. Instead each eighth of the hash space has its own series of
 * sizes, in steps of the square root of two, and the table as a whole stays about 73% full at any count.
 * Returns the size at which a segment splits, which is the top of its series. */
static unsigned top_buckets(const struct table *table, size_t place, unsigned depth)
{
    static const uint16_t tops[1 << STAGGER_DEPTH] = {SEGMENT_BUCKETS_MAX, 490, 470, 450, 431, 412, 395, 378};
    return depth < STAGGER_DEPTH ? SEGMENT_BUCKETS_MAX : tops[place >> (table->depth - STAGGER_DEPTH)];
}

static unsigned buckets_for(const struct table *table, size_t place, unsigned depth, size_t count)
{
    if (depth < STAGGER_DEPTH)
        return unstaggered_buckets_for(count);
    size_t needed = count / REBUILT_LOAD + 1;
    unsigned buckets = top_buckets(table, place, depth);
    if (needed > buckets)
        return needed < SEGMENT_BUCKETS_MAX ? (unsigned)needed : SEGMENT_BUCKETS_MAX;
    for (unsigned smaller; (smaller = buckets * 181 / 256) >= needed;)
        buckets = smaller;
    return buckets;
}

/* Puts an empty segment in all its places, from `first_place` on. */
static void install_segment(struct table *table, size_t first_place, unsigned depth, size_t for_count)
{
    struct table_segment segment = {
        .bucket_count = (uint16_t)buckets_for(table, first_place, depth, for_count), .depth = (uint8_t)depth};
    segment.buckets = mem_zalloc_movable_lines(segment.bucket_count * sizeof(struct bucket));
    table->index_bytes += segment.bucket_count * sizeof(struct bucket);
    table->deepest_segments += depth == table->depth;
    for (size_t i = 0; i < places_spanned(table, &segment); i++)
        table->directory[first_place + i] = segment;
}

/* Frees a segment, leaving its places to be filled, and adds its records to `refugees`. */
static void evacuate_segment(struct table *table, const struct table_segment *head, struct refugees *refugees)
{
    /* The one spare item lets the loop store before it knows whether the slot is in use. */
    refugees->items =
        mem_realloc(refugees->items, (refugees->count + head->count + 1) * sizeof(struct refugee));
    struct refugee *items = refugees->items + refugees->count;
    size_t count = 0;
    for (unsigned index = 0; index < head->bucket_count; index++) {
        const struct bucket *bucket = &head->buckets[index];
        for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
            items[count].id = bucket->ids[slot];
            count += bucket->tags[slot] != EMPTY_TAG;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count)
            prefetch_line(pool_slot(&table->pool, items[i + PREFETCH_AHEAD].id));
        items[i].hash = keyed_hash(table_key(table, table_get(table, items[i].id)));
    }
    refugees->count += count;
    table->index_bytes -= head->bucket_count * sizeof(struct bucket);
    table->deepest_segments -= head->depth == table->depth;
    mem_free(head->buckets);
}

static void resettle(struct table *table, struct refugees *refugees)
{
    for (size_t i = 0; i < refugees->count; i++) {
        const struct refugee *item = &refugees->items[i];
        segment_place(segment_head(table, item->hash), item->id, item->hash);
    }
    mem_free(refugees->items);
}

static void set_directory_depth(struct table *table, unsigned depth)
{
    CHECK(depth <= TABLE_DEPTH_MAX);
    size_t places = (size_t)1 << depth;
    struct table_segment *directory = mem_alloc_movable(places * sizeof *directory);
    table->deepest_segments = 0;
    for (size_t place = 0; place < places; place++) {
        directory[place] = table->directory[depth > table->depth ? place / 2 : place * 2];
        table->deepest_segments += directory[place].depth == depth;
    }
    mem_free(table->directory);
    table->directory = directory;
    table->depth = (uint8_t)depth;
}

static void split_segment(struct table *table, uint64_t hash)
{
    unsigned depth = segment_head(table, hash)->depth + 1U;
    if (depth > table->depth)
        set_directory_depth(table, depth);
    struct table_segment *head = segment_head(table, hash);
    size_t place = (size_t)(head - table->directory);
    size_t half = places_spanned(table, head) / 2;

    struct refugees refugees = {};
    evacuate_segment(table, head, &refugees);
    size_t upper_count = 0;
    for (size_t i = 0; i < refugees.count; i++)
        upper_count += refugees.items[i].hash >> (64 - depth) & 1;
    install_segment(table, place, depth, refugees.count - upper_count);
    install_segment(table, place + half, depth, upper_count);
    resettle(table, &refugees);
}

static void refit_segment(struct table *table, struct table_segment *head)
{
    struct refugees refugees = {};
    evacuate_segment(table, head, &refugees);
    install_segment(table, (size_t)(head - table->directory), head->depth, refugees.count);
    resettle(table, &refugees);
}

void segment_grow(struct table *table, uint64_t hash)
{
    struct table_segment *head = segment_head(table, hash);
    if (head->bucket_count >= top_buckets(table, (size_t)(head - table->directory), head->depth))
        split_segment(table, hash);
    else
        refit_segment(table, head);
}

/* Joins a segment with the other half of the one that it was split from, if both are small enough. */
static bool merge_segment(struct table *table, struct table_segment *head)
{
    if (head->depth == 0)
        return false;
    size_t place = (size_t)(head - table->directory);
    size_t span = places_spanned(table, head);
    struct table_segment *buddy = &table->directory[place ^ span];
    if (buddy->depth != head->depth ||
        head->count + buddy->count > top_buckets(table, place, head->depth - 1U) * REBUILT_LOAD * 3 / 4)
        return false;

    struct refugees refugees = {};
    evacuate_segment(table, head, &refugees);
    evacuate_segment(table, buddy, &refugees);
    install_segment(table, place & ~span, head->depth - 1U, refugees.count);
    resettle(table, &refugees);
    if (table->deepest_segments == 0)
        set_directory_depth(table, table->depth - 1U);
    return true;
}

void segment_shrink(struct table *table, uint64_t hash)
{
    struct table_segment *head = segment_head(table, hash);
    size_t place = (size_t)(head - table->directory);
    if (!merge_segment(table, head) &&
        buckets_for(table, place, head->depth, head->count) < head->bucket_count)
        refit_segment(table, head);
}

/* Frees segments from the front, using `deepest_segments` to remember how far it has come. */
static bool release_index(struct table *table, size_t *budget)
{
    if (!table->directory)
        return true;
    if (table->index_bytes) {
        table->index_bytes = 0;
        table->deepest_segments = 0;
    }
    while (table->deepest_segments < (size_t)1 << table->depth) {
        if (*budget == 0)
            return false;
        --*budget;
        const struct table_segment *head = &table->directory[table->deepest_segments];
        mem_free(head->buckets);
        table->deepest_segments += (uint32_t)places_spanned(table, head);
    }
    mem_free(table->directory);
    table->directory = nullptr;
    table->depth = 0;
    table->deepest_segments = 0;
    return true;
}

void table_reserve(struct table *table, size_t count)
{
    CHECK(table_count(table) == 0);
    release_index(table, &(size_t){SIZE_MAX});
    unsigned depth = 0;
    while (count >> depth > (size_t)SEGMENT_BUCKETS_MAX * REBUILT_LOAD && depth < TABLE_DEPTH_MAX)
        depth++;
    table->depth = (uint8_t)depth;
    table->directory = mem_zalloc_movable(sizeof *table->directory << depth);
    for (size_t place = 0; place < (size_t)1 << depth; place++)
        install_segment(table, place, depth, count >> depth);
}

bool table_release(struct table *table, size_t *budget)
{
    return release_index(table, budget) && pool_release(&table->pool, budget);
}

void table_destroy(struct table *table)
{
    table_release(table, &(size_t){SIZE_MAX});
}

size_t table_bytes(const struct table *table)
{
    return table->index_bytes + mem_size(table->directory) + pool_bytes(&table->pool);
}
