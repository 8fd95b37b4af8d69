#include "storage/types/stream/block.h"

#include "storage/base/alloc.h"
#include "storage/base/check.h"
#include "storage/base/prefetch.h"
#include "storage/types/limits.h"
#include "storage/types/listpack_size.h"

enum {
    /* Redis's listpack of a block ends its list of names with a zero, and starts each entry with flags. */
    LISTPACK_MARKER_BYTES = 2,
    /* It ends an entry with the count of its items, which include the flags and the two halves of the id. */
    LISTPACK_FIXED_ITEMS = 3,
    FIRST_BYTES_MAX = 8192,
    GROWTH_DIVISOR = 8,
    GROWTH_BYTES_MIN = 32,
    SEARCH_PROBES = 10,
};

struct stream_fields stream_fields_of(const struct slice *items, size_t item_count)
{
    struct stream_fields fields = {items, item_count / 2, 0};
    for (size_t i = 0; i < item_count; i++)
        fields.bytes += items[i].len;
    return fields;
}

/* The header is unset, except for the capacity. */
static struct stream_block *allocate(size_t capacity)
{
    struct stream_block *block = mem_alloc_movable(sizeof *block + capacity);
    block->capacity = mem_size(block) - sizeof *block;
    return block;
}

static struct stream_block *reallocate(struct stream_block *old, size_t capacity)
{
    struct stream_block *block = allocate(capacity);
    capacity = block->capacity;
    memcpy(block, old, sizeof *old + old->used);
    block->capacity = capacity;

    size_t slot_bytes = old->count * sizeof(uint32_t);
    memcpy(block->data + capacity - slot_bytes, old->data + old->capacity - slot_bytes, slot_bytes);
    mem_free(old);
    return block;
}

static size_t packed_items_size(const struct slice *items, size_t count, size_t step)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += packed_size(items[i * step]);
    return size;
}

/* Writes every `step`th item, and returns the end. */
static inline char *write_items(struct stream_block *block, char *to, const struct slice *items, size_t count,
                                size_t step)
{
    size_t listpack_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        listpack_bytes += listpack_item_size(items[i * step]);
        to = packed_write(to, items[i * step]);
    }
    block->listpack_bytes += listpack_bytes;
    return to;
}

struct stream_block *stream_block_new(struct stream_id id, const struct stream_fields *fields, size_t bytes)
{
    size_t needed =
        packed_items_size(fields->items, fields->count * 2, 1) + varint_size(id.seq) + 1 + sizeof(uint32_t);
    if (bytes > FIRST_BYTES_MAX)
        bytes = FIRST_BYTES_MAX;
    struct stream_block *block = allocate(needed > bytes ? needed : bytes);
    *block = (struct stream_block){
        .base_id = id,
        .name_count = (uint32_t)fields->count,
        .capacity = block->capacity,
        .listpack_bytes =
            LISTPACK_FRAME_BYTES + listpack_integer_size((int64_t)fields->count) + LISTPACK_MARKER_BYTES,
    };
    block->used = (size_t)(write_items(block, block->data, fields->items, fields->count, 2) - block->data);
    return block;
}

bool stream_block_accepts(const struct stream_block *block, const struct stream_fields *fields)
{
    int64_t max_entries = type_limits.stream_node_max_entries, max_bytes = type_limits.stream_node_max_bytes;
    if (max_entries > 0 && block->count >= max_entries)
        return false;
    if (max_bytes == 0 || max_bytes > STREAM_BLOCK_BYTES_MAX)
        max_bytes = STREAM_BLOCK_BYTES_MAX;
    size_t counter_bytes =
        listpack_integer_size(block->live_count) + listpack_integer_size(block->count - block->live_count);
    return block->listpack_bytes + counter_bytes + fields->bytes < (size_t)max_bytes &&
           block->used <= SLOT_OFFSET_MASK;
}

static bool has_same_names(const struct stream_block *block, const struct stream_fields *fields)
{
    if (fields->count != block->name_count)
        return false;
    const char *names = block->data;
    for (size_t i = 0; i < fields->count; i++) {
        struct slice name;
        names = packed_read(names, &name);
        if (!slice_equal(name, fields->items[i * 2]))
            return false;
    }
    return true;
}

static void set_slot(struct stream_block *block, uint32_t index, uint32_t slot)
{
    memcpy(block->data + stream_block_slot_offset(block, index), &slot, sizeof slot);
}

struct stream_block *stream_block_append(struct stream_block *block, struct stream_id id,
                                         const struct stream_fields *fields)
{
    return stream_block_append_as(block, id, fields, !has_same_names(block, fields));
}

struct stream_block *stream_block_append_as(struct stream_block *block, struct stream_id id,
                                            const struct stream_fields *fields, bool own_names)
{
    const struct slice *items = own_names ? fields->items : fields->items + 1;
    size_t item_count = own_names ? fields->count * 2 : fields->count, step = own_names ? 1 : 2;
    uint64_t ms_step = id.ms - block->base_id.ms;

    size_t needed = stream_block_content_bytes(block) + sizeof(uint32_t) + varint_size(ms_step) +
                    varint_size(id.seq) + (own_names ? varint_size(fields->count) : 0) +
                    packed_items_size(items, item_count, step);
    if (unlikely(needed > block->capacity))
        block = reallocate(block, needed + needed / GROWTH_DIVISOR + GROWTH_BYTES_MIN);

    char *end = varint_write(varint_write(block->data + block->used, ms_step), id.seq);
    if (own_names) {
        end = varint_write(end, fields->count);
        block->listpack_bytes += listpack_integer_size((int64_t)fields->count);
    }
    end = write_items(block, end, items, item_count, step);
    block->listpack_bytes += LISTPACK_MARKER_BYTES + listpack_integer_size((int64_t)ms_step) +
                             listpack_integer_size((int64_t)(id.seq - block->base_id.seq)) +
                             listpack_integer_size((int64_t)(item_count + own_names + LISTPACK_FIXED_ITEMS));

    set_slot(block, block->count, (uint32_t)block->used | (own_names ? SLOT_OWN_NAMES : 0));
    block->used = (size_t)(end - block->data);
    block->last_id = id;
    block->count++;
    block->live_count++;
    return block;
}

struct stream_block *stream_block_shrink(struct stream_block *block)
{
    size_t needed = stream_block_content_bytes(block);
    return block->capacity - needed >= CACHE_LINE ? reallocate(block, needed) : block;
}

/* The first index from `low` up to `high` whose id is not below `id`, or `high`. Each round fetches several
 * evenly spaced entries at once, so a block that is not in the cache is waited for three times rather than
 * ten. */
static uint32_t search_between(const struct stream_block *block, uint32_t low, uint32_t high,
                               struct stream_id id)
{
    while (low < high) {
        uint32_t stride = (high - low + SEARCH_PROBES - 1) / SEARCH_PROBES;
        for (uint32_t i = low + stride - 1; i < high; i += stride)
            prefetch_line(block->data + (stream_block_slot(block, i) & SLOT_OFFSET_MASK));
        for (uint32_t i = low + stride - 1; i < high; i += stride) {
            if (stream_id_less(stream_block_id(block, i), id))
                low = i + 1;
            else
                high = i;
        }
    }
    return low;
}

uint32_t stream_block_search(const struct stream_block *block, struct stream_id id)
{
    if (!stream_id_less(block->base_id, id))
        return 0;
    if (stream_id_less(block->last_id, id))
        return block->count;

    /* In a burst of entries from one millisecond, the sequence number gives the place away. */
    uint32_t high = block->count - 1;
    if (id.ms == block->last_id.ms && block->last_id.seq - id.seq < high) {
        uint32_t guess = high - (uint32_t)(block->last_id.seq - id.seq);
        if (stream_id_equal(stream_block_id(block, guess), id))
            return guess;
    }
    return search_between(block, 1, high, id);
}

void stream_block_mark_deleted(struct stream_block *block, uint32_t index)
{
    set_slot(block, index, stream_block_slot(block, index) | SLOT_DELETED);
    block->live_count--;
    while (block->first_live < block->count && stream_block_is_deleted(block, block->first_live))
        block->first_live++;
}

void stream_block_drop_above(struct stream_block *block, struct stream_id id)
{
    while (stream_id_less(id, block->last_id)) {
        block->count--;
        block->last_id = stream_block_id(block, block->count - 1);
    }
    if (block->first_live > block->count)
        block->first_live = block->count;
}
