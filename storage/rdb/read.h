/* Builds values from their RDB forms. The input is not trusted: a value is built only through its type's own
 * functions, and memory is taken in proportion to the bytes that are really there. */
#pragma once

#include "storage/entry.h"
#include "storage/rdb/format.h"
#include "storage/rdb/items.h"

/* Starts zeroed. It keeps its working memory from one value to the next. */
struct rdb_reader {
    struct slice input;
    int64_t drop_before_ms; /* Hash fields with an earlier deadline are left out. */
    const char *problem;    /* Why a value was refused, to follow "the value ". */
    struct rdb_items items;
    struct buffer packed;
    int64_t *integers;
    size_t integer_capacity;
};

enum rdb_outcome {
    RDB_VALUE_READ,
    RDB_VALUE_EMPTY, /* A collection without members, which cannot be stored. */
    RDB_VALUE_REFUSED,
};

/* Takes a value from the front of the input. Only RDB_VALUE_READ leaves a detached entry in `value`. */
enum rdb_outcome rdb_read_value(struct rdb_reader *reader, enum rdb_type type, struct entry *value);

/* The same into an empty entry of rdb_value_type(), which must be removed unless a value was read. */
enum rdb_outcome rdb_fill_value(struct rdb_reader *reader, enum rdb_type type, struct entry *value);
enum value_type rdb_value_type(enum rdb_type type);

void rdb_reader_free(struct rdb_reader *reader);

/* For the readers of the types. */

static inline bool rdb_refuse(struct rdb_reader *reader, const char *problem)
{
    reader->problem = problem;
    return false;
}

/* Reads how many things follow, each of at least a byte. */
bool rdb_read_count(struct rdb_reader *reader, uint64_t *count);

/* Replaces the items with the next `count` strings. */
bool rdb_read_strings(struct rdb_reader *reader, size_t count);

/* Replaces the items with those of the packed form in the next string. */
bool rdb_read_packed(struct rdb_reader *reader, rdb_unpacker *unpack);

/* Each fills an empty entry, which is fit to be discarded if they fail. */
bool rdb_read_hash(struct rdb_reader *reader, enum rdb_type type, struct entry *hash);
bool rdb_read_zset(struct rdb_reader *reader, enum rdb_type type, struct entry *zset);
bool rdb_read_stream(struct rdb_reader *reader, enum rdb_type type, struct entry *entry);
