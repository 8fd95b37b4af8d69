#include "perf/driver/pattern.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 128, LEAST_OF_SIX_DIGITS = 100000 };

struct word {
    const char *start, *end;
};

struct compiler {
    struct pattern *pattern;
    const struct data_sizes *sizes;
    int index_digits;
    uint64_t random_state;
};

static const struct {
    const char *name;
    int digits;
} hole_forms[HOLE_KINDS] = {
    [HOLE_KEY] = {"{key}", 10},   [HOLE_OWN] = {"{own}", 10},  [HOLE_SEQ] = {"{seq}", 10},
    [HOLE_ITEM] = {"{item}", 6},  [HOLE_PICK] = {"{pick}", 6}, [HOLE_LAP] = {"{lap}", 6},
    [HOLE_INDEX] = {"{index}"},   [HOLE_NUM] = {"{num}", 6},   [HOLE_CONN] = {"{conn}", 4},
    [HOLE_TURN] = {"{turn}", 10},
};

/* The high half of a linear congruential generator, scaled to the bound. */
static uint32_t random_below(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return ((*state >> 32) * bound) >> 32;
}

static int split_words(const char *text, struct word *words)
{
    int count = 0;
    for (const char *at = text; *(at += strspn(at, " "));) {
        int quotes = *at == '"';
        const char *end = strchrnul(at + quotes, quotes ? '"' : ' ');
        if (count == MAX_WORDS || (quotes && !*end))
            errx(2, "too many words or an open quote in: %s", text);
        words[count++] = (struct word){at + quotes, end};
        at = end + quotes;
    }
    if (count == 0)
        errx(2, "empty command");
    return count;
}

static bool take(const char **text, const char *prefix)
{
    if (strncmp(*text, prefix, strlen(prefix)) != 0)
        return false;
    *text += strlen(prefix);
    return true;
}

static bool take_hole(struct compiler *compiler, const char **text, FILE *out)
{
    enum hole_kind kind = 0;
    while (kind < HOLE_KINDS && !take(text, hole_forms[kind].name))
        kind++;
    if (kind == HOLE_KINDS)
        return false;

    struct pattern *pattern = compiler->pattern;
    if (pattern->hole_count == PATTERN_MAX_HOLES)
        errx(2, "too many placeholders in one command");
    int digits = kind == HOLE_INDEX ? compiler->index_digits : hole_forms[kind].digits;
    pattern->holes[pattern->hole_count++] = (struct hole){ftell(out), kind, digits};
    fprintf(out, "%0*d", digits, 0);
    return true;
}

static void take_file(const char **text, FILE *out)
{
    char *path = strndup(*text, strcspn(*text, "}"));
    FILE *file = path ? fopen(path, "rb") : nullptr;
    if (!file)
        err(2, "%s", *text);
    char block[BUFSIZ];
    while (!feof(file) && !ferror(file))
        fwrite(block, 1, fread(block, 1, sizeof block, file), out);
    *text += strlen(path) + 1;
    fclose(file);
    free(path);
}

static void expand_word(struct compiler *compiler, struct word word, FILE *out)
{
    for (const char *at = word.start; at < word.end;) {
        if (take(&at, "{value}")) {
            for (size_t i = 0; i < compiler->sizes->value_bytes; i++)
                putc_unlocked('v', out);
        } else if (take(&at, "{text}")) {
            for (size_t i = 0; i < compiler->sizes->value_bytes; i++)
                putc_unlocked('a' + random_below(&compiler->random_state, 26), out);
        } else if (take(&at, "{file:")) {
            take_file(&at, out);
        } else if (!take_hole(compiler, &at, out)) {
            fputc(*at++, out);
        }
    }
}

static FILE *open_memory(char **bytes, size_t *length)
{
    FILE *out = open_memstream(bytes, length);
    if (!out)
        err(1, "open_memstream");
    return out;
}

static void close_memory(FILE *out)
{
    if (fclose(out) != 0)
        err(1, "encoding a command");
}

static void encode_word(struct compiler *compiler, struct word word, FILE *out)
{
    struct pattern *pattern = compiler->pattern;
    int first_hole = pattern->hole_count;
    char *bytes;
    size_t length;
    FILE *expanded = open_memory(&bytes, &length);
    expand_word(compiler, word, expanded);
    close_memory(expanded);

    fprintf(out, "$%zu\r\n", length);
    for (int i = first_hole; i < pattern->hole_count; i++)
        pattern->holes[i].offset += ftell(out);
    fwrite(bytes, 1, length, out);
    fputs("\r\n", out);
    free(bytes);
}

void pattern_compile(struct pattern *pattern, const char *text, const struct data_sizes *sizes)
{
    struct word words[MAX_WORDS];
    int count = split_words(text, words);

    *pattern = (struct pattern){};
    struct compiler compiler = {pattern, sizes, .index_digits = 1};
    for (uint64_t power = 10; power < sizes->items; power *= 10) {
        pattern->least_index = power;
        compiler.index_digits++;
    }

    FILE *out = open_memory(&pattern->bytes, &pattern->length);
    fprintf(out, "*%d\r\n", count);
    for (int i = 0; i < count; i++)
        encode_word(&compiler, words[i], out);
    close_memory(out);
}

void pattern_start_turn(struct hole_values *values, uint32_t seq)
{
    uint32_t keys_each = values->sizes.keys / values->conn_count;
    values->seq = seq;
    values->turn++;
    values->own = values->conn * keys_each + random_below(&values->random_state, keys_each);
    values->pick = random_below(&values->random_state, values->sizes.items);
}

static uint32_t hole_number(const struct pattern *pattern, enum hole_kind kind, struct hole_values *values)
{
    uint64_t *state = &values->random_state;
    switch (kind) {
    case HOLE_KEY:
        return random_below(state, values->sizes.keys);
    case HOLE_OWN:
        return values->own;
    case HOLE_SEQ:
        return values->seq % values->sizes.keys;
    case HOLE_ITEM:
        return LEAST_OF_SIX_DIGITS + random_below(state, values->sizes.items);
    case HOLE_PICK:
        return LEAST_OF_SIX_DIGITS + values->pick;
    case HOLE_LAP:
        return LEAST_OF_SIX_DIGITS + values->seq / values->sizes.keys;
    case HOLE_INDEX:
        return pattern->least_index + random_below(state, values->sizes.items - pattern->least_index);
    case HOLE_NUM:
        return LEAST_OF_SIX_DIGITS + random_below(state, 9 * LEAST_OF_SIX_DIGITS);
    case HOLE_CONN:
        return values->conn;
    default:
        return values->turn;
    }
}

void pattern_fill(const struct pattern *pattern, struct hole_values *values, char *out)
{
    memcpy(out, pattern->bytes, pattern->length);
    for (int i = 0; i < pattern->hole_count; i++) {
        struct hole hole = pattern->holes[i];
        uint32_t number = hole_number(pattern, hole.kind, values);
        /* Two digits a step halves the chain of divisions. */
        int end = hole.digits;
        for (; end > 1; end -= 2, number /= 100) {
            out[hole.offset + end - 2] = '0' + number % 100 / 10;
            out[hole.offset + end - 1] = '0' + number % 10;
        }
        if (end == 1)
            out[hole.offset] = '0' + number;
    }
}
