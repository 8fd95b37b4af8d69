#include "perf/driver/pattern.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

enum { MAX_WORDS = 128 };

struct word {
    const char *start, *end;
};

static const struct {
    const char *name;
    int digits;
} hole_forms[HOLE_KINDS] = {
    [HOLE_KEY] = {"{key}", 10},  [HOLE_SEQ] = {"{seq}", 10},   [HOLE_NUM] = {"{num}", 6},
    [HOLE_CONN] = {"{conn}", 4}, [HOLE_TURN] = {"{turn}", 10},
};
static const char value_name[] = "{value}";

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

static int starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static enum hole_kind hole_at(const char *text)
{
    enum hole_kind kind = 0;
    while (kind < HOLE_KINDS && !starts_with(text, hole_forms[kind].name))
        kind++;
    return kind;
}

/* Returns the word's expanded length. Unless `out` is NULL, also writes it and records its holes. */
static size_t expand_word(struct pattern *pattern, struct word word, size_t value_bytes, FILE *out)
{
    size_t length = 0;
    for (const char *at = word.start; at < word.end;) {
        enum hole_kind kind = hole_at(at);
        size_t repeats = 1, consumed = 1;
        char byte = *at;
        if (kind != HOLE_KINDS) {
            repeats = hole_forms[kind].digits;
            consumed = strlen(hole_forms[kind].name);
            if (pattern->hole_count == PATTERN_MAX_HOLES)
                errx(2, "too many placeholders in one command");
            if (out)
                pattern->holes[pattern->hole_count++] = (struct hole){ftell(out), kind};
        } else if (starts_with(at, value_name)) {
            repeats = value_bytes;
            consumed = strlen(value_name);
            byte = 'v';
        }
        for (size_t i = 0; out && i < repeats; i++)
            fputc(byte, out);
        length += repeats;
        at += consumed;
    }
    return length;
}

void pattern_compile(struct pattern *pattern, const char *text, size_t value_bytes)
{
    struct word words[MAX_WORDS];
    int count = split_words(text, words);

    pattern->hole_count = 0;
    FILE *out = open_memstream(&pattern->bytes, &pattern->length);
    if (!out)
        err(1, "open_memstream");
    fprintf(out, "*%d\r\n", count);
    for (int i = 0; i < count; i++) {
        fprintf(out, "$%zu\r\n", expand_word(pattern, words[i], value_bytes, NULL));
        expand_word(pattern, words[i], value_bytes, out);
        fputs("\r\n", out);
    }
    if (fclose(out) != 0)
        err(1, "encoding a command");
}

/* The high half of a linear congruential generator, scaled to the bound. */
static uint32_t random_below(struct hole_values *values, uint32_t bound)
{
    values->random_state = values->random_state * 6364136223846793005u + 1442695040888963407u;
    return ((values->random_state >> 32) * bound) >> 32;
}

static uint32_t hole_number(enum hole_kind kind, struct hole_values *values)
{
    switch (kind) {
    case HOLE_KEY:
        return random_below(values, values->key_count);
    case HOLE_SEQ:
        return values->seq % values->key_count;
    case HOLE_NUM:
        return 100000 + random_below(values, 900000);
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
        uint32_t number = hole_number(hole.kind, values);
        /* Every width is even, and two digits a step halves the chain of divisions. */
        for (int end = hole_forms[hole.kind].digits; end > 0; end -= 2, number /= 100) {
            out[hole.offset + end - 2] = '0' + number % 100 / 10;
            out[hole.offset + end - 1] = '0' + number % 10;
        }
    }
}
