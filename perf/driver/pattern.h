/* A command encoded once, with fixed-width holes that are filled in each time it is sent.
 *
 * The text is words separated by spaces; double quotes keep a word with spaces together. In a word:
 *
 *   {key}    a random number below the count of keys   {conn}  the connection's number
 *   {seq}    the turn's number among all connections   {turn}  the turn's number on this connection
 *   {num}    a random number of six digits             {value} the value bytes
 *
 * A turn is one pass through a connection's list of commands. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum hole_kind { HOLE_KEY, HOLE_SEQ, HOLE_NUM, HOLE_CONN, HOLE_TURN, HOLE_KINDS };
enum { PATTERN_MAX_HOLES = 64 };

struct hole {
    size_t offset;
    enum hole_kind kind;
};

struct pattern {
    char *bytes;
    size_t length;
    struct hole holes[PATTERN_MAX_HOLES];
    int hole_count;
};

struct hole_values {
    uint32_t key_count, seq, conn, turn;
    uint64_t random_state;
};

/* Exits on malformed text. The pattern lasts as long as the process. */
void pattern_compile(struct pattern *pattern, const char *text, size_t value_bytes);

/* Writes pattern->length bytes to `out`. */
void pattern_fill(const struct pattern *pattern, struct hole_values *values, char *out);
