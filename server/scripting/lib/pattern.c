#include "server/scripting/lib/pattern.h"

#include <ctype.h>
#include <lauxlib.h>

#include "server/scripting/watchdog.h"

enum { STEPS_PER_LOOK = 1 << 16, DEPTH_MAX = 1000 };

void matcher_init(struct matcher *matcher, lua_State *lua, struct slice subject)
{
    matcher->lua = lua;
    matcher->start = subject.data;
    matcher->end = subject.data + subject.len;
    matcher->steps = 0;
    matcher->depth = 0;
}

static void spend(struct matcher *matcher, size_t steps)
{
    matcher->steps += steps;
    if (unlikely(matcher->steps > STEPS_PER_LOOK)) {
        matcher->steps = 0;
        watchdog_look(matcher->lua);
    }
}

static const char *refuse(const struct matcher *matcher, const char *cause)
{
    luaL_error(matcher->lua, "%s", cause);
    return nullptr;
}

/* Items that stand for one byte: a literal, a dot, a class such as %d, or a set in brackets. Each is a slice
 * of the pattern. */

static inline bool class_has(unsigned char letter, unsigned char byte)
{
    bool wanted = letter >= 'a'; /* A capital stands for the complement. */
    switch (letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter) {
    case 'a':
        return (bool)isalpha(byte) == wanted;
    case 'c':
        return (bool)iscntrl(byte) == wanted;
    case 'd':
        return (bool)isdigit(byte) == wanted;
    case 'l':
        return (bool)islower(byte) == wanted;
    case 'p':
        return (bool)ispunct(byte) == wanted;
    case 's':
        return (bool)isspace(byte) == wanted;
    case 'u':
        return (bool)isupper(byte) == wanted;
    case 'w':
        return (bool)isalnum(byte) == wanted;
    case 'x':
        return (bool)isxdigit(byte) == wanted;
    case 'z':
        return (byte == 0) == wanted;
    default:
        return letter == byte;
    }
}

static bool set_has(struct slice set, unsigned char byte)
{
    bool is_complement = set.data[1] == '^';
    const unsigned char *part = (const unsigned char *)set.data + 1 + is_complement;
    const unsigned char *bracket = (const unsigned char *)set.data + set.len - 1;
    bool found = false;
    while (!found && part < bracket) {
        if (part[0] == '%') {
            found = class_has(part[1], byte);
            part += 2;
        } else if (part[1] == '-' && part + 2 < bracket) {
            found = byte >= part[0] && byte <= part[2];
            part += 3;
        } else {
            found = *part++ == byte;
        }
    }
    return found != is_complement;
}

static inline struct slice item_at(const struct matcher *matcher, const char *pattern)
{
    if (pattern[0] == '%' && !pattern[1])
        refuse(matcher, "malformed pattern (ends with '%')");
    if (pattern[0] != '[')
        return (struct slice){pattern, pattern[0] == '%' ? 2 : 1};

    /* The first member may itself be a closing bracket. */
    size_t first = pattern[1] == '^' ? 2 : 1, len = first;
    while (pattern[len] && (pattern[len] != ']' || len == first))
        len += pattern[len] == '%' && pattern[len + 1] ? 2 : 1;
    if (!pattern[len])
        refuse(matcher, "malformed pattern (missing ']')");
    return (struct slice){pattern, len + 1};
}

static inline bool item_fits(struct matcher *matcher, struct slice item, const char *at)
{
    spend(matcher, item.len);
    if (at == matcher->end)
        return false;
    if (item.len == 1)
        return item.data[0] == *at || item.data[0] == '.';
    return item.data[0] == '%' ? class_has((unsigned char)item.data[1], (unsigned char)*at)
                               : set_has(item, (unsigned char)*at);
}

/* Items that leave no choice. Each takes itself from `*pattern`, and returns where the subject goes on. */

static const char *take_balanced(struct matcher *matcher, const char *at, const char **pattern)
{
    const char *pair = *pattern + strlen("%b");
    if (!pair[0] || !pair[1])
        return refuse(matcher, "unbalanced pattern");
    *pattern = pair + 2;
    if (at == matcher->end || *at++ != pair[0])
        return nullptr;
    for (size_t open = 1; at < matcher->end; at++) {
        spend(matcher, 1);
        if (*at != pair[1])
            open += *at == pair[0];
        else if (--open == 0)
            return at + 1;
    }
    return nullptr;
}

static const char *take_frontier(struct matcher *matcher, const char *at, const char **pattern)
{
    if ((*pattern)[2] != '[')
        return refuse(matcher, "missing '[' after '%f' in pattern");
    struct slice set = item_at(matcher, *pattern + 2);
    *pattern = set.data + set.len;
    spend(matcher, set.len);
    unsigned char before = at > matcher->start ? (unsigned char)at[-1] : 0;
    unsigned char after = at < matcher->end ? (unsigned char)at[0] : 0;
    return set_has(set, after) && !set_has(set, before) ? at : nullptr;
}

static const char *take_reference(struct matcher *matcher, const char *at, const char **pattern)
{
    int index = (*pattern)[1] - '1';
    *pattern += 2;
    if (index < 0 || index >= matcher->capture_count || matcher->captures[index].state == CAPTURE_OPEN)
        return refuse(matcher, "invalid capture index");
    const struct pattern_capture *capture = &matcher->captures[index];
    if (capture->state == CAPTURE_POSITION || capture->len > (size_t)(matcher->end - at))
        return nullptr;
    spend(matcher, 1 + capture->len);
    return memcmp(at, capture->start, capture->len) == 0 ? at + capture->len : nullptr;
}

/* Items that may have to be undone. Each goes on to match the rest, and returns the end of the whole match.
 */

static const char *match_rest(struct matcher *matcher, const char *at, const char *rest);

static const char *open_capture(struct matcher *matcher, const char *at, const char *rest)
{
    if (matcher->capture_count == PATTERN_CAPTURES_MAX)
        return refuse(matcher, "too many captures");
    bool is_position = rest[0] == ')';
    matcher->captures[matcher->capture_count++] =
        (struct pattern_capture){.start = at, .state = is_position ? CAPTURE_POSITION : CAPTURE_OPEN};
    const char *end = match_rest(matcher, at, rest + is_position);
    matcher->capture_count -= !end;
    return end;
}

static const char *close_capture(struct matcher *matcher, const char *at, const char *rest)
{
    for (int index = matcher->capture_count - 1; index >= 0; index--) {
        struct pattern_capture *capture = &matcher->captures[index];
        if (capture->state != CAPTURE_OPEN)
            continue;
        capture->state = CAPTURE_CLOSED;
        capture->len = (size_t)(at - capture->start);
        const char *end = match_rest(matcher, at, rest);
        capture->state = end ? CAPTURE_CLOSED : CAPTURE_OPEN;
        return end;
    }
    return refuse(matcher, "invalid pattern capture");
}

static const char *repeat_longest(struct matcher *matcher, const char *at, struct slice item, size_t least)
{
    size_t count = item.data[0] == '.' ? (size_t)(matcher->end - at) : 0;
    while (item_fits(matcher, item, at + count))
        count++;
    const char *end = nullptr;
    for (count++; !end && count > least; count--)
        end = match_rest(matcher, at + count - 1, item.data + item.len + 1);
    return end;
}

static const char *repeat_shortest(struct matcher *matcher, const char *at, struct slice item)
{
    const char *end;
    while (!(end = match_rest(matcher, at, item.data + item.len + 1)) && item_fits(matcher, item, at))
        at++;
    return end;
}

static const char *match_items(struct matcher *matcher, const char *at, const char *pattern)
{
    while (at && pattern[0]) {
        if (pattern[0] == '(')
            return open_capture(matcher, at, pattern + 1);
        if (pattern[0] == ')')
            return close_capture(matcher, at, pattern + 1);
        if (pattern[0] == '$' && !pattern[1])
            return at == matcher->end ? at : nullptr;
        if (pattern[0] == '%' && (pattern[1] == 'b' || pattern[1] == 'f' || isdigit((uint8_t)pattern[1]))) {
            at = pattern[1] == 'b'   ? take_balanced(matcher, at, &pattern)
                 : pattern[1] == 'f' ? take_frontier(matcher, at, &pattern)
                                     : take_reference(matcher, at, &pattern);
            continue;
        }

        struct slice item = item_at(matcher, pattern);
        pattern += item.len;
        if (pattern[0] == '*' || pattern[0] == '+')
            return repeat_longest(matcher, at, item, pattern[0] == '+');
        if (pattern[0] == '-')
            return repeat_shortest(matcher, at, item);
        bool fits = item_fits(matcher, item, at);
        if (pattern[0] != '?') {
            at = fits ? at + 1 : nullptr;
            continue;
        }
        pattern++;
        const char *end = fits ? match_rest(matcher, at + 1, pattern) : nullptr;
        if (end)
            return end;
    }
    return at;
}

static const char *match_rest(struct matcher *matcher, const char *at, const char *rest)
{
    spend(matcher, 1);
    if (++matcher->depth > DEPTH_MAX)
        return refuse(matcher, "pattern too complex");
    const char *end = match_items(matcher, at, rest);
    matcher->depth--;
    return end;
}

const char *matcher_try(struct matcher *matcher, const char *at, const char *pattern)
{
    matcher->capture_count = 0;
    return match_rest(matcher, at, pattern);
}
