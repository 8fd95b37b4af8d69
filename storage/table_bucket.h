/* The table's buckets and segments. Private to the table's own files. */
#pragma once

#include "storage/table.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum {
    BUCKET_SLOTS = 12,
    EMPTY_TAG = 0,
    SEGMENT_BUCKETS_MAX = 512,
    TABLE_DEPTH_MAX = TABLE_CURSOR_BITS - 16
};

/* A record whose home bucket is full goes in the next one with room, wrapping within the segment. Each bucket
 * that it passed counts it and notes its tag, so most lookups of a missing key stop at the first bucket. */
struct bucket {
    uint8_t tags[BUCKET_SLOTS];
    uint16_t passed_count;
    uint16_t passed_tags; /* One bit for each tag modulo 16; cleared when the count returns to zero. */
    record_id ids[BUCKET_SLOTS];
};

/* A place in the directory. A segment shallower than the directory stands in several adjacent places, and
 * only the first of them keeps its `count`. */
struct table_segment {
    struct bucket *buckets;
    uint32_t count;
    uint16_t bucket_count;
    uint8_t depth; /* Its records share this many leading hash bits. */
};

static inline uint8_t tag_of(uint64_t hash)
{
    return (uint8_t)hash == EMPTY_TAG ? 1 : (uint8_t)hash;
}

static inline uint16_t passed_bit(uint8_t tag)
{
    return (uint16_t)(1U << tag % 16);
}

/* One bit for each slot that has the tag. */
static inline unsigned bucket_match(const struct bucket *bucket, uint8_t tag)
{
    unsigned matches = 0;
#if defined(__SSE2__)
    __m128i tags = _mm_load_si128((const __m128i *)bucket);
    matches = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(tags, _mm_set1_epi8((char)tag)));
#elif defined(__aarch64__)
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t bits = vandq_u8(vceqq_u8(vld1q_u8((const uint8_t *)bucket), vdupq_n_u8(tag)), weights);
    matches = vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
#else
    for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
        matches |= (unsigned)(bucket->tags[slot] == tag) << slot;
#endif
    return matches & ((1U << BUCKET_SLOTS) - 1);
}

static inline size_t place_of(const struct table *table, uint64_t hash)
{
    return (hash >> 32) >> (32 - table->depth);
}

static inline size_t places_spanned(const struct table *table, const struct table_segment *segment)
{
    return (size_t)1 << (table->depth - segment->depth);
}

/* The first place of the hash's segment. */
static inline struct table_segment *segment_head(const struct table *table, uint64_t hash)
{
    size_t place = place_of(table, hash);
    return &table->directory[place & ~(places_spanned(table, &table->directory[place]) - 1)];
}

/* Rises with the hash, which is what lets a cursor be a position in hash space. */
static inline unsigned home_bucket(const struct table_segment *segment, uint64_t hash)
{
    return (unsigned)((hash << segment->depth >> 48) * segment->bucket_count >> 16);
}

static inline unsigned next_bucket(const struct table_segment *segment, unsigned index)
{
    return index + 1 == segment->bucket_count ? 0 : index + 1;
}

/* `head` must have a free slot. */
static inline void segment_place(struct table_segment *head, record_id id, uint64_t hash)
{
    uint8_t tag = tag_of(hash);
    head->count++;
    for (unsigned index = home_bucket(head, hash);; index = next_bucket(head, index)) {
        struct bucket *bucket = &head->buckets[index];
        unsigned free_slots = bucket_match(bucket, EMPTY_TAG);
        if (likely(free_slots)) {
            unsigned slot = (unsigned)__builtin_ctz(free_slots);
            bucket->tags[slot] = tag;
            bucket->ids[slot] = id;
            return;
        }
        bucket->passed_count++;
        bucket->passed_tags |= passed_bit(tag);
    }
}

/* Above 87% full. */
static inline bool segment_is_crowded(const struct table_segment *head)
{
    return head->count * 2 >= head->bucket_count * 21U;
}

/* Below 37% full, and worth shrinking. */
static inline bool segment_is_sparse(const struct table_segment *head)
{
    return head->count * 2 < head->bucket_count * 9U && (head->bucket_count > 4 || head->depth > 0);
}

/* Both rebuild the segment that holds `hash`, and may move the directory. */
void segment_grow(struct table *table, uint64_t hash);
void segment_shrink(struct table *table, uint64_t hash);

void table_replace_id(struct table *table, uint64_t hash, record_id old_id, record_id new_id);
