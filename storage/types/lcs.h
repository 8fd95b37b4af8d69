/* The longest common subsequence of two strings, worked out 64 table cells at a time.
 *
 * In the textbook table, each cell is the one to its left or one more. So a row is kept as one bit per
 * cell, clear where the length steps up, and the next row follows from it by a long addition. */
#pragma once

#include "storage/base/slice.h"

struct lcs {
    struct slice a, b; /* Borrowed. Their lengths shrink as lcs_previous_match() works back through them. */
    size_t length;
    uint64_t *rows; /* One for each prefix of `a`, the empty one included. */
    size_t row_words;
};

/* A run of the subsequence that is unbroken in both strings. */
struct lcs_match {
    size_t a_start;
    size_t b_start;
    size_t len;
};

/* Takes about a.len * b.len / 8 bytes, so bound that first. */
void lcs_solve(struct lcs *lcs, struct slice a, struct slice b);
void lcs_free(struct lcs *lcs);

/* Gives the runs from last to first. Of equally long subsequences, they make up the one that Redis picks. */
bool lcs_previous_match(struct lcs *lcs, struct lcs_match *match);
