/* Writes the parts of an RDB file, in the version that Redis 8.8 writes. A file is
 *
 *     | header | aux fields | libraries | select | entries | select | entries ... | end |
 *
 * A database may be selected any number of times, so runs of entries that were written apart can be joined
 * in any order, each behind its own select. Nothing here keeps state or changes an entry. */
#pragma once

#include "storage/base/buffer.h"
#include "storage/entry.h"
#include "storage/types/list.h"
#include "storage/types/stream/id.h"

void rdb_write_header(struct buffer *to);
void rdb_write_aux(struct buffer *to, const char *name, struct slice value);
void rdb_write_aux_int(struct buffer *to, const char *name, int64_t value);
void rdb_write_library(struct buffer *to, struct slice code);
void rdb_write_select(struct buffer *to, int db);

/* Optional, once per database and right after a select: lets a loader size its tables. */
void rdb_write_sizes(struct buffer *to, uint64_t keys, uint64_t expiring_keys);

/* `crc` is crc64_update() of the whole file so far, including all that is in `to`. It is ignored unless
 * `checksummed`, which is the setting rdbchecksum. */
void rdb_write_end(struct buffer *to, uint64_t crc, bool checksummed);

/* The deadline, type, key and value. `compress` is the setting rdbcompression. Fields whose deadlines have
 * passed are written like the others. */
void rdb_write_entry(struct buffer *to, const struct entry *entry, bool compress);

/* The type and value alone, as in a DUMP payload. */
void rdb_write_value(struct buffer *to, const struct entry *entry, bool compress);

/* Writes one entry in slices. It holds no memory, so it may be dropped half way, and moved between threads.
 * The fields are private. */
struct rdb_slicer {
    bool compress;
    unsigned stage;
    size_t done, place;
    int64_t base_ms;
    struct list_walk list;
    struct stream_id id;
    const void *block;
};

/* Writes what comes before the value. */
void rdb_slicer_start(struct rdb_slicer *slicer, struct buffer *to, const struct entry *entry, bool compress);

/* Appends about `bytes` more of the value, but never part of one member. Returns true when the value is
 * complete. Only the entry's value is read, so `entry` may be another handle, or a detached entry, than at
 * the last call; but the value must not have changed, nor its box have moved. A value that is not boxed is
 * finished in one step. */
bool rdb_slicer_step(struct rdb_slicer *slicer, struct buffer *to, const struct entry *entry, size_t bytes);
