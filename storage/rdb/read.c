#include "storage/rdb/read.h"

#include "storage/base/alloc.h"
#include "storage/rdb/coding.h"
#include "storage/types/bloom.h"
#include "storage/types/hash.h"
#include "storage/types/limits.h"
#include "storage/types/list.h"
#include "storage/types/set.h"
#include "storage/types/string.h"
#include "storage/types/zset.h"

/* A list of few and short elements is too small for any setting to cut it into blocks by its bytes. */
enum { SHORT_LIST_COUNT = 64, SHORT_LIST_BYTES = 1024 };

void rdb_reader_free(struct rdb_reader *reader)
{
    rdb_items_free(&reader->items);
    buffer_free(&reader->packed);
    mem_free(reader->integers);
}

bool rdb_read_count(struct rdb_reader *reader, uint64_t *count)
{
    return rdb_read_length(&reader->input, count) && *count <= reader->input.len;
}

bool rdb_read_packed(struct rdb_reader *reader, rdb_unpacker *unpack)
{
    struct slice packed;
    rdb_items_clear(&reader->items);
    return rdb_read_string(&reader->input, &reader->packed, &packed) && unpack(&reader->items, packed);
}

bool rdb_read_strings(struct rdb_reader *reader, size_t count)
{
    rdb_items_clear(&reader->items);
    return rdb_items_read(&reader->items, &reader->input, count);
}

static bool read_string(struct rdb_reader *reader, struct entry *string)
{
    struct slice text;
    if (!rdb_read_string(&reader->input, &reader->packed, &text))
        return false;
    entry_resize(string, string_payload_size(text.len));
    string_fill(string, text);
    return true;
}

/* Replaces the items with the next elements. In the plain form each counts as a node. */
static bool read_list_nodes(struct rdb_reader *reader, enum rdb_type type, uint64_t *nodes_left)
{
    size_t nodes = type != RDB_LIST ? 1 : *nodes_left < SHORT_LIST_COUNT ? *nodes_left : SHORT_LIST_COUNT;
    *nodes_left -= nodes;
    if (type == RDB_LIST)
        return rdb_read_strings(reader, nodes);
    if (type != RDB_LIST_NODES)
        return rdb_read_packed(reader, rdb_unpack_ziplist);
    uint64_t container;
    if (!rdb_read_length(&reader->input, &container))
        return false;
    if (container == RDB_NODE_PLAIN)
        return rdb_read_strings(reader, 1);
    return container == RDB_NODE_PACKED && rdb_read_packed(reader, rdb_unpack_listpack);
}

static bool is_short_list(const struct rdb_items *items)
{
    if (items->count == 0 || items->count > SHORT_LIST_COUNT)
        return false;
    size_t bytes = 0;
    for (size_t i = 0; i < items->count; i++)
        bytes += items->at[i].len;
    return bytes <= SHORT_LIST_BYTES;
}

static bool read_list(struct rdb_reader *reader, enum rdb_type type, struct entry *list)
{
    const struct rdb_items *items = &reader->items;
    uint64_t nodes = 1;
    if (type != RDB_LIST_ZIPLIST && !rdb_read_count(reader, &nodes))
        return false;
    if (nodes == 0)
        return true;
    if (!read_list_nodes(reader, type, &nodes))
        return false;
    if (nodes == 0 && is_short_list(items)) {
        list_expect(list, items->at, items->count);
        list_push_many(list, LIST_TAIL, items->at, items->count);
        return true;
    }

    list_start_building(list);
    list_push_many(list, LIST_TAIL, items->at, items->count);
    while (nodes > 0) {
        if (!read_list_nodes(reader, type, &nodes))
            return false;
        list_push_many(list, LIST_TAIL, items->at, items->count);
    }
    if (list_count(list) > 0)
        list_finish_building(list);
    return true;
}

static bool add_members(struct rdb_reader *reader, struct entry *set)
{
    return set_add_many(set, reader->items.at, reader->items.count) == reader->items.count ||
           rdb_refuse(reader, "has a member twice");
}

static bool read_listpack_set(struct rdb_reader *reader, struct entry *set)
{
    if (!rdb_read_packed(reader, rdb_unpack_listpack))
        return false;
    if ((int64_t)reader->items.count > type_limits.set_max_listpack_entries)
        set_make_table(set, reader->items.count);
    else
        entry_set_form(set, SET_PACKED);
    return add_members(reader, set);
}

static bool read_intset(struct rdb_reader *reader, struct entry *set)
{
    struct slice packed, header;
    if (!rdb_read_string(&reader->input, &reader->packed, &packed) ||
        !rdb_read_bytes(&packed, RDB_INTSET_HEADER_BYTES, &header))
        return false;
    size_t width = rdb_unsigned_at(header.data, 4), count = rdb_unsigned_at(header.data + 4, 4);
    if ((width != 2 && width != 4 && width != 8) || packed.len != count * width)
        return false;
    ARRAY_RESERVE(reader->integers, reader->integer_capacity, count);
    for (size_t i = 0; i < count; i++) {
        reader->integers[i] = rdb_signed_at(packed.data + i * width, width);
        if (i > 0 && reader->integers[i] <= reader->integers[i - 1])
            return false;
    }
    set_fill_integers(set, reader->integers, count);
    return true;
}

static bool read_plain_set(struct rdb_reader *reader, struct entry *set)
{
    uint64_t count;
    if (!rdb_read_count(reader, &count))
        return false;
    if ((int64_t)count > type_limits.set_max_intset_entries)
        set_make_table(set, count);
    for (; count > 0; count -= reader->items.count) {
        if (!rdb_read_strings(reader, count < SET_GROUP_MAX ? count : SET_GROUP_MAX) ||
            !add_members(reader, set))
            return false;
    }
    return true;
}

static bool read_module_string(struct rdb_reader *reader, struct slice *bytes)
{
    uint64_t field;
    return rdb_read_length(&reader->input, &field) && field == RDB_MODULE_STRING &&
           rdb_read_string(&reader->input, &reader->packed, bytes);
}

static bool read_bloom(struct rdb_reader *reader, struct entry *entry)
{
    uint64_t id, field;
    struct slice bytes;
    if (!rdb_read_length(&reader->input, &id) || id != RDB_MODULE_BLOOM ||
        !read_module_string(reader, &bytes))
        return false;
    struct bloom *bloom = bloom_from_description(bytes, reader->input.len * RDB_LZF_BEST_RATIO);
    if (!bloom)
        return false;
    entry_set_box(entry, bloom);
    for (const struct bloom_layer *layer = bloom->layers; layer < bloom->layers + bloom->layer_count;
         layer++) {
        for (size_t done = 0; done < layer->size; done += bytes.len) {
            if (!read_module_string(reader, &bytes) || bytes.len > layer->size - done)
                return false;
            memcpy(layer->bits + done, bytes.data, bytes.len);
        }
    }
    return rdb_read_length(&reader->input, &field) && field == RDB_MODULE_END;
}

enum value_type rdb_value_type(enum rdb_type type)
{
    switch (type) {
    case RDB_LIST:
    case RDB_LIST_ZIPLIST:
    case RDB_LIST_ZIPLISTS:
    case RDB_LIST_NODES:
        return TYPE_LIST;
    case RDB_SET:
    case RDB_SET_INTSET:
    case RDB_SET_LISTPACK:
        return TYPE_SET;
    case RDB_ZSET:
    case RDB_ZSET_TEXT:
    case RDB_ZSET_ZIPLIST:
    case RDB_ZSET_LISTPACK:
        return TYPE_ZSET;
    case RDB_HASH:
    case RDB_HASH_ZIPMAP:
    case RDB_HASH_ZIPLIST:
    case RDB_HASH_LISTPACK:
    case RDB_HASH_TIMED:
    case RDB_HASH_TIMED_PRE_RELEASE:
    case RDB_HASH_TIMED_LISTPACK:
    case RDB_HASH_TIMED_LISTPACK_PRE_RELEASE:
    case RDB_HASH_TIMED_VALKEY:
        return TYPE_HASH;
    case RDB_STREAM:
    case RDB_STREAM_WITH_COUNTERS:
    case RDB_STREAM_WITH_ACTIVE_TIMES:
    case RDB_STREAM_WITH_IDEMPOTENCY:
    case RDB_STREAM_WITH_RELEASES:
        return TYPE_STREAM;
    case RDB_MODULE:
        return TYPE_BLOOM;
    default:
        return TYPE_STRING;
    }
}

static bool read_any(struct rdb_reader *reader, enum rdb_type type, struct entry *value)
{
    switch (entry_type(value)) {
    case TYPE_LIST:
        return read_list(reader, type, value);
    case TYPE_SET:
        if (type == RDB_SET)
            return read_plain_set(reader, value);
        return type == RDB_SET_INTSET ? read_intset(reader, value) : read_listpack_set(reader, value);
    case TYPE_ZSET:
        return rdb_read_zset(reader, type, value);
    case TYPE_HASH:
        return rdb_read_hash(reader, type, value);
    case TYPE_STREAM:
        return rdb_read_stream(reader, type, value);
    case TYPE_BLOOM:
        return read_bloom(reader, value);
    default:
        return type == RDB_STRING && read_string(reader, value);
    }
}

static bool is_empty_collection(const struct entry *value)
{
    switch (entry_type(value)) {
    case TYPE_LIST:
        return list_count(value) == 0;
    case TYPE_SET:
        return set_count(value) == 0;
    case TYPE_ZSET:
        return zset_count(value) == 0;
    case TYPE_HASH:
        return hash_count(value) == 0;
    default:
        return false;
    }
}

enum rdb_outcome rdb_fill_value(struct rdb_reader *reader, enum rdb_type type, struct entry *value)
{
    reader->problem = "is malformed";
    if (!read_any(reader, type, value))
        return RDB_VALUE_REFUSED;
    return is_empty_collection(value) ? RDB_VALUE_EMPTY : RDB_VALUE_READ;
}

enum rdb_outcome rdb_read_value(struct rdb_reader *reader, enum rdb_type type, struct entry *value)
{
    entry_init_detached(value, rdb_value_type(type));
    enum rdb_outcome outcome = rdb_fill_value(reader, type, value);
    if (outcome != RDB_VALUE_READ)
        entry_discard(value);
    return outcome;
}
