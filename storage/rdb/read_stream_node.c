/* A node keeps its boundaries and its deleted entries, because approximate trimming shows them. Cutting the
 * entries into new blocks would also copy the shared names without bound. */
#include "storage/rdb/read_stream_node.h"

#include <endian.h>

#include "storage/base/alloc.h"
#include "storage/rdb/coding.h"

struct node_entry {
    struct stream_id id;
    const struct slice *items; /* Values, or names and values. */
    size_t field_count;
    bool own_names, deleted, dropped;
};

struct node {
    const struct slice *next, *end; /* The items still to be parsed. */
    struct stream_id base_id;
    const struct slice *names;
    size_t name_count;
    struct node_entry *entries;
    size_t count, capacity;
};

bool rdb_read_whole_id(struct slice *input, struct stream_id *id)
{
    struct slice bytes;
    if (!rdb_read_bytes(input, RDB_STREAM_ID_BYTES, &bytes))
        return false;
    *id = (struct stream_id){be64toh(load_u64(bytes.data)), be64toh(load_u64(bytes.data + 8))};
    return true;
}

static bool take_integer(struct node *node, int64_t *value)
{
    return node->next < node->end && int_parse(*node->next++, value);
}

/* Takes `count` fields of `step` items each, and the integer that always follows them. */
static bool take_fields(struct node *node, int64_t count, size_t step, const struct slice **items)
{
    if (count <= 0 || (uint64_t)count > (size_t)(node->end - node->next) / step)
        return false;
    *items = node->next;
    node->next += (size_t)count * step;
    return take_integer(node, &count);
}

static bool parse_entry(struct node *node, struct node_entry *entry)
{
    int64_t flags, ms_step, seq_step, field_count = (int64_t)node->name_count;
    if (!take_integer(node, &flags) || !take_integer(node, &ms_step) || !take_integer(node, &seq_step))
        return false;
    bool own_names = !(flags & RDB_STREAM_SAME_NAMES);
    if (own_names && !take_integer(node, &field_count))
        return false;
    *entry = (struct node_entry){
        .id = {node->base_id.ms + (uint64_t)ms_step, node->base_id.seq + (uint64_t)seq_step},
        .field_count = (size_t)field_count,
        .own_names = own_names,
        .deleted = flags & RDB_STREAM_DELETED,
    };
    return take_fields(node, field_count, own_names ? 2 : 1, &entry->items);
}

/* The counts of live and deleted entries are worked out again. */
static bool parse_node(struct node *node)
{
    int64_t live_count, deleted_count, name_count;
    if (!take_integer(node, &live_count) || !take_integer(node, &deleted_count) ||
        !take_integer(node, &name_count) || !take_fields(node, name_count, 1, &node->names))
        return false;
    node->name_count = (size_t)name_count;
    while (node->next < node->end) {
        ARRAY_RESERVE(node->entries, node->capacity, node->count + 1);
        if (!parse_entry(node, &node->entries[node->count++]))
            return false;
    }
    return node->count > 0;
}

/* Live entries must ascend. XSETID can leave deleted ones out of order, and those are dropped. Moves
 * *last_live on to this node's last. */
static bool order_entries(struct node *node, struct stream_id *last_live)
{
    const struct node_entry *later = nullptr;
    for (size_t i = node->count; i-- > 0;) {
        struct node_entry *entry = &node->entries[i];
        entry->dropped = entry->deleted && later && !stream_id_less(entry->id, later->id);
        if (!entry->deleted)
            later = entry;
    }
    struct stream_id previous = *last_live;
    for (struct node_entry *entry = node->entries; entry < node->entries + node->count; entry++) {
        entry->dropped |= !stream_id_less(previous, entry->id);
        if (entry->dropped && !entry->deleted)
            return false;
        if (!entry->dropped)
            previous = entry->id;
        if (!entry->deleted)
            *last_live = entry->id;
    }
    return true;
}

/* Returns nullptr if the entries are too large for a block. `pairs` has the shared names in its even places.
 */
static struct stream_block *fill_block(const struct node *node, struct slice *pairs)
{
    struct stream_fields shared = {pairs, node->name_count};
    struct stream_block *block = nullptr;
    for (const struct node_entry *entry = node->entries; entry < node->entries + node->count; entry++) {
        if (entry->dropped)
            continue;
        if (!block)
            block = stream_block_new(entry->id, &shared, node->count * 32);
        if (block->used > SLOT_OFFSET_MASK) {
            mem_free(block);
            return nullptr;
        }
        for (size_t i = 0; i < entry->field_count && !entry->own_names; i++)
            pairs[2 * i + 1] = entry->items[i];
        struct stream_fields own = {entry->items, entry->field_count};
        block = stream_block_append_as(block, entry->id, entry->own_names ? &own : &shared, entry->own_names);
        if (entry->deleted)
            stream_block_mark_deleted(block, block->count - 1);
    }
    return block;
}

static bool add_block(struct rdb_reader *reader, struct node *node, struct stream *stream)
{
    struct stream_id last_live = stream->last_id;
    if (!order_entries(node, &last_live))
        return rdb_refuse(reader, "has stream ids out of order");
    if (stream_id_equal(last_live, stream->last_id))
        return true;

    struct slice *pairs = mem_zalloc(2 * node->name_count * sizeof *pairs);
    for (size_t i = 0; i < node->name_count; i++)
        pairs[2 * i] = node->names[i];
    struct stream_block *block = fill_block(node, pairs);
    mem_free(pairs);
    if (!block)
        return rdb_refuse(reader, "has a stream node of more than 1 GB");

    /* This drops the deleted entries of the block before that reach into this one. */
    struct stream_id before = block->base_id;
    stream_id_decrement(&before);
    stream_set_last_id(stream, before);

    stream->length += block->live_count;
    stream->last_id = last_live;
    stream_add_block(stream, stream_block_shrink(block));
    return true;
}

bool rdb_read_stream_node(struct rdb_reader *reader, struct stream *stream)
{
    struct node node = {};
    struct slice key;
    if (!rdb_read_string(&reader->input, &reader->packed, &key) || key.len != RDB_STREAM_ID_BYTES ||
        !rdb_read_whole_id(&key, &node.base_id) || !rdb_read_packed(reader, rdb_unpack_listpack) ||
        reader->items.count == 0)
        return false;
    node.next = reader->items.at;
    node.end = node.next + reader->items.count;
    bool valid = parse_node(&node) && add_block(reader, &node, stream);
    mem_free(node.entries);
    return valid;
}
