#include "storage/types/zset/item_index.h"

#include <math.h>

#include "storage/base/alloc.h"

enum { CAPACITY_MIN = 16 };

static size_t slot_mask(const struct item_index *index)
{
    return 2 * index->capacity - 1;
}

static uint32_t hash_in(uint64_t slot)
{
    return (uint32_t)(slot >> 32);
}

static struct zset_item *item_in(const struct item_index *index, uint64_t slot)
{
    return &index->items[(uint32_t)slot - 1];
}

void item_index_reserve(struct item_index *index, size_t more)
{
    if (index->count + more <= index->capacity)
        return;
    uint64_t *old_slots = index->slots;
    size_t old_slot_count = 2 * index->capacity;
    for (index->capacity = CAPACITY_MIN; index->capacity < index->count + more;)
        index->capacity *= 2;
    index->items = mem_realloc(index->items, index->capacity * sizeof *index->items);
    index->slots = mem_zalloc(2 * index->capacity * sizeof *index->slots);

    for (size_t old = 0; old < old_slot_count; old++) {
        if (!old_slots[old])
            continue;
        size_t at = hash_in(old_slots[old]) & slot_mask(index);
        while (index->slots[at])
            at = (at + 1) & slot_mask(index);
        index->slots[at] = old_slots[old];
    }
    mem_free(old_slots);
}

void item_index_free(struct item_index *index)
{
    mem_free(index->items);
    mem_free(index->slots);
    *index = (struct item_index){};
}

static void hash_batch(const struct item_index *index, const struct zset_item *items, size_t count,
                       uint32_t hashes[ITEM_INDEX_BATCH])
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = (uint32_t)keyed_hash(items[i].member);
        prefetch_line(&index->slots[hashes[i] & slot_mask(index)]);
    }
}

/* The member's slot, or the empty one where it belongs. */
static inline uint64_t *find_slot(const struct item_index *index, struct slice member, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        uint64_t *slot = &index->slots[at & slot_mask(index)];
        if (!*slot || (hash_in(*slot) == hash && slice_equal(item_in(index, *slot)->member, member)))
            return slot;
    }
}

void item_index_score(const struct item_index *index, struct zset_item *items, size_t count)
{
    uint32_t hashes[ITEM_INDEX_BATCH];
    hash_batch(index, items, count, hashes);
    for (size_t i = 0; i < count; i++) {
        uint64_t slot = *find_slot(index, items[i].member, hashes[i]);
        items[i].score = slot ? item_in(index, slot)->score : NAN;
    }
}

void item_index_add(struct item_index *index, const struct zset_item *items, size_t count,
                    struct zset_item **known)
{
    item_index_reserve(index, count);
    uint32_t hashes[ITEM_INDEX_BATCH];
    hash_batch(index, items, count, hashes);
    for (size_t i = 0; i < count; i++) {
        uint64_t *slot = find_slot(index, items[i].member, hashes[i]);
        known[i] = *slot ? item_in(index, *slot) : nullptr;
        if (!*slot) {
            index->items[index->count++] = items[i];
            *slot = (uint64_t)hashes[i] << 32 | index->count;
        }
    }
}
