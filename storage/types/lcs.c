#include "storage/types/lcs.h"

#include "storage/base/alloc.h"

enum { BYTE_VALUES = 256 };

/* For each byte value in `a`, a row of bits that marks where `b` has it. `row_of` says which row; row 0
 * takes the values that `a` lacks. */
static uint64_t *mark_positions(struct slice a, struct slice b, size_t words, uint16_t row_of[BYTE_VALUES])
{
    uint16_t rows = 1;
    for (size_t i = 0; i < a.len; i++) {
        if (!row_of[(uint8_t)a.data[i]])
            row_of[(uint8_t)a.data[i]] = rows++;
    }
    uint64_t *positions = mem_zalloc(rows * words * sizeof *positions);
    for (size_t j = 0; j < b.len; j++)
        positions[row_of[(uint8_t)b.data[j]] * words + j / 64] |= (uint64_t)1 << j % 64;
    return positions;
}

static void next_row(uint64_t *row, const uint64_t *above, const uint64_t *matches, size_t words)
{
    unsigned __int128 sum = 0;
    for (size_t w = 0; w < words; w++) {
        sum = (sum >> 64) + above[w] + (above[w] & matches[w]);
        row[w] = (uint64_t)sum | (above[w] & ~matches[w]);
    }
}

void lcs_solve(struct lcs *lcs, struct slice a, struct slice b)
{
    size_t words = (b.len + 63) / 64;
    *lcs = (struct lcs){.a = a, .b = b, .row_words = words};
    if (a.len == 0 || b.len == 0)
        return;

    uint16_t row_of[BYTE_VALUES] = {};
    uint64_t *positions = mark_positions(a, b, words, row_of);
    uint64_t *row = lcs->rows = mem_alloc((a.len + 1) * words * sizeof *row);
    memset(row, 0xff, words * sizeof *row);
    for (size_t i = 0; i < a.len; i++, row += words)
        next_row(row + words, row, positions + row_of[(uint8_t)a.data[i]] * words, words);
    mem_free(positions);

    for (size_t w = 0; w < words; w++)
        lcs->length += (size_t)__builtin_popcountll(~row[w]);
}

void lcs_free(struct lcs *lcs)
{
    mem_free(lcs->rows);
}

static bool steps_up(const struct lcs *lcs, size_t i, size_t j)
{
    return !(lcs->rows[i * lcs->row_words + (j - 1) / 64] >> (j - 1) % 64 & 1);
}

bool lcs_previous_match(struct lcs *lcs, struct lcs_match *match)
{
    const char *a = lcs->a.data, *b = lcs->b.data;
    size_t i = lcs->a.len, j = lcs->b.len, len = 0;
    while (i > 0 && j > 0 && a[i - 1] != b[j - 1]) {
        if (steps_up(lcs, i, j))
            i--;
        else
            j--;
    }
    for (; i > 0 && j > 0 && a[i - 1] == b[j - 1]; i--, j--)
        len++;
    lcs->a.len = i;
    lcs->b.len = j;
    *match = (struct lcs_match){i, j, len};
    return len > 0;
}
