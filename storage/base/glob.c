#include "storage/base/glob.h"

/* Redis gives up on a pattern with more runs of stars than this, not counting one at the end. */
enum { STAR_RUNS_MAX = 1000 };

static int fold(int byte, bool nocase)
{
    return nocase && byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte;
}

/* The ends may come in either order. Bytes compare as signed, as in Redis on x86. */
static bool in_range(int8_t first, int8_t second, int8_t byte, bool nocase)
{
    int low = fold(first < second ? first : second, nocase);
    int high = fold(first < second ? second : first, nocase);
    return fold(byte, nocase) >= low && fold(byte, nocase) <= high;
}

/* *position is just after a '[', and moves past the class. A class left open runs to the pattern's end. */
static bool match_class(const char **position, const char *end, char byte, bool nocase)
{
    const char *at = *position;
    bool negated = at < end && *at == '^';
    bool found = false;
    for (at += negated; at < end && *at != ']'; at++) {
        if (*at == '\\' && end - at >= 2) {
            at++;
            found |= *at == byte;
        } else if (end - at >= 3 && at[1] == '-') {
            found |= in_range((int8_t)at[0], (int8_t)at[2], (int8_t)byte, nocase);
            at += 2;
        } else {
            found |= fold(*at, nocase) == fold(byte, nocase);
        }
    }
    *position = at < end ? at + 1 : end;
    return found != negated;
}

/* Matches one byte against the item at *position, which is not a star, and moves past the item. */
static inline bool match_item(const char **position, const char *end, char byte, bool nocase)
{
    char item = *(*position)++;
    if (item == '?')
        return true;
    if (item == '[')
        return match_class(position, end, byte, nocase);
    if (item == '\\' && *position < end)
        item = *(*position)++;
    return fold(item, nocase) == fold(byte, nocase);
}

static const char *skip_stars(const char *at, const char *end)
{
    while (at < end && *at == '*')
        at++;
    return at;
}

static bool is_plain(const char *at, const char *end)
{
    while (at < end && *at != '*' && *at != '?' && *at != '[' && *at != '\\')
        at++;
    return at == end;
}

/* Every other item takes exactly one byte, so after a mismatch only the latest star need take more. */
static inline bool match(struct slice pattern, struct slice text, bool nocase)
{
    if (pattern.len == 0 || text.len == 0)
        return pattern.len == text.len;

    const char *at = pattern.data, *end = at + pattern.len;
    const char *after_star = nullptr;
    size_t star_took_until = 0;
    unsigned star_runs = 0;
    for (size_t next = 0; next < text.len;) {
        if (at < end && *at == '*') {
            at = after_star = skip_stars(at, end);
            if (at == end)
                return true;
            if (++star_runs > STAR_RUNS_MAX)
                return false;
            /* A plain ending can match in one place only. */
            size_t ending_len = (size_t)(end - at);
            if (ending_len <= text.len - next && is_plain(at, end)) {
                next = text.len - ending_len;
                after_star = nullptr;
            }
            star_took_until = next;
        } else if (at < end && match_item(&at, end, text.data[next], nocase)) {
            next++;
        } else if (after_star) {
            at = after_star;
            next = ++star_took_until;
        } else {
            return false;
        }
    }
    return skip_stars(at, end) == end;
}

bool glob_match(struct slice pattern, struct slice text)
{
    return match(pattern, text, false);
}

bool glob_match_nocase(struct slice pattern, struct slice text)
{
    return match(pattern, text, true);
}
