/* The numbers of the RDB format. Redis and Valkey agree up to version 11; after it each has gone its own
 * way, and Valkey's versions start at 80. */
#pragma once

#include <stdint.h>

/* The version that is written, and the newest of each project that is read. */
enum { RDB_VERSION = 14, RDB_VERSION_VALKEY = 80 };

enum rdb_opcode {
    RDB_OPCODE_PRIVATE = 243, /* Redis: a module's metadata for a key. Valkey: a slot being imported. */
    RDB_OPCODE_SLOT_INFO = 244,
    RDB_OPCODE_FUNCTION = 245,
    RDB_OPCODE_FUNCTION_PRE_RELEASE = 246,
    RDB_OPCODE_MODULE_AUX = 247,
    RDB_OPCODE_IDLE = 248,
    RDB_OPCODE_FREQUENCY = 249,
    RDB_OPCODE_AUX = 250,
    RDB_OPCODE_SIZES = 251,
    RDB_OPCODE_DEADLINE_MS = 252,
    RDB_OPCODE_DEADLINE_S = 253,
    RDB_OPCODE_SELECT = 254,
    RDB_OPCODE_END = 255,
};

enum rdb_type {
    RDB_STRING = 0,
    RDB_LIST = 1,
    RDB_SET = 2,
    RDB_ZSET_TEXT = 3,
    RDB_HASH = 4,
    RDB_ZSET = 5,
    RDB_MODULE = 7,
    RDB_HASH_ZIPMAP = 9,
    RDB_LIST_ZIPLIST = 10,
    RDB_SET_INTSET = 11,
    RDB_ZSET_ZIPLIST = 12,
    RDB_HASH_ZIPLIST = 13,
    RDB_LIST_ZIPLISTS = 14,
    RDB_STREAM = 15,
    RDB_HASH_LISTPACK = 16,
    RDB_ZSET_LISTPACK = 17,
    RDB_LIST_NODES = 18,
    RDB_STREAM_WITH_COUNTERS = 19,
    RDB_SET_LISTPACK = 20,
    RDB_STREAM_WITH_ACTIVE_TIMES = 21,
    RDB_HASH_TIMED_PRE_RELEASE = 22,
    RDB_HASH_TIMED_LISTPACK_PRE_RELEASE = 23,
    RDB_HASH_TIMED = 24,
    RDB_HASH_TIMED_LISTPACK = 25,
    RDB_STREAM_WITH_IDEMPOTENCY = 26,
    RDB_STREAM_WITH_RELEASES = 27,
    RDB_ARRAY = 28,

    /* Beyond a byte, because Valkey stores it as 22. */
    RDB_HASH_TIMED_VALKEY = 256,
    RDB_UNKNOWN,
};

static inline enum rdb_type rdb_type_of(uint8_t stored, unsigned version)
{
    if (version < RDB_VERSION_VALKEY || stored < RDB_HASH_TIMED_PRE_RELEASE)
        return (enum rdb_type)stored;
    return stored == RDB_HASH_TIMED_PRE_RELEASE ? RDB_HASH_TIMED_VALKEY : RDB_UNKNOWN;
}

/* In RDB_ZSET_TEXT a score is a byte of length and its text, or one of these bytes alone. */
enum { RDB_SCORE_NAN = 253, RDB_SCORE_INFINITY = 254, RDB_SCORE_MINUS_INFINITY = 255 };

/* RDB_SET_INTSET is a string: | width:4 | count:4 | ascending integers |, all little-endian. */
enum { RDB_INTSET_HEADER_BYTES = 8 };

/* A node of RDB_LIST_NODES is one element, or a listpack of them. */
enum { RDB_NODE_PLAIN = 1, RDB_NODE_PACKED = 2 };

/* The flags of an entry in a stream's listpack, and the size of an id that is stored whole, big-endian. */
enum { RDB_STREAM_DELETED = 1, RDB_STREAM_SAME_NAMES = 2, RDB_STREAM_ID_BYTES = 16 };

/* A module's data is its id, then fields that each start with one of these. */
enum rdb_module_field {
    RDB_MODULE_END,
    RDB_MODULE_SIGNED,
    RDB_MODULE_UNSIGNED,
    RDB_MODULE_FLOAT,
    RDB_MODULE_DOUBLE,
    RDB_MODULE_STRING,
};

/* A module id is nine characters of six bits and a version of ten. This is "sherd-blm", version 1. Its fields
 * are strings: bloom_describe(), then the bits of each layer in pieces. */
constexpr uint64_t RDB_MODULE_BLOOM = 0xb217ab77e6e59801;
