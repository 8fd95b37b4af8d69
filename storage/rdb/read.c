#include "storage/rdb/read.h"

#include "storage/rdb/coding.h"
#include "storage/types/bloom.h"
#include "storage/types/hash.h"
#include "storage/types/limits.h"
#include "storage/types/list.h"
#include "storage/types/set.h"
#include "storage/types/string.h"
#include "storage/types/zset.h"

void rdb_reader_free(struct rdb_reader *reader)
{
    rdb_items_free(&reader->items);
    buffer_free(&reader->packed);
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
    while (reader->items.count < count) {
        if (!rdb_items_read(&reader->items, &reader->input))
            return false;
    }
    return true;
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

static bool read_list_node(struct rdb_reader *reader, enum rdb_type type)
{
    if (type == RDB_LIST)
        return rdb_read_strings(reader, 1);
    if (type != RDB_LIST_NODES)
        return rdb_read_packed(reader, rdb_unpack_ziplist);
    uint64_t container;
    if (!rdb_read_length(&reader->input, &container))
        return false;
    if (container == RDB_NODE_PLAIN)
        return rdb_read_strings(reader, 1);
    return container == RDB_NODE_PACKED && rdb_read_packed(reader, rdb_unpack_listpack);
}

static bool read_list(struct rdb_reader *reader, enum rdb_type type, struct entry *list)
{
    uint64_t nodes = 1;
    if (type != RDB_LIST_ZIPLIST && !rdb_read_count(reader, &nodes))
        return false;
    list_start_building(list);
    for (; nodes > 0; nodes--) {
        if (!read_list_node(reader, type))
            return false;
        for (size_t i = 0; i < reader->items.count; i++)
            list_push(list, LIST_TAIL, reader->items.at[i]);
    }
    if (list_count(list) > 0)
        list_finish_building(list);
    return true;
}

static bool add_members(struct rdb_reader *reader, struct entry *set)
{
    struct set_group group;
    for (size_t done = 0; done < reader->items.count; done += group.count) {
        set_group_fill(&group, reader->items.at + done, reader->items.count - done);
        if (set_add_group(set, &group, set_group_all(&group)) != set_group_all(&group))
            return rdb_refuse(reader, "has a member twice");
    }
    return true;
}

static bool read_packed_set(struct rdb_reader *reader, enum rdb_type type, struct entry *set)
{
    bool integers = type == RDB_SET_INTSET;
    if (!rdb_read_packed(reader, integers ? rdb_unpack_intset : rdb_unpack_listpack))
        return false;
    if ((int64_t)reader->items.count >
        (integers ? type_limits.set_max_intset_entries : type_limits.set_max_listpack_entries))
        set_make_table(set, reader->items.count);
    else if (!integers)
        entry_set_form(set, SET_PACKED);
    return add_members(reader, set);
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

static struct entry *start(struct entry *value, enum value_type type)
{
    entry_init_detached(value, type);
    return value;
}

static bool read_any(struct rdb_reader *reader, enum rdb_type type, struct entry *value)
{
    switch (type) {
    case RDB_LIST:
    case RDB_LIST_ZIPLIST:
    case RDB_LIST_ZIPLISTS:
    case RDB_LIST_NODES:
        return read_list(reader, type, start(value, TYPE_LIST));
    case RDB_SET:
        return read_plain_set(reader, start(value, TYPE_SET));
    case RDB_SET_INTSET:
    case RDB_SET_LISTPACK:
        return read_packed_set(reader, type, start(value, TYPE_SET));
    case RDB_ZSET:
    case RDB_ZSET_TEXT:
    case RDB_ZSET_ZIPLIST:
    case RDB_ZSET_LISTPACK:
        return rdb_read_zset(reader, type, start(value, TYPE_ZSET));
    case RDB_HASH:
    case RDB_HASH_ZIPMAP:
    case RDB_HASH_ZIPLIST:
    case RDB_HASH_LISTPACK:
    case RDB_HASH_TIMED:
    case RDB_HASH_TIMED_PRE_RELEASE:
    case RDB_HASH_TIMED_LISTPACK:
    case RDB_HASH_TIMED_LISTPACK_PRE_RELEASE:
    case RDB_HASH_TIMED_VALKEY:
        return rdb_read_hash(reader, type, start(value, TYPE_HASH));
    case RDB_STREAM:
    case RDB_STREAM_WITH_COUNTERS:
    case RDB_STREAM_WITH_ACTIVE_TIMES:
    case RDB_STREAM_WITH_IDEMPOTENCY:
    case RDB_STREAM_WITH_RELEASES:
        return rdb_read_stream(reader, type, start(value, TYPE_STREAM));
    case RDB_MODULE:
        return read_bloom(reader, start(value, TYPE_BLOOM));
    default:
        start(value, TYPE_STRING);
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

enum rdb_outcome rdb_read_value(struct rdb_reader *reader, enum rdb_type type, struct entry *value)
{
    reader->problem = "is malformed";
    bool valid = read_any(reader, type, value);
    if (valid && !is_empty_collection(value))
        return RDB_VALUE_READ;
    entry_discard(value);
    return valid ? RDB_VALUE_EMPTY : RDB_VALUE_REFUSED;
}
