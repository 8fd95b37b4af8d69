/* A command encoded once, with fixed-width holes that are filled in each time it is sent.
 *
 * The text is words separated by spaces; double quotes keep a word with spaces together. In a word:
 *
 *   {key}    a random number below the count of keys
 *   {own}    the same, but kept for the whole turn, and never that of another connection
 *   {seq}    the turn's number among all connections, modulo the count of keys
 *   {item}   100000 plus a random number below the count of items
 *   {pick}   the same, but kept for the whole turn
 *   {lap}    100000 plus the times that {seq} has wrapped, so that a fill gives each key each item
 *   {index}  a random number below the count of items, with as many digits as the largest
 *   {num}    a random number of six digits
 *   {conn}   the connection's number
 *   {turn}   the turn's number on this connection
 *
 * These are the same each time:
 *
 *   {value}      the value bytes, all alike
 *   {text}       as many letters, which do not compress and differ from those of another {text}
 *   {file:PATH}  that file's bytes
 *
 * A turn is one pass through a connection's list of commands. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum hole_kind {
    HOLE_KEY,
    HOLE_OWN,
    HOLE_SEQ,
    HOLE_ITEM,
    HOLE_PICK,
    HOLE_LAP,
    HOLE_INDEX,
    HOLE_NUM,
    HOLE_CONN,
    HOLE_TURN,
    HOLE_KINDS
};
enum { PATTERN_MAX_HOLES = 64 };

struct hole {
    size_t offset;
    enum hole_kind kind;
    int digits;
};

struct pattern {
    char *bytes;
    size_t length;
    struct hole holes[PATTERN_MAX_HOLES];
    int hole_count;
    uint32_t least_index;
};

struct data_sizes {
    uint32_t keys, items;
    size_t value_bytes;
};

struct hole_values {
    struct data_sizes sizes;
    uint32_t conn, conn_count;
    uint32_t seq, turn, own, pick;
    uint64_t random_state;
};

/* Exits on malformed text. The pattern lasts as long as the process. */
void pattern_compile(struct pattern *pattern, const char *text, const struct data_sizes *sizes);

void pattern_start_turn(struct hole_values *values, uint32_t seq);

/* Writes pattern->length bytes to `out`. */
void pattern_fill(const struct pattern *pattern, struct hole_values *values, char *out);
