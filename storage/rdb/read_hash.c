/* Hashes, in their nine forms. */
#include "storage/rdb/coding.h"
#include "storage/rdb/read.h"
#include "storage/types/hash.h"
#include "storage/types/limits.h"

static bool add_field(struct rdb_reader *reader, struct entry *hash, const struct slice pair[2],
                      int64_t deadline_ms)
{
    struct hash_item item;
    if (hash_find(hash, pair[0], &item))
        return rdb_refuse(reader, "has a field twice");
    if (deadline_ms <= 0)
        return rdb_refuse(reader, "has a field with an impossible deadline");
    /* Valkey allows later deadlines than Redis. */
    if (deadline_ms != NO_DEADLINE && deadline_ms > HASH_DEADLINE_MAX)
        deadline_ms = HASH_DEADLINE_MAX;
    if (deadline_ms >= reader->drop_before_ms)
        hash_add(hash, pair[0], pair[1], deadline_ms);
    return true;
}

/* Timed listpacks hold a deadline, or zero, after each value. */
static bool add_items(struct rdb_reader *reader, bool timed, struct entry *hash)
{
    size_t step = timed ? 3 : 2;
    if (reader->items.count % step != 0)
        return false;
    if (!timed && hash_load(hash, reader->items.at, reader->items.count / step))
        return true;
    hash_expect(hash, reader->items.count / step);
    if (timed)
        hash_allow_deadlines(hash);
    for (size_t i = 0; i < reader->items.count; i += step) {
        int64_t deadline_ms = 0;
        if ((timed && !int_parse(reader->items.at[i + 2], &deadline_ms)) ||
            !add_field(reader, hash, reader->items.at + i, deadline_ms ? deadline_ms : NO_DEADLINE))
            return false;
    }
    return true;
}

static bool read_packed(struct rdb_reader *reader, rdb_unpacker *unpack, bool timed, struct entry *hash)
{
    return rdb_read_packed(reader, unpack) && add_items(reader, timed, hash);
}

/* Redis puts a length before the field: zero for no deadline, or its distance from `origin_ms`. Valkey puts a
 * word after the value: the deadline, or -1. */
static bool read_field(struct rdb_reader *reader, enum rdb_type type, uint64_t origin_ms,
                       int64_t *deadline_ms)
{
    uint64_t stored;
    *deadline_ms = NO_DEADLINE;
    if (type == RDB_HASH_TIMED || type == RDB_HASH_TIMED_PRE_RELEASE) {
        if (!rdb_read_length(&reader->input, &stored))
            return false;
        if (stored)
            *deadline_ms = (int64_t)(origin_ms + stored);
    }
    if (!rdb_items_read(&reader->items, &reader->input, 2))
        return false;
    if (type == RDB_HASH_TIMED_VALKEY) {
        if (!rdb_read_word(&reader->input, &stored))
            return false;
        if (stored != UINT64_MAX)
            *deadline_ms = (int64_t)stored;
    }
    return true;
}

static bool read_plain(struct rdb_reader *reader, enum rdb_type type, uint64_t origin_ms, struct entry *hash)
{
    uint64_t count;
    if (!rdb_read_count(reader, &count))
        return false;
    if (type == RDB_HASH && (int64_t)count <= type_limits.hash_max_listpack_entries)
        return rdb_read_strings(reader, 2 * count) && add_items(reader, false, hash);
    hash_expect(hash, count);
    if (type != RDB_HASH)
        hash_allow_deadlines(hash);

    while (count > 0) {
        int64_t deadlines_ms[HASH_PREFETCH_GROUP];
        size_t group = count < HASH_PREFETCH_GROUP ? count : HASH_PREFETCH_GROUP;
        rdb_items_clear(&reader->items);
        for (size_t i = 0; i < group; i++) {
            if (!read_field(reader, type, origin_ms, &deadlines_ms[i]))
                return false;
        }
        hash_prefetch(hash, reader->items.at, group, 2);
        for (size_t i = 0; i < group; i++) {
            if (!add_field(reader, hash, reader->items.at + 2 * i, deadlines_ms[i]))
                return false;
        }
        count -= group;
    }
    return true;
}

bool rdb_read_hash(struct rdb_reader *reader, enum rdb_type type, struct entry *hash)
{
    uint64_t earliest_ms;
    switch (type) {
    case RDB_HASH_ZIPMAP:
        return read_packed(reader, rdb_unpack_zipmap, false, hash);
    case RDB_HASH_ZIPLIST:
        return read_packed(reader, rdb_unpack_ziplist, false, hash);
    case RDB_HASH_LISTPACK:
        return read_packed(reader, rdb_unpack_listpack, false, hash);
    case RDB_HASH_TIMED_LISTPACK_PRE_RELEASE:
        return read_packed(reader, rdb_unpack_listpack, true, hash);
    case RDB_HASH_TIMED_LISTPACK:
        return rdb_read_word(&reader->input, &earliest_ms) &&
               read_packed(reader, rdb_unpack_listpack, true, hash);
    case RDB_HASH_TIMED:
        return rdb_read_word(&reader->input, &earliest_ms) && read_plain(reader, type, earliest_ms - 1, hash);
    default:
        return read_plain(reader, type, 0, hash);
    }
}
