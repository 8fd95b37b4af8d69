/* Most collections are written member by member, in the plain forms that every RDB tool reads; a loader picks
 * the compact encodings again. */
#include "storage/rdb/write.h"

#include <stdckdint.h>

#include "storage/rdb/coding.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/listpack.h"
#include "storage/rdb/write_parts.h"
#include "storage/rdb/write_stream.h"
#include "storage/types/block.h"
#include "storage/types/bloom.h"
#include "storage/types/hash.h"
#include "storage/types/intset.h"
#include "storage/types/set.h"
#include "storage/types/string.h"
#include "storage/types/zset.h"

enum {
    /* LZF needs a whole string at once, so a longer one that must be sliced stays uncompressed. */
    UNSLICED_STRING_MAX = 1 << 20,
    BLOOM_PIECE_BYTES = 16 << 10,
};

void rdb_write_header(struct buffer *to)
{
    buffer_printf(to, "REDIS%04d", RDB_VERSION);
}

void rdb_write_aux(struct buffer *to, const char *name, struct slice value)
{
    rdb_write_byte(to, RDB_OPCODE_AUX);
    rdb_write_data(to, slice_of(name), false);
    rdb_write_data(to, value, false);
}

void rdb_write_aux_int(struct buffer *to, const char *name, int64_t value)
{
    char text[INT_TEXT_MAX];
    rdb_write_aux(to, name, (struct slice){text, int_format(text, value)});
}

void rdb_write_library(struct buffer *to, struct slice code)
{
    rdb_write_byte(to, RDB_OPCODE_FUNCTION);
    rdb_write_string(to, code);
}

void rdb_write_select(struct buffer *to, int db)
{
    rdb_write_byte(to, RDB_OPCODE_SELECT);
    rdb_write_length(to, (uint64_t)db);
}

void rdb_write_sizes(struct buffer *to, uint64_t keys, uint64_t expiring_keys)
{
    rdb_write_byte(to, RDB_OPCODE_SIZES);
    rdb_write_length(to, keys);
    rdb_write_length(to, expiring_keys);
}

void rdb_write_end(struct buffer *to, uint64_t crc, bool checksummed)
{
    const char end = (char)RDB_OPCODE_END;
    rdb_write_byte(to, RDB_OPCODE_END);
    rdb_write_word(to, checksummed ? crc64_update(crc, (struct slice){&end, 1}) : 0);
}

/* Values. Each function writes until `to` is `stop` bytes long, and returns true if it has written all. */

static enum rdb_type stored_type(const struct entry *entry)
{
    switch (entry_type(entry)) {
    case TYPE_STRING:
        return RDB_STRING;
    case TYPE_LIST:
        return RDB_LIST;
    case TYPE_SET:
        if (entry_form(entry) == SET_INTEGERS)
            return RDB_SET_INTSET;
        /* The plain form would load as an intset or a table, and lose its order. */
        return entry_form(entry) == SET_PACKED && !block_is_oversized(entry) ? RDB_SET_LISTPACK : RDB_SET;
    case TYPE_ZSET:
        return RDB_ZSET;
    case TYPE_HASH:
        if (entry_form(entry) == HASH_TIMED && !block_is_oversized(entry))
            return RDB_HASH_TIMED;
        return hash_next_deadline(entry) == NO_DEADLINE ? RDB_HASH : RDB_HASH_TIMED;
    case TYPE_STREAM:
        return RDB_STREAM_WITH_RELEASES;
    default:
        return RDB_MODULE;
    }
}

static bool write_string(struct rdb_slicer *slicer, struct buffer *to, struct slice text, size_t stop)
{
    size_t len = stop - to->len;
    if (slicer->done == 0) {
        if (text.len <= UNSLICED_STRING_MAX || text.len <= len) {
            rdb_write_data(to, text, slicer->compress);
            return true;
        }
        rdb_write_length(to, text.len);
    }
    if (len > text.len - slicer->done)
        len = text.len - slicer->done;
    buffer_append(to, (struct slice){text.data + slicer->done, len});
    slicer->done += len;
    return slicer->done == text.len;
}

static bool write_list(struct rdb_slicer *slicer, struct buffer *to, const struct entry *list, size_t stop)
{
    size_t count = list_count(list);
    if (slicer->done == 0) {
        rdb_write_length(to, count);
        slicer->list = list_walk_all(list, LIST_HEAD);
    }
    do
        rdb_write_data(to, list_walk_next(&slicer->list), slicer->compress);
    while (++slicer->done < count && to->len < stop);
    return slicer->done == count;
}

static bool write_set(struct rdb_slicer *slicer, struct buffer *to, const struct entry *set, size_t stop)
{
    if (slicer->place == 0)
        rdb_write_length(to, set_count(set));
    for (struct set_walk walk = {.place = slicer->place}; set_next(set, &walk);) {
        rdb_write_data(to, walk.member, slicer->compress);
        if (to->len >= stop) {
            slicer->place = walk.place;
            return false;
        }
    }
    return true;
}

static void write_packed_set(struct buffer *to, const struct entry *set, bool compress)
{
    struct listpack pack = {};
    for (struct set_walk walk = {}; set_next(set, &walk);)
        listpack_add(&pack, walk.member);
    listpack_finish(&pack, to, compress);
}

/* The integers are in the processor's byte order, which is little-endian wherever this runs. */
static void write_intset(struct buffer *to, const struct entry *set)
{
    struct slice integers = {set->payload + INTSET_HEADER_BYTES, set->size - INTSET_HEADER_BYTES};
    rdb_write_length(to, RDB_INTSET_HEADER_BYTES + integers.len);
    rdb_write_word(to, (uint64_t)intset_count(set) << 32 | intset_width(set));
    buffer_append(to, integers);
}

/* Redis builds a skip list fastest from the highest score down, and a small set is read fastest upwards. */
static bool write_zset(struct rdb_slicer *slicer, struct buffer *to, const struct entry *zset, size_t stop)
{
    size_t count = zset_count(zset);
    if (slicer->done == 0)
        rdb_write_length(to, count);
    struct zset_walk walk;
    zset_walk_start(&walk, zset, 0, count - slicer->done, zset_is_skiplist(zset));
    do
        rdb_write_scored(to, zset_walk_next(&walk), slicer->compress);
    while (++slicer->done < count && to->len < stop);
    return slicer->done == count;
}

int64_t rdb_write_hash_start(struct buffer *to, const struct entry *hash)
{
    int64_t base_ms = NO_DEADLINE;
    if (stored_type(hash) == RDB_HASH_TIMED) {
        int64_t earliest_ms = hash_next_deadline(hash);
        base_ms = earliest_ms == NO_DEADLINE ? 0 : earliest_ms;
        rdb_write_word(to, (uint64_t)base_ms);
    }
    rdb_write_length(to, hash_count(hash));
    return base_ms;
}

static bool write_hash(struct rdb_slicer *slicer, struct buffer *to, const struct entry *hash, size_t stop)
{
    if (slicer->place == 0)
        slicer->base_ms = rdb_write_hash_start(to, hash);
    for (struct hash_item item = {.next_place = slicer->place}; hash_next(hash, &item);) {
        rdb_write_field(to, &item, slicer->base_ms, slicer->compress);
        if (to->len >= stop) {
            slicer->place = item.next_place;
            return false;
        }
    }
    return true;
}

static void write_module_string(struct buffer *to, struct slice bytes, bool compress)
{
    rdb_write_length(to, RDB_MODULE_STRING);
    rdb_write_data(to, bytes, compress);
}

/* `place` is the layer, and `done` the offset in it. */
static bool write_bloom(struct rdb_slicer *slicer, struct buffer *to, const struct bloom *bloom, size_t stop)
{
    if (slicer->place == 0 && slicer->done == 0) {
        struct buffer description = {};
        bloom_describe(bloom, &description);
        rdb_write_length(to, RDB_MODULE_BLOOM);
        write_module_string(to, buffer_slice(&description), false);
        buffer_free(&description);
    }
    do {
        const struct bloom_layer *layer = &bloom->layers[slicer->place];
        size_t left = layer->size - slicer->done, len = left < BLOOM_PIECE_BYTES ? left : BLOOM_PIECE_BYTES;
        write_module_string(to, (struct slice){(const char *)layer->bits + slicer->done, len},
                            slicer->compress);
        slicer->done = len == left ? 0 : slicer->done + len;
        if (len == left && ++slicer->place == bloom->layer_count) {
            rdb_write_length(to, RDB_MODULE_END);
            return true;
        }
    } while (to->len < stop);
    return false;
}

bool rdb_slicer_step(struct rdb_slicer *slicer, struct buffer *to, const struct entry *entry, size_t bytes)
{
    size_t stop;
    if (!entry_is_boxed(entry) || ckd_add(&stop, to->len, bytes ? bytes : 1))
        stop = SIZE_MAX;

    switch (stored_type(entry)) {
    case RDB_STRING:
        return write_string(slicer, to, string_bytes(entry), stop);
    case RDB_LIST:
        return write_list(slicer, to, entry, stop);
    case RDB_SET:
        return write_set(slicer, to, entry, stop);
    case RDB_SET_INTSET:
        write_intset(to, entry);
        return true;
    case RDB_SET_LISTPACK:
        write_packed_set(to, entry, slicer->compress);
        return true;
    case RDB_ZSET:
        return write_zset(slicer, to, entry, stop);
    case RDB_HASH:
    case RDB_HASH_TIMED:
        return write_hash(slicer, to, entry, stop);
    case RDB_MODULE:
        return write_bloom(slicer, to, entry_box(entry), stop);
    default:
        return rdb_write_stream(slicer, to, stream_of(entry), stop);
    }
}

void rdb_write_head(struct buffer *to, const struct entry *entry, bool compress)
{
    if (entry_deadline(entry) != NO_DEADLINE) {
        rdb_write_byte(to, RDB_OPCODE_DEADLINE_MS);
        rdb_write_word(to, (uint64_t)entry_deadline(entry));
    }
    rdb_write_byte(to, (uint8_t)stored_type(entry));
    rdb_write_data(to, entry_key(entry), compress);
}

void rdb_slicer_start(struct rdb_slicer *slicer, struct buffer *to, const struct entry *entry, bool compress)
{
    *slicer = (struct rdb_slicer){.compress = compress};
    rdb_write_head(to, entry, compress);
}

static void write_whole_value(struct buffer *to, const struct entry *entry, bool compress)
{
    if (likely(entry_type(entry) == TYPE_STRING))
        rdb_write_data(to, string_bytes(entry), compress);
    else
        rdb_slicer_step(&(struct rdb_slicer){.compress = compress}, to, entry, SIZE_MAX);
}

void rdb_write_entry(struct buffer *to, const struct entry *entry, bool compress)
{
    rdb_write_head(to, entry, compress);
    write_whole_value(to, entry, compress);
}

void rdb_write_value(struct buffer *to, const struct entry *entry, bool compress)
{
    rdb_write_byte(to, (uint8_t)stored_type(entry));
    write_whole_value(to, entry, compress);
}
